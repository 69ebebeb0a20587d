# shellcheck shell=bash
# -o max_memory: the client stays under it, and what it lets go of comes back right.

peak_mib() { awk '$1 == "VmHWM:" { print int($2 / 1024) }' "/proc/$(client_pid "$1")/status"; }

# crowd LIMIT_MIB FILES STREAMS MIB_EACH
crowd() {
	local dir
	# A sanitizer's own memory would count too.
	if [[ $VARIANT != normal ]]; then set -- 4096 $(($2 / 20)) $(($3 / 20)) "$4"; fi
	ulimit -Sn "$(ulimit -Hn)"
	up
	attach "$B" "max_memory=$1M"
	attach "$T/c" "max_memory=$1M,cache_dir=$T/cache,cache_size=64M"
	tool-crowd make "$B" "$2"
	tool-crowd write "$B" "$3" "$4"
	equal "$(find "$T/c" -type f -size 0 | wc -l)" "$2"
	between "$(status_of "$T/c" .client.cached_inodes)" 1 $(($1 * 400))
	tool-crowd read "$T/c" "$3" "$4"
	for dir in "$B" "$T/c"; do
		echo "$dir: at most $(peak_mib "$dir") MiB"
		between "$(peak_mib "$dir")" 1 $(($1 - 1))
	done
}

test_many_files_and_streams_stay_under_the_limit() { crowd 128 70000 160 2; }
soak_two_million_files_and_a_thousand_streams_stay_under_the_limit() { crowd 256 2000000 1000 8; }

soak_a_directory_that_outgrows_the_cache_costs_few_requests() {
	local before
	up
	attach "$B" max_memory=128M
	mkdir "$B/dir"
	cd "$B/dir" || fail "no directory"
	seq 80000 | xargs touch
	between "$(status_of "$B" .client.cached_inodes)" 1 40000
	between "$(status_of "$B" .client.metadata_requests)" 1 500
	fails_with 'File exists' mkdir 1
	before=$(status_of "$B" .client.metadata_requests)
	seq 2 11 44000 | xargs stat >/dev/null
	between "$(status_of "$B" .client.metadata_requests)" $((before + 2000)) $((before + 4100))
	touch "$A/dir/new"
	[[ -e new ]] || fail "B misses a name that A made"
	cd "$T" || fail "no directory"
}

few_inodes() { (($(status_of "$B" .client.cached_inodes) < $1)); }

test_pages_outlive_their_inode_unless_the_file_changes() {
	up
	attach "$B" max_memory=128M
	mkdir "$A/dir"
	lfs setstripe -E 1M -L mdt -E eof "$A/dir"
	head -c $((40 * MIB)) /dev/zero | store /dev/stdin zeros
	noise data $((4 * MIB))
	store data "$A/kept"
	store data "$A/changed"
	cmp "$B/kept" "$B/changed"
	# Bytes that are kept on the MDT count as metadata, so a few files fill the cache.
	split -b 1M zeros "$A/dir/"
	sleep 2 # until both are idle
	cat "$B"/dir/* >/dev/null
	await 20 few_inodes 43
	mark data 0 news
	mark "$A/changed" 0 news
	cmp data "$B/changed"
	between "$(fincore -nbro RES "$B/kept")" $((2 * MIB)) $((4 * MIB))
}

test_a_limit_that_cannot_be_kept_is_refused() {
	up
	fails_with "'max_memory=64M' is not valid; give a size from 128M" attach "$B" max_memory=64M
	fails_with 'needs a value' attach "$B" max_memory
}

# A mount keeps the kernel from forgetting a file, as a working directory does a directory.
test_a_file_that_left_the_cache_shows_later_changes() {
	need_own_mounts
	up_two
	mkdir "$A/dir" "$A/gone"
	echo one >"$A/dir/file"
	touch pinned
	mount --bind "$B/dir/file" pinned
	cd "$B/gone" || fail "no directory"
	lctl set_param 'ldlm.namespaces.*.lru_size=clear'
	between "$(status_of "$B" .client.cached_inodes)" 1 2
	equal "$(cat "$T/pinned")" one
	rmdir "$A/gone"
	equal "$(stat -c %h .)" 0
	echo two >"$A/dir/file"
	equal "$(cat "$T/pinned")" two
	umount "$T/pinned"
}

caches_at_most() { (($(status_of "$1" .client.cached_inodes) <= $2)); }

test_files_that_others_made_and_removed_are_not_kept() {
	local i
	up_two
	touch "$A"/{1..100}
	detach "$A" # and so ends its leases
	up
	for i in {1..100}; do
		[[ ! -e $B/missing ]] || fail "B has a name that nobody made"
		rm "$A/$i"
	done
	between "$(status_of "$B" .client.recalls)" 100 1000
	await 20 caches_at_most "$B" 10
}

# shellcheck shell=bash
# A file that small writes have left in many pieces is rewritten, unasked, once it is quiet.
# Variants: normal asan tsan

pieces() { sheen fsck --json "$A" | jq .pieces; }
pieces_at_most() { (($(pieces) <= $1)); }
uses_at_most() { (($(disk_use "$FS"/ost*) <= $1 * MIB)); }

# scatter SIZE COUNT: in A's file, and in the local one.
scatter() {
	noise local "$1"
	store local "$A/file"
	tool-scatter "$2" local "$A/file"
}

test_a_scattered_file_is_rewritten_with_its_bytes_holes_and_times() {
	local before path
	up_two
	scatter 12M 4000
	for path in local "$A/file"; do fallocate -p -o 5M -l 512K "$path"; done
	sync "$A/file"
	before=$(stat -c '%s %b %y %z' "$B/file")
	await 60 pieces_at_most 40
	equal "$(stat -c '%s %b %y %z' "$B/file")" "$before"
	cmp local "$B/file"
	await 60 uses_at_most 13
}

soak_writes_from_another_mount_survive_the_rewriting() {
	local i
	up_two
	scatter 12M 4000
	for ((i = 0; i < 2000; i++)); do
		mark local $((i % 12 * MIB + i)) "$i"
		mark "$B/file" $((i % 12 * MIB + i)) "$i"
		if pieces_at_most 1500; then break; fi
	done
	between "$i" 0 1999
	cmp local "$A/file"
	cmp local "$B/file"
}

# 800 KiB of writes pay for 6 of the 16 mebibytes, each of which they cut into about 25 pieces.
soak_a_lightly_changed_clone_keeps_sharing_most_of_its_space() {
	up
	noise local 16M
	store local "$A/source"
	cp --reflink=auto "$A/source" "$A/file"
	tool-scatter 200 local "$A/file"
	await 60 pieces_at_most 300
	down
	uses_at_most 24 || fail "the clone has been copied"
	up
	cmp local "$A/file"
}

soak_the_last_free_space_is_not_used_for_rewriting() {
	up --target-size $((8 * MIB))
	scatter 4M 1000
	sleep 4 # it would have begun by now
	between "$(pieces)" 500 2000
	cmp local "$A/file"
}

# Looking through its many regions must not keep the client from renewing its session.
soak_a_huge_sparse_file_does_not_get_its_writer_evicted() {
	local session
	up --lease-term 2s
	truncate -s 1T "$A/file"
	tool-scatter 80000 "$A/file"
	sync "$A/file"
	session=$(status_of "$A" .client.session)
	sleep 10 # it would have begun by now
	ls "$A" >listing
	equal "$(status_of "$A" .client.session)" "$session"
}

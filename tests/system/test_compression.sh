# shellcheck shell=bash
# Compressed data takes less room, and is otherwise like any other.
# Variants: normal asan tsan
# ThreadSanitizer: in a soak

# shellcheck source=tests/system/mirrors.sh
. "${BASH_SOURCE[0]%/*}/mirrors.sh"
# shellcheck source=tests/system/links.sh
. "${BASH_SOURCE[0]%/*}/links.sh"

# prose FILE SIZE: lines that are all different, and shrink to under a quarter.
prose() {
	seq -f "line %.0f of a long and rather dull account of $1" $(($(numfmt --from=iec "$2") / 40)) >"$1"
	truncate -s "$2" "$1"
}

stored() { echo $(($(stat --cached=never -c %b "$1") * 512)); }
on_targets() { disk_use "$FS"/ost*; }
uses_at_most() { (($(on_targets) <= $1)); }
stores_small() { store "$1" "$2" && (($(stored "$2") < $(stat -c %s "$1"))); }
compression() { lfs getstripe -d --compress "$@" | xargs; }

test_the_targets_hold_less_and_tools_see_the_same_bytes() {
	up_two --compress lz4
	prose text 9M
	store text "$A/text"
	equal "$(stat -c %s "$B/text") $(compression "$B/text")" "$((9 * MIB)) lz4"
	between "$(stored "$B/text")" 100000 $((9 * MIB / 4))
	equal "$(stored "$A/text")" "$(stored "$B/text")"
	between "$(on_targets)" "$(stored "$B/text")" $(($(stored "$B/text") + 200000))
	cmp text "$B/text"

	# What is left of this one counts as no stored bytes at all, and is still no hole.
	head -c 1M /dev/zero | tr '\0' x >./tail
	store tail "$A/tail"
	truncate -s 20 tail "$A/tail"
	noise random 2M
	store random "$A/random"
	equal "$(stored "$B/random")" $((2 * MIB))
	cp "$A/tail" "$A/cloned"
	cp tail cloned
	mkdir by-a by-b by-cp
	tar --sparse -C "$A" -c cloned text tail random | tar -C by-a -x
	tar --sparse -C "$B" -c cloned text tail random | tar -C by-b -x
	cp "$B"/* by-cp
	for file in by-{a,b,cp}/{cloned,text,tail,random}; do cmp "${file#*/}" "$file"; done
	sheen fsck "$A"
}

test_a_file_whose_data_is_only_buffered_is_no_hole() { # heavy
	up_two --compress lz4
	prose text 100K
	touch "$A/text"
	sync "$A/text"
	cat text >>"$A/text"
	tar --sparse -C "$B" -c text | tar -xO | cmp - text
}

# At this level the data would take far longer than a mount that is ending waits for a sign of progress.
test_an_unmount_does_not_wait_for_a_high_level() { # heavy
	up_two --compress zstd:19
	prose text 48M
	cp text "$B/text"
	detach "$B"
	cmp text "$A/text"
	between "$(stored "$A/text")" 10000 $((4 * MIB))
}

test_small_files_in_packs_shrink() { # heavy
	up_two --compress zstd
	mkdir local
	prose text 4M
	(cd local && split -b 40000 ../text && noise noise 40000 && split -n 20 noise)
	cp -r local "$A"
	sync "$A/local"
	between "$(on_targets)" 400000 $((MIB))
	diff -r local "$B/local"
	rm "$A"/local/x?[a-m]
	rm local/x?[a-m]
	await 30 uses_at_most 400000
	down && up
	diff -r local "$A/local"
}

test_a_layout_overrides_the_file_system_and_migrate_applies_it() { # heavy
	local whole=$((5 * MIB))
	up_two
	prose text 5M
	mkdir "$A/dir"
	lfs setstripe -c 2 -N2 "$A/dir"
	lfs setstripe --compress zstd:5 "$B/dir"
	mkdir "$A/dir/below"
	lfs setstripe --compress none "$A/dir/plain"
	for file in dir/below/text dir/plain old; do store text "$A/$file"; done
	equal "$(compression "$B"/{dir,dir/below/text,dir/plain,old})" 'zstd:5 zstd:5 none none'
	equal "$(lfs getstripe --json "$B/dir/plain" | jq -r '[.compress, .mirror_count, .components[0].stripe_count] | @sh')" "'none' 2 2"
	matches "$(lfs getstripe "$B/dir/below/text")" 'lmm_compress: +zstd:5'
	between "$(stored "$B/dir/below/text")" 10000 $((whole / 10))
	equal "$(stored "$B/dir/plain") $(stored "$B/old")" "$whole $whole"

	fails_with 'lfs migrate' lfs setstripe --compress lz4 "$A/old"
	lfs migrate --compress lz4 "$A/old"
	lfs migrate -c 3 "$A/old"
	between "$(stored "$B/old")" 10000 $((whole / 4))
	lfs migrate --compress none "$A/dir/below/text"
	equal "$(stored "$B/dir/below/text") $(lfs getstripe -N "$B/dir/below/text")" "$whole 2"
	for file in dir/below/text old; do cmp text "$B/$file"; done

	# The file system's own setting is remembered, and reaches a mount that stays.
	fails_with 'compress' up --compress lz4
	down && up --compress lz4
	down && up
	equal "$(compression "$B")" lz4
	await 30 stores_small text "$B/new"
	store text "$A/dir/plain"
	between "$(stored "$A/new")" 10000 $((whole / 4))
	equal "$(stored "$A/dir/plain")" "$whole"
	down && up --compress none
	down && up
	store text "$A/new"
	equal "$(stored "$A/new") $(compression "$A/new")" "$whole none"
	sheen fsck "$A"
}

test_a_bad_setting_is_refused_with_the_choices() { # heavy
	fails_with "compress cannot be 'gzip'.*lz4, zstd or none" sheen up "$A" --dir "$FS" --compress gzip
	fails_with 'zstd:1 to zstd:19' lfs setstripe --compress zstd:20 file
	fails_with 'once' lfs setstripe -E 1M --compress lz4 -E eof --compress zstd file
	fails_with 'no other option' lfs setstripe -d --compress lz4 .
	fails_with 'is for lfs setstripe' lfs mirror verify --compress lz4 file
	fails_with 'server that makes' sheen serve --dir "$FS" --join "127.0.0.1:$PORT" --keyfile key --compress lz4
	absent "$FS"
}

# patchwork SEED STEPS CODEC [SETSTRIPE_FLAG...]
patchwork() {
	local seed=${SHEEN_SEED:-$1}
	up_two --compress "$3"
	attach "$T/c" "cache_dir=$T/cache,cache_size=16M"
	mkdir local "$A/tree"
	if (($# > 3)); then lfs setstripe "${@:4}" "$A/tree"; fi
	echo "SHEEN_SEED=$seed"
	tool-patchwork "$seed" "${SHEEN_STEPS:-$2}" local "$A/tree" "$B/tree" "$T/c/tree"
	sheen fsck "$A"
	detach "$B"
	detach "$T/c"
	down && up
	sheen scrub --wait "$A"
	tool-patchwork 0 0 local "$A/tree"
	lfs migrate --compress zstd:1 "$A"/tree/*
	attach "$B"
	tool-patchwork 0 0 local "$B/tree"
	rm -r "$A/tree"
	await 60 is_bare "$FS"/ost*
}

test_overwrites_holes_clones_and_mappings_keep_every_byte() { patchwork 1 300 lz4; }
soak_many_changes_keep_every_byte_with_lz4() { patchwork "$SRANDOM" 5000 lz4; }
soak_many_changes_keep_every_byte_with_zstd_on_narrow_mirrors() { patchwork "$SRANDOM" 5000 zstd -N2 -c 3 -S 64K; }

soak_a_compressing_directory_acts_as_a_local_one() {
	local seed=${SHEEN_SEED:-$SRANDOM}
	up_two
	mkdir local "$A/tree"
	lfs setstripe --compress lz4 "$A/tree"
	echo "SHEEN_SEED=$seed"
	tool-differ "$seed" "${SHEEN_STEPS:-20000}" local "$A/tree" "$B/tree"
	sheen fsck "$A"
}

# Little enough is written that nothing is rewritten: only the collector acts.
test_the_collector_frees_dead_units_and_spares_those_in_use() { # heavy
	local at path
	up_two --compress zstd
	head -c 3M /dev/urandom | base64 -w 0 >text
	store text "$A/text"
	cp "$A/text" "$A/clone"
	cp text clone
	for path in text "$A/text"; do
		for ((at = 0; at < 4 * MIB; at += MIB)); do fallocate -p -o $((at + 1)) -l $((MIB - 70000)) "$path"; done
	done
	for path in clone "$A/clone"; do
		fallocate -p -l 2500000 "$path"
		truncate -s 2500003 "$path"
	done
	sync "$A/text" "$A/clone"
	await 30 uses_at_most 800000
	between "$(on_targets)" $((12 * 49152)) 800000
	down && up
	reads_back text clone
	sheen fsck "$A"
}

test_a_small_read_fetches_one_unit_and_the_disk_cache_keeps_it() { # heavy
	up --compress zstd
	head -c 6M /dev/urandom | base64 -w 0 >text
	store text "$A/text"
	attach "$B" "cache_dir=$T/cache,cache_size=64M"
	cmp <(dd if=text bs=4K skip=1500 count=1 status=none) <(dd if="$B/text" bs=4K skip=1500 count=1 iflag=direct status=none)
	between "$(status_of "$B" .client.disk_cache.miss_bytes)" 49152 57344
	lfs ladvise -a willread "$B/text"
	find "$FS"/ost* -type f -size +100k -exec shred -n1 {} +
	cmp text "$B/text"
	between "$(status_of "$B" .client.bytes_read_ahead)" $((4 * MIB)) $((8 * MIB))
}

# spoil_at SEGMENT: changes a byte of the first frame's first unit.
spoil_at() {
	mark "$1" 9000 '#!'
	sync "$1"
}

test_damage_is_mended_from_a_mirror_or_is_an_error() { # heavy
	local copies
	up --compress lz4 --mirrors 2 --targets 3
	prose text 900K
	store text "$A/text"
	down && up
	mapfile -t copies < <(find "$FS"/ost* -mindepth 2 -type f)
	equal "${#copies[@]}" 2
	spoil_at "${copies[0]}"
	reads_back text
	fails_with 'checksum mismatch' lfs mirror verify "$A/text"
	sheen scrub --wait "$A"
	lfs mirror verify "$A/text"

	sheen target drain --wait "$A" "$(sed -E 's|.*/ost([0-9]+)/.*|\1|' <<<"${copies[1]}")"
	lfs mirror verify "$A/text"
	await 30 test ! -e "${copies[1]}"
	reads_back text
	for copy in "$FS"/ost*/*/*; do spoil_at "$copy"; done
	attach "$B"
	fails_with 'Input/output error' dd if="$B/text" of=/dev/null bs=4K count=1 iflag=direct
	dd if="$B/text" bs=100K skip=5 iflag=direct status=none | cmp -i 0:500K - text
}

soak_a_lost_server_is_repaired() {
	cluster 3 1 --compress zstd --mirrors 2 --repair-after 200ms
	prose text 20M
	store text "$A/text"
	kill_hard "$(server_pid "$T/s1")"
	await 60 lfs mirror verify "$A/text"
	kill_hard "$(server_pid "$T/s2")"
	reads_back text
}

soak_scattered_writes_leave_little_waste_and_are_compressed_later() {
	up_two --compress zstd
	head -c 6M /dev/urandom | base64 -w 0 >local
	store local "$A/file"
	tool-scatter 4000 local "$A/file"
	await 60 uses_at_most $((2 * MIB))
	cmp local "$B/file"
}

# Each round leaves a little of every unit of the one before.
soak_layers_of_overwrites_do_not_pile_up() {
	local round at
	up_two --compress zstd
	head -c 49152 /dev/urandom | base64 -w 0 >unit
	for ((round = 0; round < 12; round++)); do
		for ((at = 0; at < 8; at++)); do
			for path in local "$A/file"; do
				dd if=unit of="$path" bs=$((65536 - round * 4096)) count=1 seek=$((at * 65536)) oflag=seek_bytes \
					conv=notrunc,fsync status=none
			done
		done
	done
	await 30 uses_at_most $((MIB))
	cmp local "$B/file"
}

test_compressed_data_outlives_a_takeover_a_crash_and_a_restore() { # heavy
	up_two --compress lz4
	prose text 6M
	cp text "$B/text"
	sheen mount -o remount "$B"
	kill_hard "$(client_pid "$B")"
	cmp text "$B/text"
	detach "$B"
	sheen backup "$A" saved
	rm "$A/text"
	sync "$A"
	kill_mount "$A" "$(server_pid)"
	down
	sheen restore saved --dir "$FS" --force
	up
	cmp text "$A/text"
	between "$(stored "$A/text")" 10000 $((2 * MIB))
}

test_data_from_a_bucket_is_compressed_as_it_is_loaded() { # heavy
	need_store minio
	prose large 10M
	prose small 50K
	for file in large small; do object_put "p/$file" <"$file"; done
	up_two --compress lz4
	link --wait
	dd if="$L/large" of=/dev/null bs=4K skip=1500 count=1 iflag=direct status=none
	for file in large small; do
		cmp "$file" "$LB/$file"
		await 30 is_loaded "$L/$file"
		reads_back "data/$file"
	done
	between "$(on_targets)" 100000 $((3 * MIB))
	for path in large "$L/large"; do mark "$path" 5000000 changed; done
	job export "$L"
	get large | cmp large
	job release "$L"
	await 30 is_bare "$FS"/ost*
	reads_back data/large data/small
}

test_a_snapshot_keeps_the_units_that_the_file_has_dropped() { # heavy
	up_two --compress zstd
	head -c 3M /dev/urandom | base64 -w 0 >text
	store text "$A/text"
	noise doomed 4M
	sheen snapshot create "$A" before
	store doomed "$A/doomed"
	cp text now
	for path in now "$A/text"; do
		mark "$path" 100001 changed
		fallocate -p -o 200001 -l 2000000 "$path"
		truncate -s 3000001 "$path"
	done
	rm "$A/doomed"
	await 30 uses_at_most $((4 * MIB))
	cmp text "$B/.snapshot/before/text"
	cmp now "$B/text"
	sheen fsck "$A"
	sheen snapshot delete "$A" before
	await 30 uses_at_most $((MIB))
	cp now text
	reads_back text
}

# The zeros shrink into the frame's first block, so the noise lies where their second block would have.
test_a_restore_tells_plain_bytes_from_compressed_ones_at_the_same_place() {
	up --compress lz4
	python3 -c 'import os, sys
fd = os.open(sys.argv[1], os.O_WRONLY | os.O_CREAT)
os.pwrite(fd, bytes(65536), 0)
os.pwrite(fd, os.urandom(65536), 131072)
os.fsync(fd)' "$A/file"
	cat "$A/file" >before
	sheen snapshot create "$A" before
	python3 -c 'import os, sys
fd = os.open(sys.argv[1], os.O_RDWR)
os.copy_file_range(fd, fd, 61440, 131072, 4096)' "$A/file"
	cmp -n 61440 -i 131072:4096 before "$A/file"
	sheen snapshot restore "$A/file" before
	cmp before "$A/file"
}

test_a_quota_counts_stored_bytes() { # heavy
	up --compress lz4
	mkdir "$A/dir"
	sheen quota set "$A/dir" --size 16M
	prose text 8M
	for n in 1 2 3 4; do store text "$A/dir/$n"; done
	between "$(df_of "$A/dir" used)" $((MIB)) $((8 * MIB))
	noise random 32M
	fails_with 'quota exceeded' store random "$A/dir/random"
	sheen fsck "$A"
}

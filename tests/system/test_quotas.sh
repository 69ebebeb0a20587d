# shellcheck shell=bash
# Limits on users, groups, projects and directories.
# Variants: normal asan tsan

# shellcheck source=tests/system/links.sh
. "${BASH_SOURCE[0]%/*}/links.sh"

OVER='Disk quota exceeded'

# as UID COMMAND...: with the group of the same number, and 3000 beside it.
as() { setpriv --reuid "$1" --regid "$1" --groups 3000 "${@:2}"; }

up_for_users() {
	need_root
	up_two
	chmod 777 "$A"
}

# fill FILE KIB: writes that much, or as much as fits.
fill() { dd if=/dev/zero of="$1" bs=64K count="$2K" iflag=count_bytes status=none; }
fill_as() { as "$1" dd if=/dev/zero of="$2" bs=64K count="$3K" iflag=count_bytes status=none; }

# usage -u|-g|-p ID: bytes and files.
usage() { lfs quota --json "$1" "$2" "$A" | jq -r '"\(.bytes.used) \(.files.used)"'; }
project_of() { lfs project -d --json "$1" | jq .project; }
row() { lfs quota -q "$@" | xargs; }
grace_is_over() { [[ $(row -u "$1" "$A") == *none* ]]; }

test_a_directory_is_limited_and_then_cleared() {
	local id
	up_two
	mkdir -p "$A/team/old" "$A/elsewhere"
	fill "$B/team/old/data" 256
	ln -s data "$A/team/old/link"
	sheen quota set "$A/team" --size 1M --files 8
	id=$(project_of "$A/team")
	equal "$(usage -p "$id")" "$((256 << 10)) 4"
	equal "$(df -B1K --output=size,used,avail,itotal,iused "$B/team/old" | tail -n 1 | xargs)" '1024 256 768 8 4'
	(($(df_of "$B/elsewhere" size) > MIB)) || fail "df shows the limit outside the directory"

	fails_with "$OVER" fill "$B/team/new" 2048
	equal "$(stat -c %s "$A/team/new")" $((768 << 10))
	fails_with "$OVER" dd if=/dev/zero of="$A/team/more" bs=1 count=1
	fails_with "$OVER" fallocate -l 1M "$A/team/more"
	fails_with "$OVER" cp --sparse=never "$A/team/old/data" "$A/team/more"
	echo again | splice /dev/stdin "$A/team/new" 1000
	mkdir "$A/team/seven" "$B/team/eight"
	fails_with "$OVER" mkdir "$A/team/nine"
	fails_with "$OVER" touch "$B/team/nine"
	fails_with "$OVER" ln -s eight "$B/team/nine"
	ln "$A/team/new" "$A/team/twin"
	matches "$(sheen quota list "$A" | sed -n 2p | xargs)" "^project 1.0M\* - 1.0M 8\* - 8 $A/team$"

	# Room that another mount has just made is there at once.
	rm "$B/team/old/data"
	fill "$A/team/nine" 256
	sheen quota set "$A/team" --size 2M
	fill "$B/team/more" 1024
	fails_with "$OVER" touch "$B/team/ten"

	sheen quota clear "$A/team"
	fill "$B/team/ten" 4096
	equal "$(lfs find "$A" ! --projid 0)" ''
	equal "$(sheen quota list --json "$A" | jq -c '[.projects[].id]')" '[0]'
	sheen fsck "$A"
}

test_lfs_sets_and_shows_limits_as_lustre_does() { # heavy
	up_for_users
	cd "$T" || exit
	lfs setquota -u 1001 -b 1M -B 2048 -i 10 -I 1k a
	fails_with "$OVER" fill_as 1001 a/file 4096
	equal "$(lfs quota -u 1001 a | sed 's/ 6d23h5[^ ]* / GRACE /; s/      1w / GRACE /')" "\
Disk quotas for usr 1001 (uid 1001):
     Filesystem  kbytes   quota   limit   grace   files   quota   limit   grace
              a    2048*   1024    2048 GRACE       1      10    1024       -"
	matches "$(row -h -u 1001 a)" '^a 2M\* 1M 2M [0-9wdhms]+ 1 10 1024 -$'
	equal "$(lfs quota -q -u 1001 "$A" | head -n 1)" "$A"
	equal "$(lfs quota -q -v -u 1001 a | grep -c '^sheen-MDT000._UUID$')" "${MDTS:-1}"
	equal "$(lfs quota -t -g a)" 'Block grace time: 1w; Inode grace time: 1w'
	lfs setquota -t -g -b 1w2d3h4m5s -i notify a
	equal "$(lfs quota -t -g b)" 'Block grace time: 1w2d3h4m5s; Inode grace time: notify'

	# A user sees their own, and changes none.
	equal "$(as 1001 lfs quota b | grep ^Disk | xargs)" \
		'Disk quotas for usr 1001 (uid 1001): Disk quotas for grp 1001 (gid 1001): Disk quotas for grp 3000 (gid 3000):'
	equal "$(as 1001 sheen quota list --json b | jq -c '[.users[].id, .groups[].id]')" '[1001,1001,3000]'
	fails_with "another's quota" as 1002 lfs quota -u 1001 b
	fails_with "another's quota" as 1002 lfs quota -g 1001 b
	equal "$(as 1002 lfs quota -q -u 0 b | xargs)" 'b 0 0 0 - 0 0 0 -'
	fails_with 'only root' as 1001 lfs setquota -u 1001 -B 0 a
	fails_with 'only root' as 1001 lfs project -p 5 a/file
	fails_with 'admin key' lfs setquota -u 1001 -B 0 b

	fails_with 'soft limit would be above' lfs setquota -u 1001 -B 1k a
	fails_with 'user 0 cannot be limited' lfs setquota -u root -B 1G a
	fails_with "no user 'no such one'" lfs setquota -u 'no such one' -B 1G a
	fails_with "'1Q' is no limit" lfs setquota -u 1001 -B 1Q a
	fails_with "'2d1w' is no grace time" lfs setquota -t -u -b 2d1w a
	fails_with 'pool is not supported' lfs setquota -u 1001 --pool fast -B 1G a
	fails_with 'not in a Sheen' lfs setquota -u 1001 -B 1G "$T"
	fails_with "'1.5' is no count" sheen quota set a --files 1.5
	fails_with 'not a directory' sheen quota set a/file --size 1G
	fails_with 'no limit of its own' sheen quota clear a

	# Defaults are for all who have none of their own.
	lfs setquota -U -B 128k a
	equal "$(row -U a)" 'a 0 128 604800 0 0 604800'
	fails_with "$OVER" fill_as 1002 b/other 256
	fill a/roots 256
	lfs setquota -u 1002 -B 0 a
	fill_as 1002 b/other 256
	lfs setquota -u 1002 -D a
	equal "$(row -u 1002 a)" 'a 256* 0 128 - 1 0 0 -'
	lfs setquota -U -B 0 a
	lfs setquota -u 1001 --delete a
	fill_as 1001 b/file 4096
}

test_a_soft_limit_holds_once_its_grace_time_is_over() { # heavy
	up_for_users
	lfs setquota -u 1001 -b 128k "$A"
	fill_as 1001 "$B/first" 256
	fill_as 1001 "$B/second" 64
	sync "$B/first"
	lfs setquota -t -u -b 1 "$A"
	await 10 grace_is_over 1001
	fails_with "$OVER" fill_as 1001 "$B/third" 1
	lfs setquota -t -u -b notify "$A"
	fill_as 1001 "$B/third" 1
	lfs setquota -t -u -b 8 "$A"
	await 30 grace_is_over 1001
	rm "$A/first"
	fill_as 1001 "$B/third" 512

	# A writer that has room granted in advance is stopped too.
	fails_with "$OVER" as 1001 timeout 60 bash -c "while echo line; do sleep 0.05; done >>'$B/third'; exit 1"
}

test_a_change_of_owner_moves_the_charge() { # heavy
	up_for_users
	lfs setquota -g 3000 -B 1M -I 2 "$A"
	fill_as 1001 "$B/large" 1100
	fill_as 1001 "$B/small" 600
	fails_with "$OVER" as 1001 chgrp 3000 "$B/large"
	as 1001 chgrp 3000 "$B/small"
	as 1001 mkdir "$A/one" "$A/two"
	as 1001 chgrp 3000 "$A/one"
	fails_with "$OVER" as 1001 chgrp 3000 "$A/two"
	as 1001 chmod g+s "$A/one"
	fails_with "$OVER" as 1001 touch "$B/one/file"
	chgrp 3000 "$A/large"
	equal "$(usage -g 3000), $(usage -g 1001)" "$((1700 << 10)) 3, 0 1"
	fails_with "$OVER" as 1001 tee -a "$B/small" <<<more
}

test_mappings_and_compressed_files_keep_to_a_limit() { # heavy
	up
	mkdir "$A/team"
	sheen quota set "$A/team" --size 1M
	truncate -s 4M "$A/team/mapped"
	fails_with "$OVER" python3 -c 'import mmap, os, sys
pages = mmap.mmap(os.open(sys.argv[1], os.O_RDWR), 0)
pages.write(b"x" * len(pages))
pages.flush()' "$A/team/mapped"
	between "$(usage -p "$(project_of "$A/team")" | cut -d ' ' -f 1)" 0 "$MIB"
	rm "$A/team/mapped"

	# What counts is what is stored, so an overwrite that shrinks less is charged.
	lfs setstripe --compress lz4 "$A/team"
	fill "$A/team/packed" 4096
	noise random 4M
	fails_with "$OVER" splice random "$A/team/packed" 0
	between "$(usage -p "$(project_of "$A/team")" | cut -d ' ' -f 1)" $((MIB - 4096)) "$MIB"
}

test_writing_compressed_data_again_keeps_to_a_limit() { # heavy
	local id path
	up_two
	mkdir "$A/team"
	lfs setstripe --compress zstd "$A/team"
	sheen quota set "$A/team" --size 6M
	id=$(project_of "$A/team")
	head -c 16M /dev/zero | tr '\0' x >text
	store text "$B/team/text"
	fails_with "$OVER.*plain lfs migrate" lfs migrate --compress none "$B/team/text"
	between "$(usage -p "$id" | cut -d ' ' -f 1)" $((4 * MIB)) $((6 * MIB))

	# Small overwrites have the rest of their region written again, but not without room.
	lfs setstripe --compress none "$A/team/filler"
	fails_with "$OVER" fill "$B/team/filler" 6144
	truncate -s -160K "$B/team/filler"
	for path in text "$B/team/text"; do
		python3 -c 'import os, sys
fd = os.open(sys.argv[1], os.O_WRONLY)
for n in range(50):
    os.pwrite(fd, b"y" * 500, (12 << 20) + 5000 * n)
for n in range(2):
    os.fsync(fd)
    os.pwrite(fd, b"z", 12 << 20)
os.fsync(fd)' "$path"
	done
	between "$(usage -p "$id" | cut -d ' ' -f 1)" $((5 * MIB)) $((6 * MIB))

	# At the limit, data can still be moved, and be compressed more.
	fails_with "$OVER" fill "$B/team/filler" 6144
	lfs migrate -c 2 "$A/team/filler"
	lfs migrate --compress zstd "$A/team/text"
	sheen quota set "$A/team" --size 20M
	lfs migrate --compress none "$A/team/text"
	equal "$(stat -c %b "$B/team/text")" $((16 * MIB / 512))
	cmp text "$B/team/text"
	sheen fsck "$A"
}

renamed() { python3 -c 'import os, sys; os.rename(*sys.argv[1:])' "$@"; }

test_projects_are_inherited_and_kept_apart() { # heavy
	up_two
	cd "$A" || exit
	mkdir -p one/sub two plain
	touch one/sub/file plain/file
	mkfifo one/pipe
	lfs project -p 7 one
	touch one/before
	equal "$(lfs project -d one) $(lfs project one/before)" '    7 - one     0 - one/before'
	lfs project -s one
	touch "$B/one/after"
	equal "$(lfs project one | sort -k 3)" '    7 P one/after
    0 - one/before
    0 - one/pipe
    0 - one/sub'
	equal "$(lfs project -c one/sub -p 7 -d)" 'one/sub - project inheritance flag is not set
one/sub - project identifier is not set (inode=0, tree=7)'
	equal "$(lfs project -c -r -0 one | sort -z | tr '\0' ' ')" 'one/before one/pipe one/sub one/sub/file '
	lfs project -p 7 -s -r one
	lfs project -p 8 -s two
	equal "$(lfs project -c -r "$B/one")$(usage -p 7)" '0 6'

	fails_with cross-device renamed one/after two/after
	fails_with cross-device renamed "$B/one/sub" "$B/plain/sub"
	fails_with cross-device renamed plain/file one/file
	fails_with cross-device ln one/after two/after
	renamed one/after one/sub/after
	renamed two plain/two
	ln one/before plain/before
	mv one/sub plain/two
	await 10 uses -p 7 '0 3'
	equal "$(usage -p 8)" '0 4'
	lfs project -C -k one
	equal "$(lfs project one/pipe)" '    7 - one/pipe'
	lfs project -C -r .
	equal "$(usage -p 7), $(usage -p 8)" '0 0, 0 0'
	sheen fsck "$A"
}

test_a_limited_directory_inside_another_keeps_its_own() { # heavy
	up
	mkdir -p "$A/outer/inner"
	fill "$A/outer/inner/data" 64
	sheen quota set "$A/outer/inner" --files 1.5K
	sheen quota set "$A/outer" --size 1M
	limited() { sheen quota list --json "$A" | jq -r '.projects[] | select(.directory) | "\(.directory) \(.files.used) \(.files.hard_limit)"' | xargs; }
	mv "$A/outer/inner" "$A/outer/within"
	equal "$(limited)" "$A/outer/within 2 1500 $A/outer 1 null"
	sheen quota clear "$A/outer/within"
	equal "$(limited)" "$A/outer 3 null"
	fails_with "$OVER" fill "$A/outer/within/more" 1024
}

# Each limited directory, with its bytes and files.
directories() { sheen quota list --json "$A" | jq -r '.projects[] | select(.bytes.hard_limit) | "\(.directory) \(.bytes.used) \(.files.used)"' | sort | xargs; }
directories_are() { [[ $(directories) == "$1" ]]; }

test_a_limited_directory_stays_itself_through_migration_and_snapshots() { # heavy
	local data=$((256 << 10))
	MDTS=3 up
	mkdir -p "$A/team/sub" "$A/other"
	sheen quota set "$A/team" --size 512K --files 5
	fill "$A/team/sub/data" 256
	fill "$A/team/rest" 256
	for mdt in 1 2; do lfs migrate -m "$mdt" "$A/team"; done
	equal "$(directories)" "$A/team $((2 * data)) 4"
	fails_with "$OVER" fill "$A/team/more" 1
	rm "$A/team/rest" "$A/team/more"

	# What only a snapshot has is free, and is charged again when it is restored.
	sheen snapshot create "$A" first
	equal "$(lfs find "$A/.snapshot/first/team" ! --projid 0 -size 256k)" "$A/.snapshot/first/team/sub/data"
	fails_with 'in a snapshot' sheen quota clear "$A/team/.snapshot/first"
	fails_with 'in a snapshot' sheen quota set "$A/.snapshot/first/team" --size 1G
	rm -r "$A/team"
	await 10 directories_are 'null 0 0'
	sheen snapshot restore "$A" first
	equal "$(directories)" "$A/team $data 3"

	# A restore that does not fit leaves the file as it is.
	noise newer 300K
	store newer "$A/team/sub/data"
	fails_with "$OVER" sheen snapshot restore "$A/team" first
	cmp newer "$A/team/sub/data"
	equal "$(directories)" "$A/team $((300 << 10)) 3"

	# The next directory does not get its project.
	sheen quota clear "$A/team"
	rm -r "$A/team"
	sheen quota set "$A/other" --size 1M
	sheen snapshot restore "$A/team" first
	equal "$(directories)" "$A/other 0 1"
	sheen fsck "$A"
}

test_a_link_is_charged_for_its_names_and_for_what_is_loaded() { # heavy
	need_store minio
	up
	noise object 300K
	object_put p/sub/object <object
	link --wait
	sheen quota set "$L" --size 1M --files 4
	equal "$(directories) $(lfs find "$L" --layout released)" "$L 0 3 $L/sub/object"
	job prefetch "$L"
	equal "$(directories)" "$L $((300 << 10)) 3"
	fails_with "$OVER" fill "$L/new" 1024
	job export "$L"
	job release "$L"
	equal "$(directories)" "$L 0 4"

	# An import is never refused.
	put later text
	job import "$L"
	equal "$(directories) $(cat "$L/later")" "$L 0 5 text"
	fails_with "$OVER" touch "$L/more"
	sheen fsck "$A"
}

# scramble DIR...: two writers and a maker of files in each, until each is refused.
scramble() {
	local dir pids=() pid
	for dir; do
		mkdir "$dir"
	done
	for dir; do
		touch "$dir/small" "$dir/large"
	done
	for dir; do
		fails_with "$OVER" dd if=/dev/zero of="$dir/small" bs=5000 status=none &
		pids+=($!)
		fails_with "$OVER" dd if=/dev/zero of="$dir/large" bs=1M status=none &
		pids+=($!)
		fails_with "$OVER" bash -c "for ((i = 0; ; i++)); do true >'$dir/'\$i || exit; done" &
		pids+=($!)
	done
	for pid in "${pids[@]}"; do wait "$pid"; done
}

holds() { echo "$(find "$1" -type f -printf '%s\n' | awk '{ sum += $1 } END { print sum }') $(find "$1" | wc -l)"; }

test_writers_on_several_mounts_and_mdts_stop_exactly_at_the_limit() { # heavy
	MDTS=3 up_two
	attach "$T/c"
	mkdir "$A/team"
	lfs setdirstripe -D -i -1 "$A/team"
	sheen quota set "$A/team" --size 48M --files 600
	scramble "$A"/team/a{1,2,3} "$B/team/b" "$T/c/team/c"
	equal "$(holds "$B/team")" "$((48 * MIB)) 600"
	equal "$(lfs find "$A/team" -type d --json | jq .mdt | sort -u | xargs)" '0 1 2'
	sheen fsck "$A"
}

test_bytes_that_were_refused_cannot_be_read_from_the_page_cache() {
	local at
	up_two
	mkdir "$A/team"
	sheen quota set "$A/team" --size 64K
	noise kept 60K
	noise offered 100K
	truncate -s 200K kept
	dd if=kept of="$A/team/file" bs=4K conv=sparse status=none
	# The first is cut short, and the second gets nowhere. Each goes through pages that have been read.
	for at in 100001 150001; do
		cat "$A/team/file" >/dev/null
		fails_with "$OVER" dd if=offered of="$A/team/file" bs=40K count=1 seek="$at" oflag=seek_bytes conv=notrunc status=none
		cmp "$A/team/file" "$B/team/file"
	done
	cmp -i 110000 kept "$A/team/file"
}

test_limits_hold_across_crashes_and_a_restore() { # heavy
	up_two --lease-term 2s
	mkdir "$A/team"
	sheen quota set "$A/team" --size 8M
	exec 3>"$B/team/held"
	head -c 1M /dev/zero >&3
	kill_hard "$(server_pid)"
	serve "$FS" 3>&-
	fails_with "$OVER" fill "$A/team/rest" 9000
	fails_with "$OVER" head -c 1 /dev/zero >&3
	exec 3>&-
	equal "$(holds "$A/team")" "$((8 * MIB)) 3"

	# A client that takes a mount over keeps to them too.
	rm "$A/team/rest"
	fill "$B/team/rest" 1024
	sheen mount -o remount "$B"
	kill_hard "$(client_pid "$B")"
	fails_with "$OVER" fill "$B/team/rest" 9000
	equal "$(holds "$A/team")" "$((8 * MIB)) 3"

	# What a dead mount held comes back.
	rm "$A/team/rest"
	fill "$B/team/last" 1024
	sync "$B/team/last"
	kill_mount "$B"
	unmount "$B"
	fails_with "$OVER" fill "$A/team/rest" 9000
	equal "$(holds "$A/team")" "$((8 * MIB)) 4"

	sheen backup "$A" saved
	sheen quota clear "$A/team"
	detach "$A"
	down
	sheen restore --dir "$FS" --force saved
	up
	fails_with "$OVER" fill "$A/team/more" 1
	equal "$(df_of "$A/team" size)" $((8 * MIB))
	sheen fsck "$A"
}

requests_for() {
	local before
	before=$(status_of "$B" .client.metadata_requests)
	"$@"
	echo $(($(status_of "$B" .client.metadata_requests) - before))
}

write_much() {
	mkdir "$1"
	fill "$1/large" 65536
	(cd "$1" && seq 2000 | xargs touch)
}

test_a_writer_far_from_its_limit_seldom_asks() { # heavy
	local began=$SECONDS requests
	up_two
	mkdir "$A/team"
	sheen quota set "$A/team" --size 1T --files 1M
	requests=$(requests_for write_much "$B/team/mine")
	between "$requests" 1 $((40 + 4 * (SECONDS - began)))
}

# A mount holds a file for a moment after another has removed it.
uses() { [[ $(usage "$1" "$2") == "$3" ]]; }

# differ_within_limits SEED STEPS
differ_within_limits() {
	local seed=${SHEEN_SEED:-$1} owner flag id bytes files
	up_for_users
	attach "$T/c"
	mkdir -m 777 "$A/p1" "$A/p2"
	lfs project -p 1 -s "$A/p1"
	lfs project -p 2 -s "$A/p2"
	for owner in -u100{1,2} -g200{1,2} -p{1,2}; do lfs setquota "$owner" -B 300k -I 5 "$A"; done
	echo "SHEEN_SEED=$seed"
	tool-differ_quota "$seed" "${SHEEN_STEPS:-$2}" $((300 << 10)) 5 "$A" "$B" "$T/c" >expected
	detach "$B"
	detach "$T/c"
	while read -r flag id bytes files; do await 10 uses "$flag" "$id" "$bytes $files"; done <expected
	sheen fsck "$A"
}

test_refusals_are_those_of_a_model() { differ_within_limits 1 150; } # heavy
soak_refusals_are_those_of_a_model() { differ_within_limits "$SRANDOM" 5000; }
soak_refusals_on_several_mdts_are_those_of_a_model() { MDTS=3 differ_within_limits "$SRANDOM" 5000; }

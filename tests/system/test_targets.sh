# shellcheck shell=bash
# Adding, draining and removing targets, pools, and the jobs that do it. See docs/mirrors.md.
# Variants: normal tsan

# shellcheck source=tests/system/mirrors.sh
. "${BASH_SOURCE[0]%/*}/mirrors.sh"

# Commands that are given no path would otherwise look among all of the machine's mounts.
in_a() { env -C "$A" "$@"; }

# keep_busy: overwrites and reads back a file through B, until stop_load.
keep_busy() {
	until [[ -e stop ]]; do
		noise busy 300K
		store busy "$B/busy"
		dd if="$B/busy" iflag=direct bs=1M status=none | cmp busy
		sleep 0.1
	done
}

start_load() {
	keep_busy &
	load=$!
}

stop_load() {
	: >stop
	wait "$load"
}

test_growing_and_shrinking_under_load() { # heavy
	local i
	up_two --targets 2 --target-size 200M
	for i in 1 2 3 4; do
		noise "f$i" 3M # far more than the garbage of the load, which a rebalance counts too
		store "f$i" "$A/f$i"
		cmp "f$i" "$B/f$i"
	done
	start_load
	equal "$(sheen target add --json --dir "$FS" "$T/disk" | jq .index)" 2
	sheen target remove --wait "$A" OST0000
	is_bare "$FS/ost0"
	in_a sheen target drain --wait 1
	is_bare "$FS/ost1"
	fails_with 'last that takes data' sheen target drain "$A" 2
	sheen target drain --undo "$A" 1
	sheen rebalance --wait "$A"
	stop_load
	between "$(last_job .bytes)" "$MIB" $((14 * MIB))
	equal "$(sheen target list --json "$A" | jq -r 'map(.state) | join(" ")')" 'removed active active'
	equal "$(status_of "$B" '[.healthy, .health, (.targets | length)] | join(" ")')" 'true healthy 2'
	lfs df "$A" >/dev/null
	for i in 1 2 3 4; do dd if="$B/f$i" iflag=direct bs=1M status=none | cmp "f$i"; done
	sheen fsck "$A"

	fails_with 'no target 9' sheen target drain "$A" 9
	fails_with 'has been removed' sheen target drain "$A" 0
	fails_with 'admin key' sheen target drain "$B" 1
	fails_with 'admin key' sheen scrub "$B"
	fails_with 'not empty' sheen target add --dir "$FS" "$T/disk/00"
	fails_with 'in a Sheen mount' sheen target add --dir "$FS" "$A/new"
	detach "$B"
	down && rm -r "$FS/ost0" && up
	reads_back f1 f2 f3 f4
}

test_a_silent_server_casts_no_doubt_on_the_targets_of_another() {
	cluster 3 1
	sheen target add --dir "$T/s2"
	attach "$B"
	kill -STOP "$(server_pid s1)"
	equal "$(status_of "$B" '.targets | map(.reachable) | join(" ")')" 'false true true true'
	kill -CONT "$(server_pid s1)"
}

test_a_job_survives_a_crash_and_can_be_cancelled() {
	up --targets 2 --repair-rate 1M
	noise file 3M
	lfs setstripe -i 0 "$A/file"
	store file "$A/file"
	down && up
	sheen target drain "$A" 0
	await 30 job_has 1 '.bytes > 0'
	kill_hard "$(server_pid)"
	up
	sheen job wait "$A" 1
	is_bare "$FS/ost0"
	reads_back file

	noise ballast 24M # so that the scrub lasts
	store ballast "$A/ballast"
	sheen scrub "$A"
	matches "$(sheen status "$A")" 'Target 0 .*drained.*Job 2 +scrub: running'
	sheen job cancel "$A" 2
	fails_with 'was cancelled' sheen job wait "$A" 2
	fails_with 'ended already' sheen job cancel "$A" 1
	fails_with 'no job 3' sheen job show "$A" 3
}

test_a_migration_outlives_its_mount_and_a_crash() { # heavy
	local before
	up_two --targets 2 --repair-rate 2M
	noise file 5M
	lfs setstripe -i 0 -c 1 "$A/file"
	store file "$A/file"
	mark file 1G far && mark "$A/file" 1G far
	fails_with 'admin key' lfs migrate --background -o 1 "$B/file"
	equal "$(lfs getstripe -i "$B/file")" 0
	before=$(stat -c '%i %y' "$A/file")
	lfs migrate --background -o 1 "$A/file"
	detach "$B"
	await 30 job_has 1 '.bytes > 0'
	kill_mount "$A" "$(server_pid)"
	up
	job_has 1 '.state == "running" and .kind == "migrate"'
	sheen job wait "$A" 1
	between "$(job_field 1 .bytes)" $((5 * MIB)) $((6 * MIB))
	equal "$(stat -c '%i %y' "$A/file")" "$before"
	await 30 is_bare "$FS/ost0"
	reads_back file

	lfs mirror extend --background -N "$A/file"
	await 30 job_has 2 '.bytes > 0'
	rm "$A/file"
	matches "$(sheen job wait "$A" 2)" 'done.*has been removed'
	await 30 is_bare "$FS"/ost*
	sheen fsck "$A"
}

test_a_directory_that_is_not_the_target_is_not_trusted() {
	sheen up "$B" --dir "$T/other" --port $((PORT + 1)) --targets 1
	sheen down --dir "$T/other"
	up --targets 4 --repair-after 200ms
	marked mirrored 100K has-mirror
	marked alone 100K has-none
	lfs setstripe -N2 -i 0 "$A/mirrored"
	lfs setstripe -i 1 "$A/alone"
	store mirrored "$A/mirrored"
	store alone "$A/alone"
	down

	rm -r "$FS/ost0" "$FS/ost1"
	mkdir "$FS/ost0"
	cp -r other/ost0 "$FS/ost1"
	mv "$FS/ost2" swap && mv "$FS/ost3" "$FS/ost2" && mv swap "$FS/ost3"
	up
	matches "$(cat "$FS/server.log")" 'ost0 is not a Sheen target.*ost1 belongs to another file system'
	equal "$(status_of "$A" '.targets | map(.reachable) | join(" ")')" 'false false true true'
	reads_back mirrored
	await 30 has_copies has-mirror 2
	await 30 is_health unavailable
	is_bare "$FS/ost0" "$FS/ost1"

	sheen target remove --wait "$A" 0
	fails_with 'target 1 is away.*bring it back' sheen target remove --wait "$A" 1
	equal "$(last_job .files_hurt)" 0
	equal "$(target_field 1 .state)" draining
	fails_with '/alone .*no copy' sheen target remove --force --wait "$A" 1
	await 30 is_health damaged
	fails_with 'Input/output' cat "$A/alone"
	rm "$A/alone"
	await 30 is_health healthy
	sheen fsck "$A"
}

test_neither_of_two_copies_of_a_target_is_served() {
	up --targets 3
	down
	rm -r "$FS/ost0"
	cp -r "$FS/ost1" "$FS/ost0"
	up
	matches "$(cat "$FS/server.log")" 'are copies of one target'
	equal "$(status_of "$A" '.targets | map(.reachable) | join(" ")')" 'false false true'
}

test_an_old_copy_of_a_target_is_served_only_once_it_is_accepted() {
	up --targets 2 --mirrors 2
	down
	cp -a "$FS/ost0" old
	up
	marked file 100K since-the-copy
	store file "$A/file"
	down
	mv "$FS/ost0" newer && mv old "$FS/ost0"
	for _ in 1 2; do
		up 2>said
		grep 'ost0 is an old copy of target 0' said
		await 30 is_health degraded
		equal "$(target_field 0 .reachable)" false
		down
	done

	touch "$FS/ost0/accept-old"
	up
	await 30 is_health healthy
	sheen scrub --wait "$A"
	has_copies since-the-copy 2
	down
	rm -r "$FS/ost0" && mv newer "$FS/ost0"
	up 2>said
	grep 'ost0 is an old copy' said
}

soak_a_copy_that_was_made_while_its_server_ran_grows_old() {
	cluster 1 1
	cp -r s1 s2
	rm s2/server.pid
	noise file 1M
	store file "$A/file"
	await 60 test -e s1/ost0/stamp
	sheen down --dir "$T/s1"
	serve "$T/s2" --port $((PORT + 2))
	grep 'is an old copy' s2.log
	serve "$T/s1"
	reads_back file
}

soak_a_copy_of_a_server_is_refused_until_the_first_has_gone() {
	cluster 1 1
	noise file 1M
	store file "$A/file"
	cp -r s1 s2
	rm s2/server.pid
	fails_with 'second copy' timeout 60 sheen serve --dir "$T/s2" --port $((PORT + 2))
	kill_hard "$(server_pid s1)"
	serve "$T/s2" --port $((PORT + 2))
	reads_back file
}

soak_a_removal_goes_back_for_what_a_restore_has_undone() {
	local i
	up --targets 2 --repair-rate 1M
	for i in 1 2 3; do
		noise "f$i" 2M
		lfs setstripe -i 0 "$A/f$i"
		store "f$i" "$A/f$i"
		down && up
	done
	sheen backup "$A" saved
	sheen target remove "$A" 0
	await 30 job_has 1 '.segments > 0'
	down
	sheen restore --force --dir "$FS" saved
	up
	sheen job wait "$A" 1
	equal "$(target_field 0 .state)" removed
	reads_back f1 f2 f3
}

soak_what_only_a_backup_keeps_on_a_removed_target_is_no_damage() {
	up --targets 2
	noise file 1M
	lfs setstripe -i 0 "$A/file"
	store file "$A/file"
	down && up
	sheen backup "$A" saved
	rm "$A/file"
	down && up
	sheen target remove --wait "$A" 0
	await 30 is_health healthy
}

test_pools_and_migration() {
	local before
	up_two
	in_a lctl pool_new sheen.fast
	fails_with 'no active target' lfs setstripe -p fast "$A"
	in_a lctl pool_add sheen.fast 'OST[1-3/2]'
	equal "$(in_a lctl pool_list sheen.fast | xargs)" 'Pool: sheen.fast sheen-OST0001_UUID sheen-OST0003_UUID'
	equal "$(lfs pool_list "$B" | xargs)" 'Pools from sheen: sheen.fast'
	mkdir "$A/dir"
	lfs setstripe -p fast -c -1 "$A/dir"
	noise file 3M
	store file "$B/dir/file"
	is_bare "$FS/ost0" "$FS/ost2"
	equal "$(lfs getstripe --json "$A/dir/file" | jq -c '.components[0] | [.pool, (.targets | sort)]')" '["fast",[1,3]]'

	# What another mount writes meanwhile is kept.
	before=$(stat -c '%i %y' "$A/dir/file")
	lfs migrate -o 2 "$A/dir/file"
	equal "$(stat -c '%i %y' "$B/dir/file")" "$before"
	await 30 is_bare "$FS/ost1" "$FS/ost3"
	for ((i = 0; i < 30; i++)); do
		mark file $((i * 100000)) "written-$i"
		mark "$B/dir/file" $((i * 100000)) "written-$i"
	done &
	lfs migrate -N2 -p fast -c 2 "$A/dir/file"
	wait $!
	reads_back dir/file

	fails_with 'exists already' in_a lctl pool_new sheen.fast
	fails_with 'no pool' lfs setstripe -p slow "$A/dir"
	fails_with 'not a target' in_a lctl pool_add sheen.fast 'OST[3-1]'
	in_a lctl pool_remove sheen.fast OST0001
	equal "$(in_a lctl pool_list --json sheen)" '{"fast": [3]}'
	in_a lctl pool_destroy sheen.fast
	store file "$A/dir/file"
	cmp file "$B/dir/file"
}

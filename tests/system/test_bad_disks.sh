# shellcheck shell=bash
# Disks that fail, hang, are emptied or are replaced under a server that lives. See docs/mirrors.md.
# Variants: normal asan tsan

# shellcheck source=tests/system/mirrors.sh
. "${BASH_SOURCE[0]%/*}/mirrors.sh"

# Target 0 of three has a file system of its own.
up_on_a_loop() {
	need_root
	[[ -w /dev/loop-control ]] || skip "needs loop devices"
	up --targets 3 --repair-after 200ms
	down
	mkfs.ext4 -q -d "$FS/ost0" disk.img 256M
	mount -o loop disk.img "$FS/ost0"
	up
}

down_from_the_loop() {
	down
	umount "$FS/ost0"
}

# put NAME SETSTRIPE-FLAG...: a file that begins on target 0, and has its name inside.
put() {
	marked "$1" 100K "in-$1"
	lfs setstripe -i 0 "${@:2}" "$A/$1"
	store "$1" "$A/$1"
}

is_elsewhere() { (($({ grep -rlaF "in-$1" "$FS"/ost[1-9] || :; } | wc -l) == $2)); }
target_is() { [[ $(target_field "$1" "$2") == true ]]; }

test_a_failing_disk_is_reported_and_its_copies_are_made_again() { # heavy
	up_on_a_loop
	put mirrored -N2
	mount -o remount,abort "$FS/ost0"
	put later -N2
	await 20 target_is 0 .failing
	equal "$(health)" degraded
	matches "$(sheen status "$A")" 'Target 0 [^T]*FAILING'
	await 30 is_elsewhere mirrored 2
	sheen target remove --wait "$A" 0
	await 30 is_health healthy
	reads_back mirrored later
	down_from_the_loop
}

test_a_disk_that_only_reads_is_emptied() { # heavy
	up_on_a_loop
	put alone
	down
	mount -o remount,ro "$FS/ost0"
	up
	put later
	await 30 is_elsewhere alone 1
	equal "$(health)" degraded
	reads_back alone later
	mount -o remount,rw "$FS/ost0"
	await 30 is_health healthy
	down_from_the_loop
}

soak_a_hung_disk_holds_mirrored_writes_up_once() {
	local name
	up_on_a_loop
	fsfreeze --freeze "$FS/ost0"
	trap 'fsfreeze --unfreeze "$FS/ost0"' EXIT
	put first -N2
	equal "$(health)" degraded
	for name in second third; do put "$name" -N2; done
	is_elsewhere third 2
	fsfreeze --unfreeze "$FS/ost0"
	trap - EXIT
	await 30 is_health healthy
	equal "$(grep -c 'has finished no write' "$FS/server.log")" 1
	reads_back first second third
	down_from_the_loop
}

test_a_target_that_is_emptied_is_no_longer_trusted() {
	up --targets 3 --repair-after 200ms
	put mirrored -N2
	rm -r "$FS/ost0/identity" "$FS"/ost0/??
	await 30 is_elsewhere mirrored 2
	equal "$(health) $(target_field 0 .reachable)" 'degraded false'
	put later
	is_bare "$FS/ost0"
	reads_back mirrored later
}

test_a_new_disk_takes_the_place_of_a_removed_one() {
	up --targets 1
	sheen target add --dir "$FS" "$T/disk"
	sheen target remove --wait "$A" 1
	rm -r disk
	sheen target add --dir "$FS" "$T/disk"
	down && up
	equal "$(status_of "$A" '[.health, .targets[].index] | join(" ")')" 'healthy 0 2'
}

test_giving_up_the_only_sound_copy_names_the_file() {
	cluster 3 1 --repair-after 200ms
	put file -N2
	spoil "$(segments_with in-file "$T/s1")" in-file
	holds in-file "$T/s2"
	kill_hard "$(server_pid "$T/s2")"
	await 30 repair_has_failed
	fails_with '/file .*no copy' sheen target remove --force --wait "$A" 1
	equal "$(health)" damaged
	rm "$A/file"
	await 30 is_health healthy
}

repair_has_failed() { [[ $(last_job '[.kind, .state] | join(" ")') == 'repair failed' ]]; }

test_damage_shows_until_each_file_that_any_job_has_named_is_gone() {
	local name
	up --targets 2
	for name in x y z; do put "$name" -c 1; done
	down && up
	for name in x y; do
		spoil "$(segments_with "in-$name")" "in-$name"
		fails_with "/$name .*no copy" sheen scrub --wait "$A/$name"
	done
	rm "$A/y" && sync "$A"
	equal "$(health)" damaged
	rm "$A/x"
	await 30 is_health healthy
	spoil "$(segments_with in-z)" in-z
	fails_with '/z .*no copy' sheen target drain --wait "$A" 0
	equal "$(health)" damaged
}

test_a_drain_begins_however_many_jobs_run() { # heavy
	local n
	up --targets 2 --repair-rate 1M
	marked slow 2M slow
	for n in {1..70}; do cp slow "$A/$n"; done
	fails_with 'too many jobs.*a plain lfs migrate' lfs migrate --background -N2 "$A"/*
	sheen target drain "$A" 1
	equal "$(last_job .kind)" drain
}

test_a_change_of_mirrors_keeps_the_zones() {
	cluster 3 1
	put file -N2 --zones
	lfs migrate -N3 "$A/file"
	matches "$(lfs getstripe "$A/file")" 'apart: +zones'
}

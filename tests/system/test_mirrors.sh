# shellcheck shell=bash
# Copies of data: where they go, and what happens when one is away, rotten or lost. See docs/mirrors.md.

# shellcheck source=tests/system/mirrors.sh
. "${BASH_SOURCE[0]%/*}/mirrors.sh"

test_layouts_choose_the_copies() {
	up --mirrors 2
	marked two 2M twice
	marked three 100K thrice
	marked one 100K only-once
	mkdir "$A/dir"
	lfs setstripe -N 3 "$A/dir"
	lfs mirror create -N1 -c 2 "$A/one"
	store two "$A/two"
	store three "$A/dir/three"
	store one "$A/one"
	equal "$(copies_of twice) $(copies_of thrice) $(copies_of only-once)" '2 3 1'
	equal "$(lfs getstripe -N "$A/two" "$A/dir/three" "$A/one" | xargs)" '2 3 1'
	matches "$(lfs getstripe "$A/two")" 'lcm_mirror_count:  2'

	lfs mirror extend -N "$A/one"
	lfs migrate -N1 "$A/dir/three"
	await 30 has_copies only-once 2
	await 30 has_copies thrice 1
	lfs mirror verify "$A/one" "$A/two"
	reads_back one two dir/three
	sheen fsck "$A"

	fails_with 'at most 4 mirrors' lfs setstripe -N5 "$A/dir"
	fails_with 'as many zones' lfs setstripe -N2 --zones "$A/dir"
	fails_with 'cannot change' up --mirrors 3
	fails_with 'as many targets' sheen up "$T/other" --dir "$T/otherfs" --targets 1 --mirrors 2
	rm -r "${A:?}"/*
	await 30 is_bare "$FS"/ost*/
}

all_have_their_copies() { [[ $(status_of "$A" '.copies.wanting == 0 and .jobs == []') == true ]]; }

test_a_dead_server_costs_no_error_and_its_copies_are_made_again() {
	cluster 3 1 --mirrors 2 --repair-after 500ms
	lfs setstripe -N2 -i 0 "$A"
	marked before 2M written-before
	marked during 2M written-during
	store before "$A/before"
	holds written-before s1
	kill_hard "$(server_pid s1)"
	store during "$A/during"
	reads_back before during
	await 30 holds written-before s3
	await 30 all_have_their_copies
	equal "$(health) $(last_job .kind)" 'degraded repair'

	# Its stale copies go when it returns.
	storage 1
	await 30 is_bare s1/ost0
	await 30 is_health healthy
	kill_hard "$(server_pid s2)"
	reads_back before during
	storage 2
	sheen fsck "$A"
}

test_copies_that_shared_a_server_are_parted_when_another_returns() { # heavy
	cluster 2 2 --mirrors 2
	kill -STOP "$(server_pid s2)"
	marked file 100K makeshift
	store file "$A/file"
	equal "$(segments_with makeshift s1 | cut -d/ -f2 | sort -u | xargs)" 'ost0 ost1'
	kill -CONT "$(server_pid s2)"
	await 30 holds makeshift s2
	await 30 has_copies makeshift 2
	await 30 is_health healthy
	kill -STOP "$(server_pid s1)"
	reads_back file
	kill -CONT "$(server_pid s1)"
}

bytes_sent_by() { ss -Htin "sport = :$((PORT + $1))" | grep -o 'bytes_acked:[0-9]*' | awk -F: '{ n += $2 } END { print n + 0 }'; }

test_zones_part_the_copies_and_attract_the_reads() {
	cluster 2 1
	storage 3 --targets 1 --zone z1
	await 30 lfs setstripe -N2 --zones -c -1 "$A"
	noise file 3M
	mark file 0 zone-a
	mark file "$MIB" zone-b
	mark file $((2 * MIB)) zone-c
	store file "$A/file"
	holds zone-a s2 && holds zone-b s2 && holds zone-c s2
	attach "$B" zone=z2
	cmp file "$B/file"
	between "$(bytes_sent_by 2)" $((2 * MIB)) $((5 * MIB))
	between $(($(bytes_sent_by 1) + $(bytes_sent_by 3))) 0 $((MIB + MIB / 2))
	equal "$(status_of "$B" '[.zones[] | "\(.name):\(.targets)"] | join(" ")')" 'z1:2 z2:1'
	matches "$(sheen status "$A")" ": healthy.*Zone +z2 .*Storage +127.0.0.1:$((PORT + 3)) .*Target 1 .*zone z2.*Mount .*$B"
	fails_with "zone's name" attach "$T/c" zone=a/b
}

test_a_scrub_mends_rot_and_names_what_it_cannot() {
	local copies
	up --mirrors 2 --targets 2
	mkdir "$A/dir" "$A/other"
	marked crossed 100K first-half
	mark crossed 50000 second-half
	marked gone 2M unlinked
	marked doomed 100K no-good-copy
	store crossed "$A/dir/crossed"
	store gone "$A/dir/gone"
	store doomed "$A/other/doomed"
	down && up

	# Each copy is bad, in a different block.
	mapfile -t copies < <(segments_with first-half)
	spoil "${copies[0]}" first-half
	reads_back dir/crossed
	spoil "${copies[1]}" second-half
	fails_with 'crossed.*checksum mismatch' lfs mirror verify "$A/dir/crossed"
	rm "$(find "$FS/ost1" -size +1000k -type f | sort | tail -n 1)"
	fails_with 'lacks a copy' sh -c "sheen fsck '$A' >&2"
	equal "$(sheen scrub --wait --json "$A/dir" | jq -r '[.state, .copies_made] | join(" ")')" 'done 3'
	lfs mirror verify "$A/dir/crossed" "$A/dir/gone"
	reads_back dir/crossed dir/gone
	sheen fsck "$A"

	for copy in $(segments_with no-good-copy); do spoil "$copy" no-good-copy; done
	sheen scrub --wait "$A/dir"
	fails_with '/other/doomed .*no copy' sheen scrub "$A" --wait
	equal "$(health)" damaged
	rm "$A/other/doomed"
	sync "$A/other"
	await 30 is_health healthy
}

test_a_scrub_comes_unasked() {
	up --mirrors 2 --targets 2
	marked file 100K neglected
	store file "$A/file"
	down
	spoil "$(segments_with neglected | head -n 1)" neglected
	up --scrub-every 1s
	await 30 has_copies neglected 2
	equal "$(last_job '[.kind, .unasked] | join(" ")')" 'scrub true'
}

soak_reads_go_round_a_slow_link() {
	need_root
	cluster 2 1 --mirrors 2
	lfs setstripe -N2 -i 0 "$A/file"
	noise file 200M
	store file "$A/file"
	tc qdisc add dev lo root handle 1: htb
	tc class add dev lo parent 1: classid 1:1 htb rate 80mbit
	tc filter add dev lo parent 1: u32 match ip sport $((PORT + 1)) 0xffff flowid 1:1
	attach "$B"
	cmp file "$B/file"
	between "$(bytes_sent_by 2)" $((150 * MIB)) $((250 * MIB))
}

# The longest that any one read or write of a verifying job may take, in milliseconds, while its server gets that signal.
longest_stall() {
	local job
	fio --name=load --filename="$A/load" --size=256M --bs=1M --rw=randrw --verify=crc32c --verify_backlog=64 --direct=1 \
		--fsync=8 --time_based --runtime=12 --rate=40m --verify_state_save=0 --output-format=json --output=fio.json &
	job=$!
	sleep 6
	kill "-$1" "$(server_pid s1)"
	wait "$job"
	jq '.jobs[0] | [.read.lat_ns.max, .write.lat_ns.max, .sync.lat_ns.max] | max / 1e6 | floor' fio.json
}

soak_a_server_dies_or_freezes_under_verifying_fio() {
	local signal
	command -v fio >/dev/null || skip "needs fio"
	cluster 3 2 --mirrors 2
	lfs setstripe -N2 -c -1 "$A"
	for signal in KILL STOP; do
		fio --name=fill --filename="$A/load" --size=256M --bs=1M --rw=write --verify=crc32c --do_verify=0 \
			--verify_state_save=0 --end_fsync=1 >/dev/null
		longest_stall "$signal" >stall
		echo "longest stall after SIG$signal: $(cat stall) ms"
		if [[ $signal == KILL ]]; then storage 1; else kill -CONT "$(server_pid s1)"; fi
		await 120 is_health healthy
	done
	sheen scrub --wait "$A"
	sheen fsck "$A"
}

# shellcheck shell=bash
# What one mount changes, the other sees at once. Nothing here waits between a change and its check.
# Variants: normal asan tsan

share() {
	up_two
	tool-share "$1" "$A" "$B"
}

test_a_write_is_seen_without_close_or_fsync() { share ping-pong; }
test_appends_from_both_mounts_are_all_kept_whole() { share append; }

# Each mount makes 200 writes.
test_writers_that_interleave_in_one_page_lose_nothing_and_seldom_ask() {
	local dir
	share interleave
	for dir in "$A" "$B"; do between "$(status_of "$dir" .client.metadata_requests)" 1 80; done
}

test_mounts_that_take_turns_to_create_see_each_others_changes() { share crowd; }

# Each mount makes 200 files, which as requests would cost the other two recalls each.
test_mounts_that_create_side_by_side_see_all_files_and_the_same_times() {
	local dir
	share create
	for dir in "$A" "$B"; do equal "$(find "$dir" -type f | wc -l)" 400; done
	equal "$(stat -c '%y %z' "$A")" "$(stat -c '%y %z' "$B")"
	equal "$(cat "$B/0.99" "$A/1.99")" 0.991.99
}

test_exclusive_create_has_one_winner() { share exclusive; }
test_a_reader_never_misses_a_file_that_rename_replaces() { share replace; }
test_a_counter_under_a_lock_loses_no_update() { share counter; }

test_the_yardstick_finds_nothing_stale_and_locks_exclude() { # heavy
	up_two
	YARDSTICK_SECONDS=1 yardstick "$A" "$B" coherence locks | tee rows.log
	equal "$(grep -cE '^coherence_[a-z]+ 0 stale/[1-9]' rows.log)" 6
	equal "$(grep -cE '^locks_[a-z]+ 1 ' rows.log)" 2
}

test_cached_listings_and_attributes_follow_changes() {
	local i here=$A there=$B
	up_two
	for i in {1..6}; do
		mkdir -p "$here/dir/sub"
		equal "$(ls "$there/dir")" sub
		absent "$there/dir/file"

		echo "round $i" >"$here/dir/file"
		equal "$(cd "$there/dir" && echo *)" 'file sub'
		equal "$(stat -c '%s %h %a' "$there/dir/file")" '8 1 644'
		ln "$here/dir/file" "$here/dir/sub/link"
		equal "$(<"$there/dir/sub/link")" "round $i"
		chmod 600 "$here/dir/sub/link"
		truncate -s 5 "$here/dir/sub/link"
		equal "$(stat -c '%s %h %a' "$there/dir/file")" '5 2 600'

		mv "$here/dir" "$here/moved"
		absent "$there/dir/sub/link"
		equal "$(<"$there/moved/sub/link")" round
		rm -r "$here/moved"
		equal "$(ls -A "$there")" ''
		read -r here there <<<"$there $here"
	done
}

test_a_large_cached_file_follows_overwrites() {
	local offset
	up_two
	noise local 24M
	cp local "$A/file"
	for offset in 0 $((MIB - 5)) $((16 * MIB - 5)) $((24 * MIB - 5)); do
		cmp local "$B/file"
		noise patch 70000
		splice patch local "$offset"
		splice patch "$A/file" "$offset"
	done
	cmp local "$B/file"
}

race() {
	up_two
	tool-races "$1" "$A" "$B"
}

test_racing_mkdir_and_rename_have_one_winner() { race winners; }
test_a_held_descriptor_follows_every_kind_of_change() { race held; }

# With no stat before it.
move() { perl -e 'rename $ARGV[0], $ARGV[1] or die "$!\n"' "$@"; }

test_a_directory_that_another_mount_has_moved_can_be_moved_on_or_back() {
	local to
	need_root # to see which call a program is in
	up_two
	mkdir "$A"/{waiting,running,done}
	for to in 'done' waiting; do
		mkdir -p "$A/waiting/for-$to/inner"
		stat "$B/waiting/for-$to/inner" >/dev/null
	done
	sleep 2.5 # until the kernel's timeouts have ended, after which a move sends it no notice
	for to in 'done' waiting; do
		move "$A/waiting/for-$to" "$A/running/for-$to"
		move "$B/running/for-$to" "$B/$to/for-$to"
		equal "$(ls "$A/running")$(ls "$A/$to/for-$to")" inner
	done
	# One that is open here keeps its entry, which only a lookup outside a rename can move.
	exec 5<"$B/done/for-done"
	move "$A/done/for-done" "$A/running/held"
	stat "$B/running/held" >/dev/null
	move "$B/running/held" "$B/waiting/held"
	equal "$(readlink /proc/self/fd/5)" "$B/waiting/held"
	exec 5<&-
}

test_a_moved_directory_that_was_only_passed_through_by_a_rename_can_be_moved() {
	need_root
	up_two
	mkdir "$A"/{first,second,third,last} "$A/first/job"
	touch "$A/first/job/file"
	stat "$B/first/job" >/dev/null
	sleep 2.5 # as above
	move "$A/first/job" "$A/second/job"
	move "$B/second/job/file" "$B/second/job/renamed"
	sleep 2.5
	move "$A/second/job" "$A/third/job"
	move "$B/third/job" "$B/last/job"
	equal "$(cd "$A" && echo ./*/*/*)" ./last/job/renamed
}

test_mounts_below_a_directory_stay_when_another_mount_moves_it() {
	need_root
	up_two
	mkdir -p "$A"/{old/moved/below,new}
	mount -t tmpfs below "$B/old/moved/below"
	echo kept >"$B/old/moved/below/file"
	sleep 2.5 # as above
	move "$A/old/moved" "$A/new/moved"
	equal "$(cat "$B/new/moved/below/file")" kept
	umount "$B/new/moved/below"
}

# A client logs each time that the kernel's timeout had to end a wait. That may happen as contention begins.
hammer() {
	local dir
	up
	attach "$B"
	attach "$T/c"
	tool-races hammer "$B" "$T/c"
	for dir in b c; do between "$(grep -c 'stalled another client' "$T/$dir.log" || :)" 0 1; done
}

test_hammering_one_directory_neither_deadlocks_nor_keeps_stalling() { hammer; }
soak_hammering_one_directory_for_a_minute() { hammer; }

test_each_line_of_an_open_log_is_seen_at_once() {
	local i line
	up_two
	exec 5>>"$A/log" 6<"$B/log"
	for i in {1..100}; do
		echo "line $i" >&5
		read -r line <&6
		equal "$line" "line $i"
	done
	exec 5>&- 6<&-
}

test_appends_through_reopened_descriptors_are_all_kept_whole() {
	local dir i writers=()
	up_two
	for dir in "$A" "$B"; do
		for i in {1..200}; do echo "$dir $i" >>"$dir/log"; done &
		writers+=($!)
	done
	for i in "${writers[@]}"; do wait "$i"; done
	equal "$(wc -l <"$A/log")" 400
	for dir in "$A" "$B"; do equal "$(grep "^$dir " "$dir/log")" "$(seq -f "$dir %g" 200)"; done
}

test_large_disjoint_writes_from_both_mounts_survive() {
	up_two
	noise data 24000000
	head -c 12000001 data | splice /dev/stdin "$A/file" 0 &
	tail -c +12000002 data | splice /dev/stdin "$B/file" 12000001
	wait $!
	cmp data "$A/file"
	cmp data "$B/file"
}

targets_are_empty() { (($(disk_use "$FS"/ost*) < MIB)); }

test_a_mapped_file_outlives_its_directory_and_then_frees_its_space() {
	up_two
	mkdir "$A/dir"
	noise data 24M
	store data "$A/dir/file"
	tool-races mapped "$A" "$B" >got
	cmp data got
	await 20 targets_are_empty
}

test_a_frozen_client_holds_nobody_up_and_reads_nothing_stale() {
	local frozen
	up_two --lease-term 3s
	echo old >"$A/file"
	equal "$(<"$B/file")" old
	frozen=$(client_pid "$B")
	kill -STOP "$frozen"
	echo new | store /dev/stdin "$A/file"
	kill -CONT "$frozen"
	equal "$(<"$B/file")" new
}

soak_every_yardstick_workload_reads_what_it_wrote() {
	up_two
	yardstick "$A" "$B"
}

soak_sharing_holds_for_many_rounds() {
	local round name
	up_two
	for round in {1..10}; do
		for name in ping-pong append interleave exclusive replace counter; do
			mkdir "$A/$name.$round"
			tool-share "$name" "$A/$name.$round" "$B/$name.$round"
		done
	done
}

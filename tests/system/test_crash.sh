# shellcheck shell=bash
# kill -9, of everything or of one side.
# Variants: normal asan tsan

kill_everything() { kill_mount "$A" "$(server_pid)"; }
has_lines() { (($(wc -l <"$2") >= $1)); }

# write_files DIR: stores pieces of `data` until told to stop, and lists each one that fsync vouched for.
write_files() {
	local n sizes=(100 20000 300000 5000000) size
	for ((n = 0; n < 5000; n++)); do
		if [[ -e stop ]]; then return; fi
		size=${sizes[n % 4]}
		dd if=data of="$1/$n" bs=1M iflag=skip_bytes,count_bytes skip="$n" count="$size" conv=fsync \
			status=none || return
		echo "$n $size" >>synced
	done
}

# check_files DIR: a synced file is whole, and any other is a prefix of what was written.
check_files() {
	local n size file
	while read -r n size; do equal "$(stat -c %s "$1/$n")" "$size"; done <synced
	for file in "$1"/*; do cmp -n "$(stat -c %s "$file")" -i "0:${file##*/}" "$file" data; done
}

# crash_while_writing ROUNDS
crash_while_writing() {
	local round victims writer
	noise data 6M
	up
	for ((round = 0; round < $1; round++)); do
		: >synced
		mkdir "$A/$round"
		victims=("$(server_pid)" "$(supervisor_pid "$A")" "$(client_pid "$A")")
		write_files "$A/$round" 2>>writer.log || : &
		writer=$!
		await 60 has_lines $((8 + round % 7)) synced
		kill_hard "${victims[@]}"
		wait "$writer"
		up
		check_files "$A/$round"
		rm -r "${A:?}/$round"
	done
}

test_fsynced_data_survives_killing_everything() {
	up
	noise data 20M
	noise patch 5000
	store data "$A/file"
	splice patch "$A/file" 7000000
	splice patch data 7000000
	echo line >"$A/log"
	sync "$A/file" "$A/log"
	kill_everything
	up
	cmp data "$A/file"
	equal "$(<"$A/log")" line
}

test_fsync_covers_what_another_mount_has_buffered() {
	up_two
	noise data 200K
	exec 3>"$B/file"
	cat data >&3
	sync "$A/file"
	kill_mount "$B"
	exec 3>&-
	unmount "$B"
	cmp data "$A/file"
}

test_fsync_of_a_directory_covers_its_names_and_closed_files() {
	local dir
	up
	noise data 100K
	for dir in local "$A/dir"; do
		mkdir -p "$dir"
		split -b 1000 data "$dir/"
		cp data "$dir/new"
		mv "$dir/new" "$dir/aa"
		rm "$dir/ab"
	done
	sync "$A/dir"
	kill_everything
	up
	diff -r local "$A/dir"
}

test_a_crash_while_writing_leaves_an_earlier_state() { crash_while_writing 3; }
soak_many_crashes_while_writing() { crash_while_writing 100; }

# restart_under_writer ROUNDS
restart_under_writer() {
	local round writer client
	noise data 6M
	up_two
	client=$(client_pid "$A")
	: >synced
	write_files "$B" &
	writer=$!
	for ((round = 0; round < $1; round++)); do
		await 60 has_lines $(($(wc -l <synced) + 5)) synced
		kill_hard "$(server_pid)"
		up
	done
	touch stop
	wait "$writer"
	equal "$(client_pid "$A")" "$client"
	check_files "$A"
}

test_a_writer_sees_no_error_when_the_server_restarts() { restart_under_writer 3; }
soak_many_restarts_under_a_writer() { restart_under_writer 25; }

test_open_files_locks_and_unsynced_writes_outlive_the_server() {
	up_two
	noise data 3M
	cp data "$A/orphan"
	exec 5>"$A/open" 6<"$A/orphan"
	rm "$A/orphan"
	flock 5
	cat data >&5
	kill_hard "$(server_pid)"
	up 5>&- 6<&-

	equal "$(flock -n -E 9 "$B/open" true || echo $?)" 9
	cat data >&5
	cmp <(cat data data) "$B/open"
	cmp data - <&6
	exec 5>&- 6<&-
	flock -n "$B/open" true
}

test_a_killed_client_gives_up_its_locks_and_leases() {
	up_two
	mkdir "$B/dir"
	echo synced | store /dev/stdin "$B/dir/file"
	exec 5>>"$B/dir/file"
	flock 5
	kill_hard "$(supervisor_pid "$B" 5>&-)" "$(client_pid "$B" 5>&-)"
	exec 5>&-

	flock "$A/dir/file" true
	echo more >>"$A/dir/file"
	equal "$(xargs <"$A/dir/file")" 'synced more'
	unmount "$B"
}

test_down_saves_the_writes_of_a_mount_whose_server_died() {
	up
	noise data 3M
	cp data "$A/file"
	kill_hard "$(server_pid)"
	down
	up
	cmp data "$A/file"
}

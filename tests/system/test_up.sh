# shellcheck shell=bash
# sheen up, down, serve and status.

test_up_leaves_a_mount_and_the_documented_files() {
	local i
	up
	equal "$(findmnt -no FSTYPE,SOURCE "$A" | xargs)" 'fuse.sheen 127.0.0.1@tcp:/sheen'
	equal "$(ls -A "$A")" ''
	equal "$(stat -c %a "$FS/admin.key" "$FS/client.key" | xargs)" '600 600'
	for i in "${TARGETS[@]}"; do test -d "$FS/ost$i"; done
	absent "$FS/ost4"
	test "/proc/$(server_pid)/exe" -ef "$BIN/sheen"
}

test_down_flushes_stops_and_deletes_nothing() {
	local server client
	up
	server=$(server_pid) client=$(client_pid "$A")
	noise data 9000001
	mkdir "$A/dir"
	cp data "$A/dir/big"
	echo small >"$A/dir/small"
	down
	equal "$(mounts)" ''
	await 5 gone "$server"
	await 5 gone "$client"
	down

	sheen up --dir "$FS"
	cmp data "$A/dir/big"
	equal "$(<"$A/dir/small")" small
}

test_up_again_starts_nothing_new() {
	local before
	up --targets 2 --target-size 64M
	before="$(server_pid) $(client_pid "$A")"
	up --targets 2 --target-size 64M
	up
	equal "$(server_pid) $(client_pid "$A")" "$before"
	equal "$(mounts)" "$A"
}

test_up_remembers_the_creation_flags() {
	up --name scratch --targets 2 --target-size 64M
	down
	sheen up "$A" --dir "$FS"
	equal "$(status_of "$A" '[.name, .metadata.address, .targets[].capacity] | join(" ")')" \
		"scratch 127.0.0.1:$PORT $((64 * MIB)) $((64 * MIB))"
}

test_up_replaces_a_dead_mount() {
	local server
	up
	server=$(server_pid)
	echo kept | store /dev/stdin "$A/file"
	kill_mount "$A"
	up
	equal "$(<"$A/file")" kept
	equal "$(server_pid)" "$server"
	equal "$(mounts)" "$A"
}

test_down_stops_nothing_while_a_mount_is_busy() {
	up
	exec 5>"$A/open"
	fails_with "$A" down 5>&-
	echo still >&5
	exec 5>&-
	sync "$A/open"
	equal "$(status_of "$A" .healthy)" true
}

test_umount_ends_the_client_and_keeps_its_data() {
	up_two
	noise data 5M
	cp data "$B/file"
	detach "$B"
	cmp data "$A/file"
}

test_down_first_stores_what_other_mounts_have_buffered() {
	local processes
	up_two
	mapfile -t processes < <(mount_pids "$B")
	noise data 3M
	exec 3>"$B/file"
	cat data >&3
	down 3>&-
	kill_hard "${processes[@]}"
	exec 3>&-
	unmount "$B"
	up
	cmp data "$A/file"
}

test_serve_runs_in_the_foreground_until_told_to_stop() {
	local server
	need_fuse
	serve "$FS" --port "$PORT"
	server=$(server_pid)
	attach "$B"
	echo hello >"$B/file"
	detach "$B"
	kill -TERM "$server"
	wait "$server"
	absent "$FS/server.pid"

	up
	equal "$(<"$A/file")" hello
}

test_status_names_the_client_and_the_servers() {
	local pid
	up_two
	pid=$(client_pid "$B")
	test "$pid" != "$(client_pid "$A")"
	matches "$(readlink "/proc/$pid"/fd/* || :)" /dev/fuse
	equal "$(status_of "$B" '[.healthy, .mountpoint, (.targets | length)] | join(" ")')" "true $B 4"
	matches "$(sheen status "$B")" "127\.0\.0\.1:$PORT"

	kill_hard "$(server_pid)"
	equal "$(status_of "$B" '[.healthy, .metadata.reachable, .targets[0].reachable] | join(" ")')" \
		'false false false'
	up
}

test_an_ordinary_user_mounts_through_fusermount3() {
	local user=(env)
	mkdir home
	if ((EUID == 0)); then
		shadow /dev
		rm /dev/fuse
		mknod -m 666 /dev/fuse c 10 229
		chown 65534:65534 home
		user=(nobody env)
	fi
	need_fuse
	cp "$BIN/sheen" home # the build may be where that user cannot see it
	noise data 6M
	cd home || return

	# shellcheck disable=SC2016 # expanded by the user's shell
	"${user[@]}" -u XDG_STATE_HOME -u XDG_DATA_HOME HOME="$PWD" bash -eux -c '
		./sheen up a --dir fs --port "$0"
		mkdir b
		./sheen mount -o "port=$0,keyfile=fs/client.key" 127.0.0.1@tcp:/sheen b
		test -O a
		cp ../data a/file
		cmp ../data b/file
		./sheen lfs df a
		./sheen mount -o remount b
		kill -KILL "$(./sheen status --json b | jq .client.pid)"
		cmp ../data b/file
		./sheen status b
		fusermount3 -u b
		./sheen down --dir fs
		test ! -e a/file
		./sheen up a --dir fs
		cmp ../data a/file
		./sheen down --dir fs' "$PORT"
}

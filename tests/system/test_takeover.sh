# shellcheck shell=bash
# A mount goes on in a new client process, after an upgrade or a crash.
# Variants: normal asan tsan

program_of() { readlink "/proc/$1/exe"; }
runs() { [[ $(program_of "$1") == "$2" ]]; }
logged() { grep -q -- "$1" "$T/b.log"; }

# Before Linux 6.9, a crash fails every call that is under way, a wait for a lock among them.
need_resend() { printf '6.9\n%s\n' "$(uname -r)" | sort -CV || skip "needs Linux 6.9"; }

upgrading() { TAKEOVER="sheen mount -o remount '$A'" tool-takeover "$1" "$A" "$B"; }

# crashing CASE [PID]: finding the process takes time, in which the kernel's caches may expire.
crashing() {
	TAKEOVER="pid=${2:-\$(pgrep -n -P $(supervisor_pid "$A"))} && kill -KILL \$pid &&
		while grep -qs '^State:.[^Z]' /proc/\$pid/status; do sleep 0.01; done" tool-takeover "$1" "$A" "$B"
}

test_an_upgrade_keeps_descriptors_mappings_and_the_session() {
	local before
	up_two
	before=$(status_of "$A" '[.client.supervisor_pid, .client.session] | join(" ")')
	upgrading held
	equal "$(status_of "$A" '[.client.supervisor_pid, .client.session] | join(" ")')" "$before"
}

test_an_upgrade_keeps_locks_and_their_waiters() {
	up_two
	upgrading locks
}

test_a_crash_keeps_descriptors_and_mappings() {
	up_two
	crashing held
}

test_a_crash_keeps_locks_and_their_waiters() {
	need_resend
	up_two
	crashing locks
}

test_nothing_stale_is_served_after_an_upgrade() {
	up_two
	upgrading coherent
}

test_nothing_stale_is_served_after_a_crash() {
	up_two
	crashing coherent "$(client_pid "$A")"
}

test_upgrades_under_load_fail_no_call() {
	up_two
	upgrading load
	sheen fsck "$A"
}

test_crashes_under_load_lose_nothing_synced_and_repeat_nothing() {
	up_two
	crashing crashing-load
	sheen fsck "$A"
}

soak_many_upgrades_and_crashes_under_load() {
	up_two
	ROUNDS=40 upgrading load
	ROUNDS=8 crashing crashing-load
	sheen fsck "$A"
}

test_a_crash_reports_the_writes_that_it_lost() {
	local client
	up_two
	client=$(client_pid "$B")
	mkdir -p "$B/top/dir"
	echo kept >"$B/synced"
	(
		exec 5>>"$B/synced" 6>"$B/open" 7>"$B/top/dir/closed"
		echo first >&6
		echo first >&7
		sync "$B/synced" "$B/open" "$B/top/dir/closed"
		kill -STOP "$(server_pid)"
		echo lost >&6
		echo lost >&7
		exec 7>&-
		kill -KILL "$client"
		kill -CONT "$(server_pid)"

		echo more >&5
		fails_with 'Input/output error' bash -c 'echo again >&6'
	)
	equal "$(xargs <"$A/synced")" 'kept more'
	fails_with 'Input/output error' mv "$B/top" "$B/published"
	fails_with 'Input/output error' sync "$B/top/dir"
	echo again >"$B/open"
	equal "$(<"$A/open")" again
}

test_a_crash_that_loses_a_name_fails_a_rename_above_it() {
	local client
	up
	client=$(client_pid "$A")
	mkdir -p "$A/top/dir"
	sync "$A/top/dir"
	kill -STOP "$(server_pid)"
	mkdir "$A/top/dir/lost"
	kill_hard "$client"
	kill -CONT "$(server_pid)"
	fails_with 'Input/output error' mv "$A/top" "$A/published"
	mv "$A/top" "$A/published"
}

test_a_crash_during_a_background_rewrite_reports_no_loss() {
	local client
	up
	SHEEN_FAILPOINT=$T/order attach "$B"
	client=$(client_pid "$B")
	noise local 4M
	store local "$B/file"
	exec 5<>"$B/file"
	tool-scatter 1000 local "$B/file"
	sync "$B/file"
	echo before-client-store >order
	await 60 gone "$client"
	sync "$B/file"
	dd if=local bs=1 count=1 conv=fsync status=none >&5
	exec 5>&-
	cmp local "$B/file"
}

test_a_lock_whose_release_was_not_sent_ends_with_a_crash() {
	local client
	up
	attach "$B" timeout=1
	client=$(client_pid "$B")
	exec 5>"$B/file"
	flock 5
	sync "$B"
	kill_hard "$(server_pid)"
	exec 5>&-
	# By then the close has given up too.
	fails_with 'Input/output error' ln "$B/file" "$B/link"
	kill_hard "$client"
	up
	flock -w 10 "$A/file" true
}

test_the_root_keeps_its_mode_and_times_through_a_takeover() {
	local before
	up
	chmod 1777 "$A"
	sync "$A"
	before=$(stat -c '%a %Y' "$A")
	kill_hard "$(client_pid "$A")"
	equal "$(stat --cached=never -c '%a %Y' "$A")" "$before"
	chmod 711 "$A"
	sync "$A"
	kill_hard "$(server_pid)" "$(client_pid "$A")"
	equal "$(stat --cached=never -c %a "$A")" 711
	up
}

test_a_remount_needs_the_supervisors_directory_and_leaves_nothing_there() {
	need_root
	mount -t tmpfs -o mode=755 none /run
	up_two
	equal "$(stat -c %a /run/sheen)" 700
	fails_with 'has no supervisor' unshare -m sh -c "mount -t tmpfs none /run && sheen mount -o remount '$A'"
	unshare -n sheen mount -o remount "$A"
	kill_mount "$B"
	umount "$B"
	detach "$A"
	absent /run/sheen
}

test_a_new_log_in_the_mount_is_refused_without_asking_the_mount() {
	local client log
	up
	client=$(client_pid "$A")
	mkdir links
	ln -s "$A/log" links/into
	ln -s ../a/../log.txt links/through
	kill -STOP "$client"
	for log in "$A/dir/log" "$T"/links/{into,through}; do
		fails_with 'is in the mount' timeout 10 sheen mount -o "remount,log=$log" "$A"
	done
	kill -CONT "$client"
}

test_a_change_that_a_crash_cut_short_is_not_made_again() {
	need_resend
	up
	SHEEN_FAILPOINT=$T/order attach "$B"
	: >"$B/file"
	sync "$B"
	echo after-client-send-change >order
	fails_with 'Input/output error' ln "$B/file" "$B/link"
	between "$(stat -c %h "$A/file")" 1 2
}

test_locks_survive_a_crash_while_the_server_is_away() {
	local client
	up_two
	client=$(client_pid "$B")
	echo kept >"$A/file"
	exec 5<"$B/file"
	flock 5
	rm "$A/file"
	exec 6>"$B/locked"
	flock 6
	sync "$A" "$B"
	kill_hard "$(server_pid)" "$client"
	equal "$(status_of "$B" .healthy)" false
	up 5<&- 6>&-
	if flock -n "$A/locked" true; then fail "the lock was lost"; fi
	equal "$(cat <&5)" kept
	exec 5<&- 6>&-
	flock "$A/locked" true
}

test_a_signal_moves_both_processes_to_what_is_installed() {
	local supervisor
	need_root
	up
	mkdir bin bound
	cp "$BIN/sheen" bin
	PATH=$T/bin:$PATH attach "$B"
	supervisor=$(supervisor_pid "$B")
	mkdir "$B"/{dir,covered}
	mount --bind "$B/dir" bound
	mount -t tmpfs none "$B/covered"
	echo above >"$B/covered/file"
	exec 5>bound/file
	echo buffered >&5

	cp "$BIN/sheen" bin/new
	mv bin/new bin/sheen
	runs "$supervisor" "$T/bin/sheen (deleted)"
	kill -USR2 "$(client_pid "$B")"
	await 30 runs "$supervisor" "$T/bin/sheen"
	runs "$(client_pid "$B")" "$T/bin/sheen"
	echo more >&5
	exec 5>&-
	equal "$(cat "$A/dir/file" "$B/covered/file" | xargs)" 'buffered more above'
	umount bound "$B/covered"

	kill_hard "$(client_pid "$B")"
	equal "$(xargs <"$B/dir/file")" 'buffered more'
	kill -TERM "$supervisor"
	await 30 gone "$supervisor"
	equal "$(mounts)" "$A"
}

test_a_failed_upgrade_leaves_the_mount_as_it_was() {
	local client supervisor ledger
	up
	mkdir bin
	cp "$BIN/sheen" bin
	PATH=$T/bin:$PATH attach "$B"
	client=$(client_pid "$B") supervisor=$(supervisor_pid "$B")
	exec 5>"$B/file"
	echo one >&5

	rm bin/sheen
	cp "$(type -P false)" bin/sheen
	kill -USR2 "$supervisor"
	await 30 logged 'not upgraded: .*bin/sheen ended before it could serve the mount (exit status 1)'

	ledger=$(find "/proc/$supervisor/fd" -lname '/memfd:ledger*')
	dd if="$ledger" of=head bs=12 count=1 status=none
	mark "$ledger" 8 X
	fails_with "cannot read this mount's ledger" sheen mount -o remount "$B"
	splice head "$ledger" 0

	cp "$BIN/sheen" "$B/sheen"
	fails_with 'is in the mount that would depend on it' "$B/sheen" mount -o remount "$B"
	fails_with "'ro' cannot change in a remount" sheen mount -o remount,ro "$B"
	fails_with "unknown mount option 'bogus'" sheen mount -o remount,bogus "$B"
	fails_with 'is not a Sheen mount' sheen mount -o remount "$T"
	echo two >&5
	kill_hard "$(server_pid)"
	fails_with "not upgraded.*127.0.0.1" sheen mount -o remount "$B"
	up 5>&-

	exec 5>&-
	equal "$(client_pid "$B")" "$client"
	equal "$(xargs <"$A/file")" 'one two'
}

soak_an_upgrade_gives_up_on_a_silent_storage_server() {
	local client
	need_fuse
	serve "$FS" --port "$PORT" --targets 0
	serve "$T/store" --port $((PORT + 1)) --join "127.0.0.1:$PORT" --targets 1 --keyfile "$FS/admin.key"
	attach "$B"
	client=$(client_pid "$B")
	noise data 1M
	store data "$B/first"
	kill -STOP "$(server_pid "$T/store")"
	cp data "$B/file"
	fails_with 'did not take what the mount has buffered' sheen mount -o remount "$B"
	kill -CONT "$(server_pid "$T/store")"
	equal "$(client_pid "$B")" "$client"
	sheen mount -o remount "$B"
	cmp data "$B/file"
}

test_mount_8_remounts_and_changes_options() {
	local client
	shadow /sbin
	ln -sf "$BIN/mount.sheen" /sbin/mount.fuse.sheen
	up_two
	client=$(client_pid "$B")
	: >"$B/file"
	setfattr -n user.a -v 1 "$B/file"
	mount -o "remount,nouser_xattr,timeout=9,log=$T/new.log" "$B"
	await 30 gone "$client"
	equal "$(status_of "$B" .client.log)" "$T/new.log"
	grep -q 'took over' new.log
	fails_with 'not supported' setfattr -n user.a -v 2 "$B/file"
	fails_with "'noacl' cannot change" mount -o remount,noacl "$B"
}

test_a_mount_outlives_its_supervisor() {
	up
	kill_hard "$(supervisor_pid "$A")"
	await 30 grep -q 'the supervisor has ended' "$FS/mount.log"
	equal "$(supervisor_pid "$A")" null
	fails_with 'has no supervisor.*unmount and mount again' sheen mount -o remount "$A"
	echo kept >"$A/file"
	down
	up
	equal "$(<"$A/file")" kept
}

is_backing_off() {
	local client
	if client=$(pgrep -n -P "$1"); then kill -KILL "$client" || :; fi
	logged 'failures in a row, so calls wait 0.50 s'
}

test_crashes_in_a_row_slow_the_restarts_of_a_foreground_mount() {
	local supervisor
	up
	mkdir "$B"
	sheen mount -f -o "$(options_for "$B")" 127.0.0.1:/sheen "$B" &
	supervisor=$!
	await 30 logged mounted
	await 30 is_backing_off "$supervisor"
	echo back >"$B/file"
	unmount "$B"
	wait "$supervisor"
	equal "$(<"$A/file")" back
}

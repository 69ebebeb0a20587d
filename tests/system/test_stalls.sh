# shellcheck shell=bash
# A server that stops in the middle of a message holds up neither a killed caller nor a forced unmount.
# Variants: normal asan tsan

# Sockets then hold far less than one message.
small_buffers() {
	need_root
	echo 4096 16384 16384 | tee /proc/sys/net/ipv4/tcp_{r,w}mem >/dev/null
}

# unread PID FILTER: that process has bytes waiting on such a socket.
unread() { ss -Htnp state established "$2" | grep -E "^[1-9].*pid=$1," >/dev/null; }

is_stopped() { ! grep -L '^State:.T' "/proc/$1"/task/*/status | grep . >/dev/null; }
freeze() { kill -STOP "$1" && await 20 is_stopped "$1"; }

test_a_killed_reader_goes_while_a_reply_is_half_sent() {
	local storage client reader theirs=$((PORT + 1))
	small_buffers
	need_fuse
	serve "$FS" --targets 0 --port "$PORT"
	serve "$T/store" --targets 1 --port "$theirs" --join "127.0.0.1:$PORT" --keyfile "$FS/admin.key"
	attach "$A"
	noise data 3M
	store data "$A/file"
	detach "$A"
	attach "$B"
	storage=$(server_pid "$T/store") client=$(client_pid "$B")
	dd if="$B/file" of=/dev/null bs=4K count=1 iflag=direct status=none # leaves a connection
	freeze "$(server_pid)"                                              # so that the request is all that comes
	freeze "$storage"
	dd if="$B/file" of=/dev/null bs=256K skip=6 count=1 iflag=direct status=none &
	reader=$!
	await 20 unread "$storage" "sport = $theirs"
	freeze "$client"
	kill -CONT "$storage"
	await 20 unread "$client" "dport = $theirs"
	freeze "$storage"
	kill -CONT "$client" "$(server_pid)"
	kill "$reader"
	await 4 gone "$reader"
	kill -CONT "$storage"
	cmp data "$B/file"
}

is_sending() { ss -Htn state established "dport = $PORT" | awk '$2 > 0 { found = 1 } END { exit !found }'; }

test_a_killed_caller_goes_while_its_request_is_half_sent() {
	local caller
	small_buffers
	up
	setfattr -n user.small "$A"
	getfattr -d "$A"
	freeze "$(server_pid)"
	setfattr -n user.large -v "$(printf %065000d 0)" "$A" &
	caller=$!
	await 20 is_sending
	kill "$caller"
	await 4 gone "$caller"
	kill -CONT "$(server_pid)"
	mkdir "$A/dir"
	sheen fsck "$A"
}

has_buffered() { (($(status_of "$A" .client.dirty_bytes) > 0)); }

test_a_killed_writer_goes_while_its_direct_write_is_being_synced() {
	local writer
	up
	noise data 8K
	store data "$A/file"
	freeze "$(server_pid)"
	# To seek, dd opens it for reading too, and the kernel then passes on no signal.
	dd if=data of="$A/file" bs=4K count=1 seek=1 oflag=direct,sync conv=notrunc status=none &
	writer=$!
	await 20 has_buffered
	kill "$writer"
	await 4 gone "$writer"
	kill -CONT "$(server_pid)"
}

test_one_forced_unmount_is_enough() {
	local client caller
	up_two
	shadow /sbin
	ln -sf "$REPO/scripts/umount.fuse.sheen" /sbin/
	mkdir "$A/dir"
	touch "$A/file"
	exec 5<"$B/file"
	fails_with busy umount "$B"
	client=$(client_pid "$B" 5<&-)
	freeze "$(server_pid)"
	ls "$B/dir" &
	caller=$!
	await 20 unread "$(server_pid)" "sport = $PORT"
	timeout 5 umount -f "$B"
	equal "$(mounts)" "$A"
	await 4 gone "$caller"
	kill -CONT "$(server_pid)"
	await 20 gone "$client"
	exec 5<&-
}

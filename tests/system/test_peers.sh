# shellcheck shell=bash
# A peer that has the key, but sends nonsense, stops halfway or never reads, holds up nobody else.
# Variants: normal asan tsan

has_spoken() {
	! gone "$1" || fail "the peer has ended"
	[[ -s said ]]
}

# despite CASE: mounts work while a peer does that. Waiting out the peer would take a minute.
despite() {
	local peer
	up --targets 1
	noise data 12M
	tool-rude "$1" "$FS/client.key" "$PORT" >said &
	peer=$!
	await 60 has_spoken "$peer"
	attach "$B"
	timeout 25 dd if=data of="$A/file" bs=1M conv=fsync status=none
	timeout 25 cmp data "$B/file"
	kill "$peer"
	wait "$peer" || equal $? 143
}

test_malformed_and_oversized_requests_cost_only_their_connections() { despite malformed; }
test_a_peer_that_never_reads_holds_up_nobody() { despite never-read; }

test_writes_that_stop_halfway_hold_up_nobody() {
	despite stall
	grep -q 'dropped 127.0.0.1, which stalled' "$FS/server.log"
}

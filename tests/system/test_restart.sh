# shellcheck shell=bash
# What a restart of the server, or the loss of a client, must not disturb.

# Each step fails if it was made twice, or not at all.
take_steps() {
	local n=0 name=${1##*/}
	until [[ -e stop ]]; do
		mkdir "$1/$name.new"
		mv "$1/$name.new" "$1/$name.$n"
		ln "$1/log" "$1/$name.link"
		echo "$name $n" >>"$1/$name.link"
		rm "$1/$name.link"
		rmdir "$1/$name.$n"
		echo "$name $((n++))" >>"$name.done"
	done
}

has_steps() { (($(wc -l <"$1.done") >= $2)); }

# A server that waited out the term would outlast the test.
test_a_restart_applies_each_change_once_and_waits_out_no_term() {
	local name steppers=()
	up_two --lease-term 3600s
	touch "$A/log" a.done b.done
	for name in "$A" "$B"; do
		take_steps "$name" &
		steppers+=($!)
	done
	for _ in 1 2 3 4; do
		for name in a b; do await 30 has_steps "$name" $(($(wc -l <"$name.done") + 2)); done
		kill_hard "$(server_pid)"
		up
	done
	touch stop
	for name in "${steppers[@]}"; do wait "$name"; done
	for name in a b; do grep "^$name " "$B/log" | cmp - "$name.done"; done
	equal "$(ls "$A") $(stat -c %h "$A/log")" 'log 1'
}

test_a_posix_lock_outlives_the_server_and_ends_with_its_client() {
	local holder client
	up_two --lease-term 2s
	client=$(client_pid "$B")
	tool-locking hold "$B" "$B" >locker &
	holder=$!
	await 20 test -s locker
	kill_hard "$(server_pid)"
	up
	equal "$(timeout 1 tool-locking free "$A" "$A" || echo $?)" 124
	kill -STOP "$client"
	timeout 30 tool-locking free "$A" "$A"
	kill -CONT "$client"
	kill "$holder"
}

test_synchronous_writes_outlive_a_client_that_stops_at_once() {
	up_two --lease-term 2s
	tool-transfer synchronous "$A" "$B" 3< <(client_pid "$B")
}

# shellcheck shell=bash disable=SC2034,SC2154 # the variables are shared with bench/run
# The rows of Sheen on PostgreSQL, which runs with its defaults on the same disk and processors. As alone.sh.

ALONE_ROWS+=(postgres failover)
SMALL_ROWS=(small_create small_stat small_read small_unlink)

# Replaces the subject with one whose metadata is in PostgreSQL.
restart_on_postgres() {
	stop_subject
	chmod o+x "$work"
	tests/postgres start "$work/postgres" >&2 && url=$(tests/postgres url "$work/postgres") || return
	SHEEN_ENGINE=$url start_subject sheen >/dev/null
}

# with_postgres COMMAND...: PostgreSQL goes last, whatever happens.
with_postgres() {
	local url status=0
	restart_on_postgres && "$@" || status=$?
	((status)) || stop_subject # otherwise its logs are wanted
	stop_postgres
	return $status
}

stop_postgres() {
	if [[ -f $work/postgres/data/postmaster.pid ]]; then tests/postgres stop "$work/postgres" immediate || :; fi
	rm -rf --one-file-system "$work/postgres"
}

small_files() { yardstick "${SMALL_ROWS[@]}" | sed "s/^/$1_/"; }

small_files_on_postgres() {
	BENCH_SERVERS+=" $(pgrep -P "$(head -n 1 "$work/postgres/data/postmaster.pid")" | xargs)"
	small_files pg
}

alone_postgres() { small_files lmdb && with_postgres small_files_on_postgres; }

# Creates files until told to stop, and prints how many, and the longest that ten and a sync took.
# The sync makes sure of a wait for the server, since a mount alone in a directory buffers its creates.
create_until() {
	local n=0 longest=0 before=${EPOCHREALTIME/[.,]/} now
	set -o noclobber
	until [[ -e $1 ]]; do
		echo "$n" >"$2/$n" || return
		((++n % 10)) && continue
		sync "$2" || return
		now=${EPOCHREALTIME/[.,]/}
		longest=$((now - before > longest ? now - before : longest)) before=$now
	done
	sync "$2" && echo "$n $((longest / 1000))"
}

# stall ROW SIGNAL PID: the active server gets the signal while files are being made.
stall() {
	local made longest creator state=$work/state
	mkdir "$a/$1" || return
	create_until "$state/$1.stop" "$a/$1" >"$state/$1.made" &
	creator=$!
	sleep 3
	kill "-$2" "$3"
	timeout 120 dd if=/dev/null of="$b/$1.resumed" conv=fsync status=none || kill -KILL "$3" "$creator"
	sleep 2
	touch "$state/$1.stop"
	wait "$creator" && read -r made longest <"$state/$1.made" || return
	find "$b/$1" -type f -exec cat {} + | sort -n | cmp - <(seq 0 $((made - 1))) >&2 && echo "$1 $longest ms"
}

# start_metadata NAME PORT: sets `server` to a new standby.
start_metadata() {
	local state=$work/state tries
	nsenter --net="$state/netns" "$SHEEN" serve --dir "$state/$1" --targets 0 --listen 127.0.0.1 --port "$2" --engine "$url" \
		--keyfile "$state/fs/admin.key" >>"$state/log/$1.out" 2>&1 &
	server=$!
	disown
	for ((tries = 0; tries < 100; tries++)); do
		if [[ -s $state/$1/server.pid ]]; then return; fi
		sleep 0.1
	done
	return 1
}

# The first server has the targets, so it hands the metadata over, and stays as a standby.
hand_over() {
	start_metadata "$1" "$2" && sleep 2 && "$SHEEN" status --json "$a" | jq -e '.engine.servers[1]' >/dev/null || return
	kill -STOP "$first"
	timeout 60 dd if=/dev/null of="$a/$1.active" conv=fsync status=none
	kill -CONT "$first"
	sleep 2
}

failovers() {
	local first server
	first=$(<"$work/state/fs/server.pid")
	hand_over second 9989 && stall failover_killed KILL "$server" &&
		hand_over third 9990 && stall failover_frozen STOP "$server" && kill -KILL "$server"
}

alone_failover() { with_postgres failovers; }

# shellcheck shell=bash disable=SC2034,SC2154 # the variables are shared with bench/run
# A cluster in $work/state, for the rows that need more than `sheen up`. Hosts are network namespaces.
# The host "node" has the switch, the metadata server and the clients.

declare -A daemons=()

on() { nsenter --net="$work/state/hosts/$1" "${@:2}"; }
scaled() { echo $(($1 * SCALE / 100)); }
milliseconds_since() { echo $((($(microseconds) - $1) / 1000)); }
memory_of() { awk -v field="$2:" '$1 == field { print $2 }' "/proc/${daemons[$1]}/status"; } # in KiB

# within SECONDS COMMAND...: repeats it until it succeeds.
within() {
	local end=$((SECONDS + $1))
	until "${@:2}"; do
		((SECONDS <= end)) || { echo "bench: gave up waiting for: ${*:2}" >&2 && return 1; }
		sleep 0.01
	done
}

new_host() { touch "$work/state/hosts/$1" && unshare --net="$work/state/hosts/$1" ip link set lo up; }

begin_cluster() {
	state=$work/state a=$work/state/a b=$work/state/b BENCH_CLIENTS='' BENCH_SERVERS=''
	mkdir -p "$state"/{hosts,log} && new_host node && on node ip -batch - <<-END
		link add switch mtu 9000 type bridge
		address add 10.77.0.1/24 dev switch
		link set switch up
	END
}

# add_host N [MEGABITS]: the host storeN, at 10.77.0.(N + 1), whose link carries that much each way.
add_host() {
	local host=store$1 shape=(root tbf rate "${2:-}mbit" burst 256k limit 8m)
	new_host "$host" && on node ip -batch - <<-END && on "$host" ip -batch - <<-END || return
		link add $host mtu 9000 type veth peer name eth0 mtu 9000 netns $state/hosts/$host
		link set $host master switch up
	END
		address add 10.77.0.$(($1 + 1))/24 dev eth0
		link set eth0 up
	END
	(($# == 1)) || { on node tc qdisc add dev "$host" "${shape[@]}" && on "$host" tc qdisc add dev eth0 "${shape[@]}"; }
}

is_serving() { [[ -s $state/$1/server.pid && $(<"$state/$1/server.pid") == "${daemons[$1]}" ]]; }
has_ended() { [[ ! -e /proc/$1 ]]; }

# serve NAME HOST [FLAG...]: returns once it serves.
serve() {
	nsenter --net="$state/hosts/$2" "$SHEEN" serve --dir "$state/$1" "${@:3}" >>"$state/log/$1.log" 2>&1 &
	daemons[$1]=$!
	disown
	within 60 is_serving "$1"
}

# halt NAME SIGNAL
halt() {
	local pid=${daemons[$1]}
	unset "daemons[$1]"
	kill "-$2" "$pid" && within 60 has_ended "$pid"
}

# serve_metadata [FLAG...], and then serve_storage N for each host.
serve_metadata() { serve meta node --targets 0 --listen 0.0.0.0 "$@"; }

serve_storage() {
	serve "store$1" "store$1" --targets 1 --listen "10.77.0.$(($1 + 1))" --join 10.77.0.1 --keyfile "$state/meta/admin.key"
}

# start_postgres NAME: sets `url`.
start_postgres() { chmod o+x "$work" && tests/postgres start "$state/$1" >&2 && url=$(tests/postgres url "$state/$1"); }

# attach DIR [SERVER]
attach() {
	mkdir -p "$1" &&
		on node "$SHEEN" mount -o "keyfile=$state/${2:-meta}/client.key,log=$state/log/${1##*/}.log" 10.77.0.1@tcp:/sheen "$1" >&2
}

detach() {
	local pid
	pid=$("$SHEEN" status --json "$1" | jq -e .client.supervisor_pid) && umount "$1" && within 60 has_ended "$pid"
}

# fleet SERVER DATASET FILES FILE_SIZE JOB COUNT [TURN]
fleet() { on node timeout --foreground -k 5 7200 "$build/fleet" "$state/$1/client.key" "${@:2}"; }

stop_cluster() {
	local path name
	[[ -d $work/state/hosts ]] || return 0
	for path in "$work"/state/{a,b}; do
		if findmnt --mountpoint "$path" >/dev/null; then detach "$path" || umount -clf "$path" || :; fi
	done
	for name in "${!daemons[@]}"; do halt "$name" KILL || :; done
	for path in "$work"/state/*/data/postmaster.pid; do
		if [[ -f $path ]]; then tests/postgres stop "${path%/data/*}" immediate || :; fi
	done
	for path in "$work"/state/hosts/*; do umount "$path" || :; done
}

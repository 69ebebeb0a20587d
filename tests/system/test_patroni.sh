# shellcheck shell=bash
# Variants: normal
# Losing PostgreSQL's primary, on hosts that are network namespaces. The test's own runs etcd, storage and mounts.

NET=10.78.0
declare -A PATRONI ADDRESS=([db1]=$NET.1 [db2]=$NET.2 [meta1]=$NET.3 [meta2]=$NET.4)

on() { nsenter --net="$T/hosts/$1" "${@:2}"; }

make_hosts() {
	local name
	mkdir hosts
	ip link add switch type bridge
	ip address add $NET.100/24 dev switch
	ip link set switch up
	for name in "${!ADDRESS[@]}"; do
		touch "hosts/$name"
		unshare --net="hosts/$name" ip link set lo up
		on "$name" ip link add eth0 type veth peer name "$name" netns $$
		ip link set "$name" master switch up
		on "$name" ip address add "${ADDRESS[$name]}/24" dev eth0
		on "$name" ip link set eth0 up
	done
}

# Packets vanish, so nobody is told that the host has gone.
cut_off() {
	on "$1" nft -f - <<-END
		table inet cut {
			chain in { type filter hook input priority 0; iif eth0 drop; }
			chain out { type filter hook output priority 0; oif eth0 drop; }
		}
	END
}

reconnect() { on "$1" nft delete table inet cut; }

start_patroni() {
	local dir=$T/$1 address=${ADDRESS[$1]}
	install -d -o postgres "$dir"
	cat >"$dir/patroni.yml" <<-END
		scope: sheen
		name: $1
		watchdog: {mode: "off"}
		etcd3: {host: "$NET.100:2379"}
		restapi: {listen: "$address:8008", connect_address: "$address:8008"}
		bootstrap:
		  dcs: {ttl: 8, loop_wait: 1, retry_timeout: 3, synchronous_mode: true, postgresql: {use_pg_rewind: true}}
		  initdb: [data-checksums, no-sync]
		  pg_hba: ["local all all trust", "host all all $NET.0/24 trust", "host replication all $NET.0/24 trust"]
		postgresql:
		  listen: "$address:5432"
		  connect_address: "$address:5432"
		  data_dir: $dir/data
		  pgpass: $dir/pgpass
		  parameters: {unix_socket_directories: $dir, wal_sender_timeout: 5s, wal_receiver_timeout: 5s, dynamic_shared_memory_type: mmap}
		  authentication: {superuser: {username: sheen}, replication: {username: copier}}
	END
	nsenter --net="$T/hosts/$1" "$REPO/tests/postgres" as env HOME="$dir" patroni "$dir/patroni.yml" >>"$dir.log" 2>&1 &
	PATRONI[$1]=$!
}

# has_role HOST primary|sync
has_role() { curl --silent --fail --max-time 2 --noproxy '*' --output /dev/null "http://${ADDRESS[$1]}:8008/$2"; }

power_off() {
	local postmaster children
	cut_off "$1"
	postmaster=$(head -n 1 "$T/$1/data/postmaster.pid")
	kill -STOP "$postmaster"
	mapfile -t children < <(pgrep -P "$postmaster")
	kill_hard "${PATRONI[$1]}" "$postmaster" "${children[@]}"
}

has_warnings() { [[ $(status_of "$A" '"\(.client.connected) \(.warnings | length)"') == "true $1" ]]; }

# survives_losing PRIMARY STANDBY COMMAND
survives_losing() {
	local began=$SECONDS
	"$3" "$1"
	await_creates 120
	echo "$3: creates went on within $((SECONDS - began)) s"
	has_role "$2" primary
	await 30 has_warnings 1
	matches "$(sheen status "$A")" 'WARNING +PostgreSQL has no synchronous standby'
	reconnect "$1"
	if gone "${PATRONI[$1]}"; then start_patroni "$1"; fi
	await 180 has_role "$1" sync
	await 30 has_warnings 0
	await_creates
}

soak_losing_the_primary_is_a_pause_and_loses_nothing() {
	local etcd name url=postgresql://sheen@$NET.1,$NET.2/postgres
	need_root
	need_fuse
	for name in patroni etcd nft curl; do command -v $name >/dev/null || skip "needs $name: scripts/deps patroni"; done
	make_hosts
	etcd --data-dir "$T/etcd" --listen-client-urls "http://$NET.100:2379" --advertise-client-urls "http://$NET.100:2379" \
		--listen-peer-urls http://127.0.0.1:2380 >etcd.out 2>&1 &
	etcd=$!
	start_patroni db1
	await 120 has_role db1 primary
	start_patroni db2
	await 120 has_role db2 sync

	HOST=meta1 serve "$FS" --engine "$url" --targets 0 --listen $NET.3
	HOST=meta2 serve "$T/second" --engine "$url" --targets 0 --listen $NET.4 --keyfile "$FS/admin.key"
	serve "$T/store" --join $NET.3,$NET.4 --listen $NET.100 --keyfile "$FS/admin.key"
	mkdir "$A" "$B"
	for name in "$A" "$B"; do sheen mount -o "keyfile=$FS/admin.key,log=$name.log" $NET.3@tcp:$NET.4@tcp:/sheen "$name"; done
	await 30 has_warnings 0

	start_creating "$A" "$B"
	survives_losing db1 db2 power_off
	survives_losing db2 db1 cut_off
	stop_creating
	sheen fsck "$A"
	equal "$(grep -l evict ./*.log || :)" ''

	for name in "$A" "$B"; do detach "$name"; done
	for name in "$FS" "$T/second"; do sheen down --dir "$name"; done
	for name in "${PATRONI[db2]}" "${PATRONI[db1]}" $etcd; do
		kill "$name"
		await 60 gone "$name"
	done
}

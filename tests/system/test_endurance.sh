# shellcheck shell=bash
# Four mounts work while a killer strikes at random. tools/endure.c checks the bytes and the errors.
# Variants: normal
#
# SHEEN_SOAK_SECONDS (1200) sets the length. SHEEN_SEED repeats the choices, though not their timing.
# A leak shows only in a long life, so mount 0 is never hit, and servers only in the first half.

# shellcheck source=tests/system/mirrors.sh
. "${BASH_SOURCE[0]%/*}/mirrors.sh"

TERM_SECONDS=5
REPAIR_SECONDS=3
HEAP_SLACK_KIB=8192
ROW_CACHE_KIB=$((240 << 10))

workers_live() {
	local pid
	for pid in "${workers[@]}"; do ! gone "$pid" || fail "a worker has ended; the seed is $seed"; done
}

pass_time() {
	local i
	for ((i = 0; i < $1; i++)); do sleep 1 && workers_live; done
}

# Descriptors of segments are a cache with a limit of its own.
heap_and_descriptors() {
	local count
	count=$(find "/proc/$1/fd" -mindepth 1 \( ! -lname "$T/*/ost*" -o -lname '*(deleted)' \) | wc -l)
	echo "$(awk '/^RssAnon/ { print $2 }' "/proc/$1/status") $count"
}

# Under load, buffers come and go by tens of megabytes. Idle ones are given back within this rest.
measure_at_rest() {
	local dir
	: >rest
	pass_time 18
	heap_and_descriptors "$spared" >>client.use
	for dir in "${servers[@]}"; do heap_and_descriptors "$(server_pid "$dir")" >>"$dir.use"; done
	rm rest
}

# stayed_flat NAME [KIB]: compares its first measurement with its last. It may also have filled a cache of that size.
stayed_flat() {
	local first last
	echo "$1 at rest, KiB and descriptors: $(paste -sd, "$1.use")"
	read -ra first <"$1.use"
	read -ra last < <(tail -n 1 "$1.use")
	between "${last[0]}" 1 $((first[0] + HEAP_SLACK_KIB + ${2:-0}))
	between "${last[1]}" 1 $((first[1] + 32))
}

has_recovered() { workers_live && [[ ! -e hit.$1 ]]; }

# ---- blows: each takes a mount's number ----

choose_server() {
	server=${servers[RANDOM % ${#servers[@]}]}
	echo "    of $server" >>killer.log
}

kill_server() { kill_hard "$(server_pid "$server")" 2>/dev/null; } # the shell would report it

revive_server() {
	serve "$T/$server"
	: >"$server.use"
}

restart_server() {
	choose_server
	kill_server
	sleep "0.$((RANDOM % 10))"
	revive_server
}

stop_server() {
	choose_server
	sheen down --dir "$server" >/dev/null
	revive_server
}

# For long enough that a standby takes over, and often that a repair begins.
outage() { pass_time $((REPAIR_SECONDS + RANDOM % 6)); }

lose_server() {
	choose_server
	kill_server
	outage
	revive_server
}

freeze_server() {
	choose_server
	kill -STOP "$(server_pid "$server")"
	outage
	kill -CONT "$(server_pid "$server")"
}

crash_database() {
	postgres stop "$PG" immediate
	pass_time $((RANDOM % 3))
	postgres start "$PG"
}

upgrade_client() { sheen mount -o remount "$T/m$1"; }

crash_client() {
	: >"hit.$1"
	kill_hard "$(client_pid "$T/m$1")"
	stat -f "$T/m$1" >/dev/null
}

kill_machine() {
	local pids
	mapfile -t pids < <(status_of "$T/m$1" '.client | .supervisor_pid, .pid')
	touch "hit.$1" "dead.$1"
	kill -STOP "${pids[@]}"
	kill_hard "${pids[@]}"
	if ((EUID == 0)); then umount -l "$T/m$1"; else fusermount3 -uz "$T/m$1"; fi
	attach "$T/m$1"
}

freeze_client() {
	local pid
	pid=$(client_pid "$T/m$1")
	: >"hit.$1"
	kill -STOP "$pid"
	if ((!server_spared && RANDOM % 3 == 0)); then restart_server; fi
	pass_time $((TERM_SECONDS + 1 + RANDOM % 3))
	kill -CONT "$pid"
}

strike() {
	local blows=(crash_client upgrade_client kill_machine freeze_client) blow victim=$((1 + RANDOM % 3))
	if ((!server_spared)); then blows+=("${server_blows[@]}"); fi
	blow=${blows[RANDOM % ${#blows[@]}]}
	echo "$(date -u +%T) $blow $victim" >>killer.log
	"$blow" "$victim"
	if [[ -e hit.$victim ]]; then
		: >"over.$victim"
		await 120 has_recovered "$victim"
	fi
}

# strike_for SECONDS
strike_for() {
	local end=$((SECONDS + $1))
	while ((SECONDS < end)); do
		pass_time $((1 + RANDOM % 4))
		strike
	done
}

# A target keeps its folders, of which a long run makes most of the 256.
space_is_back() {
	local most
	most=$(find "$T" -maxdepth 3 -name 'm[0-9]' -prune -o -path "$T/*/ost*" -type d -printf '%b\n' |
		awk -v most="$MIB" '{ most += 512 * $1 } END { print most }')
	(($(disk_use "$T"/{fs,s[12]}/ost*) < most && $(df_of "$T/m0" used) < most))
}

# Needs servers, which are running, and server_blows.
endure() {
	local seed=${SHEEN_SEED:-$SRANDOM} length=${SHEEN_SOAK_SECONDS:-1200} server_spared=0 spared workers=() n server
	echo "seed $seed"
	RANDOM=$seed
	attach "$T/m0" "keyfile=$FS/admin.key"
	for n in 1 2 3; do attach "$T/m$n"; done
	spared=$(client_pid "$T/m0")
	mkdir m0/work
	lfs setdirstripe -D -i -1 m0/work
	mkdir m0/work/{small,large}
	lfs setstripe -c -1 -S 1M m0/work/large
	store /dev/null m0/work/counter
	tool-endure begin
	for n in 0 1 2 3; do
		tool-endure work "m$n/work" "$n" "$seed" &
		workers+=($!)
	done

	strike_for $((length / 4))
	measure_at_rest
	strike_for $((length / 4))
	server_spared=1
	strike_for $((length / 6))
	measure_at_rest
	strike_for $((length / 3))
	measure_at_rest
	: >stop
	for n in "${workers[@]}"; do wait "$n"; done
	awk '/^[0-9]/ { print $2 }' killer.log | sort | uniq -c

	for n in 0 1 2 3; do tool-endure check "m$n/work"; done | sed -n 1p
	sheen fsck m0
	stayed_flat client

	# What is left must not depend on any process's memory.
	for n in 0 1 2 3; do detach "$T/m$n"; done
	for server in "${servers[@]}"; do kill_server; done
	for server in "${servers[@]}"; do serve "$T/$server"; done
	attach "$T/m0" "keyfile=$FS/admin.key"
	tool-endure check m0/work
}

empty_out() {
	rm -r m0/work
	(await 180 space_is_back) ||
		fail "df has $(df_of "$T/m0" used) bytes; $(sheen fsck m0); $(du -aB1 "$T"/{fs,s[12]}/ost* 2>/dev/null | sort -rn | head -n 30)"
	sheen fsck m0
}

soak_four_mounts_lose_nothing_to_a_random_killer() {
	local servers=(fs) server_blows=(restart_server restart_server)
	need_fuse
	serve "$FS" --port "$PORT" --lease-term "${TERM_SECONDS}s"
	endure
	stayed_flat fs
	empty_out
}

soak_a_cluster_loses_nothing_to_a_killer_of_any_server() {
	local servers=(fs s1 s2) server
	local server_blows=(restart_server stop_server lose_server lose_server freeze_server freeze_server crash_database)
	MDTS=${MDTS:-3} redundant_cluster --lease-term "${TERM_SECONDS}s" --repair-after "${REPAIR_SECONDS}s"
	endure
	stayed_flat fs $ROW_CACHE_KIB
	stayed_flat s1 $ROW_CACHE_KIB
	stayed_flat s2

	# Every byte has its two copies by now, so any server may go.
	await 180 is_health healthy m0
	equal "$(sheen scrub --wait --json m0 | jq .copies_made)" 0
	for server in "${servers[@]}"; do
		detach "$T/m0"
		attach "$T/m0" "keyfile=$FS/admin.key"
		kill_server
		tool-endure check m0/work
		serve "$T/$server"
	done
	empty_out
}

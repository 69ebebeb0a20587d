# shellcheck shell=bash
# Four mounts work while a killer strikes at random. tools/endure.c checks the bytes and the errors.
# Variants: normal
#
# SHEEN_SOAK_SECONDS (1200) sets the length. SHEEN_SEED repeats the choices, though not their timing.
# A leak shows only in a long life, so mount 0 is never hit, and the server only in the first half.

TERM_SECONDS=5
HEAP_SLACK_KIB=8192

start_server() { serve "$FS" --port "$PORT" --lease-term "${TERM_SECONDS}s"; }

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
	count=$(find "/proc/$1/fd" -mindepth 1 \( ! -lname "$FS/ost*" -o -lname '*(deleted)' \) | wc -l)
	echo "$(awk '/^RssAnon/ { print $2 }' "/proc/$1/status") $count"
}

# Under load, buffers come and go by tens of megabytes. Idle ones are given back within this rest.
measure_at_rest() {
	: >rest
	pass_time 18
	heap_and_descriptors "$spared" >>client.use
	heap_and_descriptors "$(server_pid)" >>server.use
	rm rest
}

# stayed_flat NAME: compares its first measurement with its last.
stayed_flat() {
	local first last
	echo "$1 at rest, KiB and descriptors: $(paste -sd, "$1.use")"
	read -ra first <"$1.use"
	read -ra last < <(tail -n 1 "$1.use")
	between "${last[0]}" 1 $((first[0] + HEAP_SLACK_KIB))
	between "${last[1]}" 1 $((first[1] + 32))
}

has_recovered() { workers_live && [[ ! -e hit.$1 ]]; }

# ---- blows: each takes a mount's number ----

restart_server() {
	kill_hard "$(server_pid)" 2>/dev/null # the shell would report it
	sleep "0.$((RANDOM % 10))"
	start_server
	: >server.use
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
	if ((!server_spared)); then blows+=(restart_server restart_server); fi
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

space_is_back() { (($(disk_use "$FS"/ost*) < MIB && $(df_of "$T/m0" used) < MIB)); }

soak_four_mounts_lose_nothing_to_a_random_killer() {
	local seed=${SHEEN_SEED:-$SRANDOM} length=${SHEEN_SOAK_SECONDS:-1200} server_spared=0 spared workers=() n
	echo "seed $seed"
	RANDOM=$seed
	need_fuse
	start_server
	attach "$T/m0" "keyfile=$FS/admin.key"
	for n in 1 2 3; do attach "$T/m$n"; done
	spared=$(client_pid "$T/m0")
	mkdir -p m0/work/{small,large}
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
	awk '{ print $2 }' killer.log | sort | uniq -c

	for n in 0 1 2 3; do tool-endure check "m$n/work"; done | sed -n 1p
	sheen fsck m0
	stayed_flat client
	stayed_flat server

	# What is left must not depend on any process's memory.
	for n in 0 1 2 3; do detach "$T/m$n"; done
	restart_server
	attach "$T/m0" "keyfile=$FS/admin.key"
	tool-endure check m0/work
	rm -r m0/work
	await 180 space_is_back
	sheen fsck m0
}

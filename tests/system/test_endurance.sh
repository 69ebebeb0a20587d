# shellcheck shell=bash
# Four mounts work while a killer strikes at random. tools/endure.c checks the bytes and the errors.
# Variants: normal
#
# SHEEN_SOAK_SECONDS (1200) sets the length. SHEEN_SEED repeats the choices, though not their timing.
# A leak shows only in a long life, so mount 0 is never hit, and the server only in the first half.

TERM_SECONDS=5
HEAP_SLACK_KIB=8192

start_server() { serve "$FS" --port "$PORT" --lease-term "${TERM_SECONDS}s"; }

# The least that a process uses over a while leaves out buffers that come and go.
sample() {
	echo "$(awk '/^RssAnon/ { print $2 }' "/proc/$2/status") $(find "/proc/$2/fd" -mindepth 1 2>/dev/null | wc -l)" >>"$1.samples"
}

# least NAME COLUMN QUARTER
least() {
	awk -v column="$2" -v quarter="$3" -v count="$(wc -l <"$1.samples")" \
		'int((NR - 1) * 4 / count) + 1 == quarter { print $column }' "$1.samples" | sort -n | sed -n 1p
}

stayed_flat() {
	local quarter
	for quarter in 1 2 3 4; do
		echo "$1, quarter $quarter: at least $(least "$1" 1 "$quarter") KiB and $(least "$1" 2 "$quarter") descriptors"
	done
	between "$(least "$1" 1 4)" 1 $(($(least "$1" 1 2) + HEAP_SLACK_KIB))
	between "$(least "$1" 2 4)" 1 $(($(least "$1" 2 2) + 32))
}

workers_live() {
	local pid
	for pid in "${workers[@]}"; do ! gone "$pid" || fail "a worker has ended; the seed is $seed"; done
}

pass_time() {
	local i
	for ((i = 0; i < $1; i++)); do
		sleep 1
		workers_live
		sample client "$spared"
		sample server "$(server_pid)"
	done
}

has_recovered() { workers_live && [[ ! -e hit.$1 ]]; }

# ---- blows: each takes a mount's number ----

restart_server() {
	kill_hard "$(server_pid)" 2>/dev/null # the shell would report it
	sleep "0.$((RANDOM % 10))"
	start_server
	: >server.samples
}

upgrade_client() { sheen mount -o remount "$T/m$1"; }

crash_client() {
	: >"hit.$1"
	kill_hard "$(client_pid "$T/m$1")"
	stat -f "$T/m$1" >/dev/null
}

kill_machine() {
	local pids
	mapfile -t pids < <(status_of "$T/m$1" '.client | .supervisor_pid // empty, .pid')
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
	if ((SECONDS < half && RANDOM % 3 == 0)); then restart_server; fi
	pass_time $((TERM_SECONDS + 1 + RANDOM % 3))
	kill -CONT "$pid"
}

strike() {
	local blows=(kill_machine freeze_client) blow victim=$((1 + RANDOM % 3))
	if [[ $(status_of "$T/m0" .client.supervisor_pid) != null ]]; then blows+=(crash_client upgrade_client); fi
	if ((SECONDS < half)); then blows+=(restart_server restart_server); fi
	blow=${blows[RANDOM % ${#blows[@]}]}
	echo "$(date -u +%T) $blow $victim" >>killer.log
	"$blow" "$victim"
	if [[ -e hit.$victim ]]; then
		: >"over.$victim"
		await 120 has_recovered "$victim"
	fi
}

space_is_back() { (($(disk_use "$FS"/ost*) < MIB && $(df_of "$T/m0" used) < MIB)); }

soak_four_mounts_lose_nothing_to_a_random_killer() {
	local seed=${SHEEN_SEED:-$SRANDOM} length=${SHEEN_SOAK_SECONDS:-1200} half end spared workers=() n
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

	half=$((SECONDS + length / 2)) end=$((SECONDS + length))
	while ((SECONDS < end)); do
		pass_time $((1 + RANDOM % 4))
		strike
	done
	pass_time 4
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

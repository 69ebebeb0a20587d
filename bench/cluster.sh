# shellcheck shell=bash disable=SC2034,SC2154 # the variables are shared with bench/run
# The rows of several hosts, many clients and many files. As alone.sh, but each starts its own cluster.

# shellcheck source-path=SCRIPTDIR source=hosts.sh
. bench/hosts.sh
# shellcheck source-path=SCRIPTDIR source=costs.sh
. bench/costs.sh

CLUSTER_ROWS=(scaling storage_killed sessions millions pg_millions costs)
ALONE_ROWS+=("${CLUSTER_ROWS[@]}")
LONG_ROWS+=(sessions millions pg_millions costs)

# ---- storage hosts ----

LINK_MEGABITS=160
STREAM_SECONDS=8

# fio_job MOUNT OPTION...: prints fio's report on all its threads together.
fio_job() {
	timeout --foreground -k 5 300 fio --directory="$1" --bs=1M --verify=crc32c --verify_fatal=1 --verify_state_save=0 \
		--fallocate=none --thread --group_reporting --output-format=json "${@:2}"
}

# streams HOSTS THREADS NAME: one mount writes as much as the links carry in STREAM_SECONDS, and the other reads it.
streams() {
	local sum=$(($1 * LINK_MEGABITS * 1000000 / 8)) way
	local job=(--name="$3" --numjobs="$2" --size="$((sum * $(scaled $((STREAM_SECONDS * 100))) / 100 / $2 / 2 ** 20 + 1))M")
	fio_job "$a" "${job[@]}" --rw=write --do_verify=0 --end_fsync=1 >"$state/write.json" &&
		fio_job "$b" "${job[@]}" --rw=read >"$state/read.json" || return
	for way in write read; do
		jq -er ".jobs[0].$way | \"$3_${way}_$1 \(.io_bytes / .runtime * 1e6 / $sum | round / 10) %\"" "$state/$way.json" || return
	done
}

alone_scaling() {
	local hosts n
	for hosts in ${HOSTS:-1 2 4 8}; do
		if [[ -d $work/state ]]; then stop_subject; fi
		begin_cluster && serve_metadata || return
		for ((n = 1; n <= hosts; n++)); do add_host $n $LINK_MEGABITS && serve_storage $n || return; done
		attach "$a" && attach "$b" && streams "$hosts" 4 links || return
	done
	streams "$hosts" 1 one_stream
}

alone_storage_killed() {
	local n load job=(--name=load --size=256M)
	begin_cluster && serve_metadata --mirrors 2 || return
	for n in 1 2 3; do add_host $n && serve_storage $n || return; done
	attach "$a" && attach "$b" && fio_job "$a" "${job[@]}" --rw=write --do_verify=0 --end_fsync=1 >/dev/null || return
	under_load storage_killed halt store1 KILL && serve_storage 1 &&
		within 120 is_healthy && under_load storage_unplugged on node ip link set store2 down
}

is_healthy() { [[ $("$SHEEN" status --json "$a" | jq -r .health) == healthy ]]; }

# under_load ROW COMMAND...: runs it in the middle of fio's job, and prints the longest that any call took.
under_load() {
	fio_job "$a" "${job[@]}" --rw=randrw --verify_backlog=64 --direct=1 --fsync=8 --rate=40m --time_based --runtime=12 \
		>"$state/load.json" &
	load=$!
	sleep 5
	"${@:2}" && wait "$load" && fio_job "$b" "${job[@]}" --rw=read >/dev/null &&
		jq -er ".jobs[0] | \"$1 \([.read, .write, .sync] | map(.lat_ns.max) | max / 1e6 | ceil) ms\"" "$state/load.json"
}

# ---- sessions ----

# begin_sessions DATASET FILES FILE_SIZE COUNT, and then steps, as in fleet/sessions.c.
begin_sessions() {
	mkfifo "$state/steps" "$state/answers" || return
	fleet meta "${@:1:3}" sessions "$4" <"$state/steps" >"$state/answers" 2>>"$state/log/fleet.log" &
	exec 6>"$state/steps" 7<"$state/answers"
}

# Sets `answer`.
step() { echo "$1" >&6 && read -ru 7 answer; }
end_sessions() { exec 6>&- 7<&-; }

many_sessions() {
	local answer began idle busy count=$1 dirs=$(($2 / 100))
	idle=$(memory_of meta VmRSS)
	step open && echo "sessions_open $answer ms" || return
	busy=$(memory_of meta VmRSS)
	echo "session_memory $(((busy - idle) / count)) KiB"
	step read && echo "sessions_read $((count * dirs * 1000 / answer)) files/s" || return
	step touch && echo "sessions_change $answer ms" || return
	echo "sessions_mds_peak $(($(memory_of meta VmHWM) / 1024)) MiB"
	echo "sessions_oss_peak $(($(memory_of store1 VmHWM) / 1024)) MiB"
	began=$(microseconds)
	halt meta KILL && serve_metadata 6>&- && step stat && echo "sessions_restart $(milliseconds_since "$began") ms" &&
		step close && echo "sessions_evicted $answer sessions"
}

alone_sessions() {
	local url status=0 set=(dataset "$(($(scaled 1000) * 100))" 4096)
	begin_cluster && start_postgres postgres && serve_metadata --engine "$url" && add_host 1 && serve_storage 1 &&
		fleet meta "${set[@]}" fill "${set[1]}" >/dev/null && halt meta TERM && serve_metadata &&
		begin_sessions "${set[@]}" "$(scaled 1000)" || return
	many_sessions "$(scaled 1000)" "${set[1]}" || status=$?
	end_sessions
	return $status
}

# ---- files ----

MILLIONS_TURNS=5

# kept NAME: a server's directory, which lasts from run to run if MILLIONS says where.
kept() { [[ -z ${MILLIONS:-} ]] || { mkdir -p "$MILLIONS/$1" && ln -s "$(realpath "$MILLIONS/$1")" "$state/$1"; }; }

# fill_millions NAME FILES [FLAG...]. The bytes stay with the metadata, which spares a block for each file.
fill_millions() {
	kept "$1" || return
	[[ ! -e $state/$1/filled.$2 ]] || return 0
	serve "$1" node --targets 1 --listen 0.0.0.0 --lease-term 3600s "${@:3}" && attach "$a" "$1" &&
		"$SHEEN" lfs setstripe -E 64K -L mdt -E eof "$a" && detach "$a" &&
		fleet "$1" dataset "$2" 64 fill "$2" >&2 && halt "$1" TERM &&
		serve "$1" node --lease-term 10s && halt "$1" KILL && touch "$state/$1/filled.$2"
}

# measure_millions NAME FILES TURN: from a start after a crash, with the database in the page cache.
measure_millions() {
	local began set=("$1" dataset "$2" 64) turn=$(($3 * 20))
	find "$state/$1"{/,_postgres/data/base} -type f -exec cat {} + >/dev/null 2>&1
	began=$(microseconds)
	serve "$1" node && fleet "${set[@]}" stat 1 >/dev/null || return
	echo "restart $(milliseconds_since "$began") ms"
	fleet "${set[@]}" stat "$(scaled 5000)" $turn && afresh read "$(scaled 5000)" $((turn + 10)) &&
		afresh list "$(($(scaled 500) * 100))" $turn && afresh create "$(($(scaled 200) * 100))" $turn &&
		fleet "${set[@]}" unlink "$(($(scaled 200) * 100))" $turn && halt "$1" KILL
}

# afresh JOB COUNT TURN: otherwise the smaller file system would find more of its rows cached by the job before.
afresh() { halt "${set[0]}" KILL && serve "${set[0]}" node && fleet "${set[@]}" stat 1 >/dev/null && fleet "${set[@]}" "$@"; }

# The cache is full after this, so its memory is the most that files can cost.
memory_of_millions() {
	serve "$1" node && fleet "$1" dataset "$2" 64 list "$(scaled 1000000)" >/dev/null &&
		echo "memory $(($(memory_of "$1" RssAnon) / 1024)) MiB" && halt "$1" KILL
}

# compare_millions PREFIX: the two take turns, so that the machine's moods fall on both alike.
compare_millions() {
	local turn size
	for ((turn = 0; turn <= MILLIONS_TURNS; turn++)); do
		for size in 1 10; do
			if ((turn < MILLIONS_TURNS)); then
				measure_millions "$1$size" "$(scaled $((size * 1000000)))" $turn
			else
				memory_of_millions "$1$size" "$(scaled $((size * 1000000)))"
			fi >"$state/figures" || return
			awk -v name="$1$size" '{ print name "_" $1, $2, $3 }' "$state/figures"
		done
	done
}

alone_millions() {
	begin_cluster && fill_millions m1 "$(scaled 1000000)" && fill_millions m10 "$(scaled 10000000)" && compare_millions m
}

alone_pg_millions() {
	local url size
	begin_cluster || return
	for size in 1 10; do
		kept "pg_m${size}_postgres" && start_postgres "pg_m${size}_postgres" &&
			fill_millions "pg_m$size" "$(scaled $((size * 1000000)))" --engine "$url" &&
			tests/postgres sql "$state/pg_m${size}_postgres" VACUUM &&
			tests/postgres sql "$state/pg_m${size}_postgres" CHECKPOINT || return
	done
	compare_millions pg_m
}

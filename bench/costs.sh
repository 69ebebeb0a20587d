# shellcheck shell=bash disable=SC2034,SC2154 # the variables are shared with bench/run
# What one operation costs each server, on PostgreSQL: the figures behind "Sizing" in docs/cluster.md.

sql() { tests/postgres sql "$state/postgres" "$1"; }
table_size() { sql "SELECT pg_total_relation_size('sheen_rows')"; }

# Microseconds of CPU, with those of their children that have ended.
cpu_of() {
	local pid
	for pid; do cat "/proc/$pid/stat" 2>/dev/null || :; done |
		awk -v tick="$(getconf CLK_TCK)" '{ sub(/.*\) /, ""); sum += $12 + $13 + $14 + $15 } END { printf "%.0f", sum * 1e6 / tick }'
}

cpu_of_servers() {
	local postmaster children
	postmaster=$(head -n 1 "$state/postgres/data/postmaster.pid")
	mapfile -t children < <(pgrep -P "$postmaster")
	echo "$(cpu_of "${daemons[meta]}") $(cpu_of "$postmaster" "${children[@]}") $(cpu_of "${daemons[store1]}")"
}

# cost NAME COUNT COMMAND...: the rows and commits are counted in PostgreSQL's own log.
cost() {
	local before after from to
	from=$(sql 'SELECT pg_current_wal_flush_lsn()') && before=$(cpu_of_servers) && "${@:3}" >/dev/null &&
		after=$(cpu_of_servers) && sleep 0.5 && to=$(sql 'SELECT pg_current_wal_flush_lsn()') || return
	tests/postgres as pg_waldump -p "$state/postgres/data/pg_wal" -s "$from" -e "$to" --stats=record |
		awk -v name="$1" -v count="$2" -v cpu="$before $after" -v wal="$(sql "SELECT '$to'::pg_lsn - '$from'")" '
		function put(what, amount, unit) { printf "cost_%s_%s %.3f %s\n", name, what, amount / count, unit }
		$1 ~ /^Heap\/(INSERT|DELETE|UPDATE|HOT_UPDATE)/ { rows += $2 }
		$1 == "Transaction/COMMIT" { commits += $2 }
		END {
			split(cpu, t)
			put("mds", t[4] - t[1], "us"); put("pg", t[5] - t[2], "us"); put("oss", t[6] - t[3], "us")
			put("rows", rows * 1000, "/1000"); put("commits", commits * 1000, "/1000"); put("wal", wal, "bytes")
		}'
}

# stored NAME COUNT COMMAND...: as cost, and how much the table and its index grow.
stored() {
	local before
	before=$(table_size) && cost "$@" && echo "cost_$1_stored $((($(table_size) - before) / $2)) bytes"
}

has_no_garbage() { [[ -z $(sql "SELECT 1 FROM sheen_rows WHERE key >= 'o' AND key < 'p' OR key >= 'q' AND key < 'r' LIMIT 1") ]]; }
is_collected() { sleep 1 && has_no_garbage; }
unlink_and_collect() { fleet meta "$@" && within 120 is_collected && sql VACUUM; }
restart_metadata() { halt meta TERM && serve_metadata; }

costs_of_small_files() {
	local files=$(($(scaled 2000) * 100)) few=$(($(scaled 20) * 100)) turn
	local set=(small "$files" 4096) dirs=$((files / 100))
	stored create $files fleet meta "${set[@]}" fill $files && sql VACUUM && restart_metadata &&
		cost stat_cold $dirs fleet meta "${set[@]}" stat $dirs && restart_metadata &&
		cost list_cold $files fleet meta "${set[@]}" list $files && cost list $files fleet meta "${set[@]}" list $files &&
		cost stat $((10 * dirs)) ten_turns stat && cost open $((10 * dirs)) ten_turns read &&
		fleet meta "${set[@]}" create $((files / 4)) >/dev/null && sql VACUUM &&
		cost unlink $((files / 4)) unlink_and_collect "${set[@]}" unlink $((files / 4)) &&
		cost sync $few fleet meta "${set[@]}" sync $few
}

ten_turns() { for turn in {0..9}; do fleet meta "${set[@]}" "$1" "$dirs" "$turn" || return; done; }

costs_of_bulk() {
	local files=$(($(scaled 7) + 1))
	stored write_gb $files fleet meta large $files 1000000000 fill $files && restart_metadata &&
		cost read_gb $files fleet meta large $files 1000000000 read_all $files
}

# A session renews three times in a term of 10 s.
costs_of_sessions() {
	local answer status=0 count
	count=$(scaled 1000)
	cost idle_second 10 sleep 10 && begin_sessions small 0 0 "$count" || return
	step open && cost renewal $((3 * count)) sleep 10 && step close && ((answer == 0)) || status=1
	end_sessions
	return $status
}

alone_costs() {
	local url
	begin_cluster && start_postgres postgres && serve_metadata --engine "$url" && add_host 1 && serve_storage 1 &&
		costs_of_small_files && costs_of_bulk && costs_of_sessions
}

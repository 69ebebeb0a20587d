# shellcheck shell=bash
# Restarting the servers one at a time, and meeting a Sheen of another version.
# Variants: normal

# shellcheck source=tests/system/mirrors.sh
. "${BASH_SOURCE[0]%/*}/mirrors.sh"

all_sessions() { sheen evict --list --json "$A" | jq '[.clients[].session] | sort'; }

keep_reading() {
	until [[ -e stop ]]; do
		dd if="$B/data" iflag=direct bs=1M status=none | cmp data
		sleep 0.05
	done
}

# restart_in_turn DIR...: under creates, reads, a lock and unsynced data, on two mounts that keep their sessions.
restart_in_turn() {
	local dir reader sessions
	attach "$B"
	noise data 3M
	lfs setstripe -c -1 -S 1M "$A/data"
	store data "$A/data"
	sessions=$(all_sessions)
	exec 3>"$A/held"
	flock 3
	start_creating "$A" "$B" 3>&-
	keep_reading 3>&- &
	reader=$!
	for dir; do
		echo "$dir" >&3
		sheen down --dir "$dir"
		serve "$dir" 3>&-
		await_creates
	done
	stop_creating
	wait "$reader"
	equal "$(flock -n "$B/held" true || echo taken) $(xargs <"$B/held")" "taken $*"
	exec 3>&-
	equal "$(all_sessions)" "$sessions"
	sheen fsck "$A"
}

test_servers_with_no_standby_or_mirror_restart_with_no_error() {
	cluster 2 1
	restart_in_turn "$T/s1" "$FS" "$T/s2"
}

test_a_redundant_cluster_restarts_with_no_error() {
	redundant_cluster --lease-term 10s
	attach "$A" "keyfile=$FS/admin.key"
	restart_in_turn "$FS" "$T/s2" "$T/s1"
	await 30 is_health healthy
}

is_listening() { [[ $(listeners) == *":$1"* ]]; }

test_a_shared_version_is_found_and_a_mismatch_is_explained() {
	local port=$PORT range advice other
	up --targets 1
	equal "$(tool-versions call "$FS/client.key" "$PORT" 1 900)" admitted
	equal "$(tool-versions call "$FS/client.key" "$PORT" 800 900)" refused
	await 10 grep -q 'refused.*versions 800 to 900.*upgrade this server' "$FS/server.log"

	for other in '1 1 the server' '800 900 it here'; do
		read -ra range <<<"$other"
		advice="versions ${range[0]} to ${range[1]}, .*upgrade ${range[*]:2}"
		port=$((port + 1))
		tool-versions answer "$FS/admin.key" "$port" "${range[@]:0:2}" &
		await 10 is_listening "$port"
		fails_with "$advice" attach "$B" "port=$port"
		fails_with "$advice" sheen serve --dir new --port 0 --join "127.0.0.1:$port" --keyfile "$FS/admin.key"
		absent new
		kill $!
		wait $! || equal $? 143
	done
}

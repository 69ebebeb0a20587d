# shellcheck shell=bash
# Metadata in PostgreSQL, and the servers that take turns at serving it.
# Variants: normal

test_a_file_system_outlives_its_server_and_its_database_and_keeps_the_password() {
	local url file writer
	need_postgres
	sql "CREATE ROLE owner LOGIN PASSWORD 'top/secret'; CREATE SCHEMA owner AUTHORIZATION owner"
	sed -i '1i local all owner scram-sha-256' "$PG/data/pg_hba.conf"
	sql 'SELECT pg_reload_conf()' >/dev/null
	url="postgresql://owner:top%2Fsecret@/postgres?host=$T/nowhere,$PG"
	fails_with 'password authentication failed' up --engine "${url/top/no}"
	absent "$FS"
	up --engine "$url" 2>said
	grep 'warning: PostgreSQL has no synchronous standby' said
	noise data 3M
	store data "$A/file"
	absent "$FS/mdt0"
	fails_with 'already holds' sheen serve --dir "$T/other" --port 0 --engine "$url"
	fails_with 'is in PostgreSQL' up --engine lmdb

	postgres stop "$PG" immediate
	store data "$A/second" &
	writer=$!
	postgres start "$PG"
	wait $writer
	sheen status "$A" >status.log
	sheen status --json "$A" >json.log
	for file in $(server_pid) $(mount_pids "$A"); do tr '\0' ' ' <"/proc/$file/cmdline"; done >arguments.log
	equal "$(grep -l secret ./*.log said "$FS"/*.{log,json} || :)" ''
	equal "$(stat -c %a "$FS/engine.url")" 600

	kill_hard "$(server_pid)"
	up
	attach "$B"
	cmp data "$B/file"
	cmp data "$B/second"
	sheen fsck "$A"
	equal "$(grep -ci 'evict\|damaged' "$FS"/*.log | grep -v :0 || :)" ''
}

# The keys of inodes begin with 69, and those of maps with 6d.
test_a_listing_fetches_the_rows_of_files_made_together_at_once() {
	local n queries
	need_postgres log_statement=all
	up --engine "$(new_database)"
	mkdir "$A/dir"
	for n in {1..400}; do echo "$n" >"$A/dir/$n"; done
	sheen down --dir "$FS"
	up
	stat "$A/dir" >/dev/null
	: >"$PG/postgres.log"
	equal "$(find "$A/dir" -type f -size -5c -size +1c | wc -l)" 400
	queries=$(grep -acE "[$]1 = '.x(69|6d)[0-9a-f]+', [$]2 = '[0-9]+'" "$PG/postgres.log")
	between "$queries" 2 12
}

# Two metadata servers, FS and second, and a storage server and two mounts that are told of only one each.
start_pair() {
	need_fuse
	need_postgres
	URL=$(new_database)
	serve "$FS" --engine "$URL" --targets 0 --port "$PORT" "$@"
	serve "$T/second" --engine "$URL" --targets 0 --listen 127.0.0.1 --port $((PORT + 1)) --keyfile "$FS/admin.key"
	serve "$T/store" --join "127.0.0.1:$PORT" --targets 2 --port $((PORT + 2)) --keyfile "$FS/admin.key"
	attach "$A" "keyfile=$FS/admin.key"
	attach "$B" "port=$((PORT + 1))"
	await 20 has_servers "$A" 'active standby'
}

# What `create_files` has made must be there, once, and nobody may have been evicted.
finish_pair() {
	stop_creating
	sheen fsck "$A"
	equal "$(grep -l 'evict' ./*.log || :)" ''
}

test_a_standby_takes_over_from_a_killed_server_and_hands_back_when_stopped() {
	start_pair
	start_creating "$A" "$B"
	await 20 grep -q $((PORT + 1)) store/server.json
	kill_hard "$(server_pid)" "$(server_pid store)"
	serve "$T/store"
	await_creates
	matches "$(status_of "$A" .metadata.address)" ":$((PORT + 1))$"
	sheen mount -o remount "$A" # its next process knows the second too
	await 20 has_servers "$A" 'active silent'

	serve "$FS"
	await 20 has_servers "$B" 'active standby'
	sheen down --dir "$T/second"
	await_creates
	await 20 has_servers "$B" active
	finish_pair
}

test_a_frozen_server_is_replaced_and_wakes_as_a_standby() {
	local epoch
	start_pair --lease-term 3600s
	start_creating "$A" "$B"
	epoch=$(status_of "$A" .client.epoch)
	kill -STOP "$(server_pid)"
	await_creates
	kill -CONT "$(server_pid)"
	await 20 grep -q 'no longer the active' "$FS.log"
	await_creates
	equal "$(status_of "$A" .client.epoch)" $((epoch + 1))
	finish_pair
}

test_a_server_refuses_a_database_that_is_not_its_own() {
	local empty
	need_postgres
	empty=$(new_database)
	serve "$T/lmdb" --engine lmdb --targets 0 --port "$PORT"
	fails_with 'holds no file system' sheen serve --dir "$FS" --listen 127.0.0.1 --port 0 --engine "$empty" --keyfile lmdb/admin.key
	fails_with 'takes lmdb, or postgresql://' sheen serve --dir "$FS" --engine sqlite
	fails_with 'cannot use PostgreSQL' sheen serve --dir "$FS" --port 0 --engine "postgresql:///db?host=$T/nowhere"
	absent "$FS"
	# A start that fails late leaves the database empty too.
	touch file
	fails_with 'not a directory' sheen up file/mount --dir "$FS" --port 0 --engine "$empty"
	(
		export SHEEN_FAILPOINT=before-format-target
		sheen serve --dir "$FS" --port 0 --engine "$empty" || :
	) 2>/dev/null
	serve "$FS" --targets 0 --port $((PORT + 1)) --engine "$empty"
	fails_with 'not that of' sheen serve --dir "$T/other" --listen 127.0.0.1 --port 0 --engine "$empty" --keyfile lmdb/admin.key
}

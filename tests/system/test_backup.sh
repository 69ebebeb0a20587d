# shellcheck shell=bash
# sheen backup and sheen restore.
# Variants: asan

fill() {
	mkdir -p "$A/dir/empty"
	noise large 6M
	mark large 100 only-in-the-backup
	store large "$A/dir/large"
	echo small >"$A/small"
	ln "$A/small" "$A/dir/link"
	ln -s dir/large "$A/symlink"
	setfattr -n user.long -v "0s$(head -c 40000 /dev/urandom | base64 -w 0)" "$A/small"
}

picture() (
	cd "$1" || exit
	find . -printf '%p %i %y %m %n %s %T@ %l\n' | sort
	find . -type f -exec cksum {} + | sort
	getfattr -d small | cksum
)

backup_id() { sheen backup --json "$@" | jq -r .id; }
backups() { sheen backup --list --json "$A" | jq -r '[.backups[].id] | join(" ")'; }
is_freed() { [[ -z $(segments_with "$1") ]]; }
# Once the collector has freed something newer, it has had its chance at all that is older.
let_the_collector_run() {
	noise later 1M
	mark later 100 written-later
	store later "$A/later"
	rm "$A/later"
	await 30 is_freed written-later
}
segment_names() { find "$FS"/ost* -mindepth 2 -type f -printf '%f\n' | sort; }

is_in_one_of() { [[ $(segments_with only-in-the-backup | grep -cFf "$1") == 1 ]]; }

# What is made now must have a number, and segments, that nothing made before the restore had.
check_nothing_is_reused() {
	local before=$1 segments=$2
	store large "$A/newer"
	(($(stat -c %i "$A/newer") > before)) || fail "an inode number was given out again"
	sheen fsck --repair "$A"
	cmp large "$A/newer"
	await 30 is_in_one_of "$segments"
}

test_a_backup_keeps_its_data_until_it_is_deleted() {
	local id ino
	up_two --lease-term 1s
	fill
	picture "$A" >before
	id=$(backup_id "$A" saved)
	equal "$(backups) $(stat -c %a saved)" "$id 600"
	rm -r "$A/dir"
	let_the_collector_run
	store large "$B/lost"
	ino=$(stat -c %i "$B/lost")
	mark "$A/small" 0 first
	equal "$(cat "$B/small")" first
	fails_with 'being served' sheen restore saved --dir "$FS" --force
	down
	segment_names >segments
	fails_with 'give --force' sheen restore saved --dir "$FS"
	sheen restore saved --dir "$FS" --force

	up
	picture "$A" | diff before -
	mark "$A/small" 0 again # the same number of changes as B has seen
	await 20 test ! -e "$B/lost" # it is evicted
	equal "$(cat "$B/small")" again
	cmp large "$B/dir/large"
	check_nothing_is_reused "$ino" segments
	rm -r "$A/dir" "$A/newer"
	sheen backup --delete "$id" "$A"
	await 30 is_freed only-in-the-backup
	equal "$(backups)" ''
	detach "$B"
	down
	fails_with 'has been deleted' sheen restore saved --dir "$FS" --force
}

test_a_restore_keeps_later_backups_and_revives_no_deleted_one() {
	local monday tuesday wednesday
	up
	monday=$(backup_id "$A" monday)
	tuesday=$(backup_id "$A" tuesday)
	sheen backup --delete "$monday" "$A"
	fill
	picture "$A" >before
	wednesday=$(backup_id "$A" wednesday)
	fails_with 'name a file' sheen backup "$A" -
	down
	sheen restore tuesday --dir "$FS" --force
	up
	equal "$(backups | xargs -n 1 | sort)" "$(printf '%s\n' "$tuesday" "$wednesday" | sort)"
	sheen fsck --repair "$A"
	let_the_collector_run
	down
	sheen restore wednesday --dir "$FS" --force
	up
	picture "$A" | diff before -
	sheen fsck "$A"
}

test_a_lost_directory_is_made_anew_from_a_backup_and_the_key() {
	local ino
	need_fuse
	serve "$T/meta" --targets 0 --port "$PORT"
	serve "$FS" --join "127.0.0.1:$PORT" --port $((PORT + 1)) --keyfile meta/admin.key
	attach "$A" "keyfile=$FS/admin.key"
	fill
	picture "$A" >before
	sheen backup "$A" saved
	detach "$A"
	attach "$A" "keyfile=$FS/admin.key"
	store large "$A/lost"
	ino=$(stat -c %i "$A/lost")
	detach "$A"
	sheen down --dir meta
	segment_names >segments
	rm -r meta

	fails_with 'give --keyfile' sheen restore saved --dir meta
	fails_with 'never run again' sheen restore saved --dir meta --keyfile "$FS/admin.key"
	fails_with 'may be in use' sheen restore saved --dir meta --keyfile "$FS/admin.key" --force
	sheen down --dir "$FS"
	sheen restore saved --dir meta --keyfile "$FS/admin.key" --force
	fails_with 'made by a restore.*give --listen' sheen serve --dir meta --port "$PORT"
	serve "$T/meta" --listen 127.0.0.1 --port "$PORT"
	sheen down --dir meta
	serve "$T/meta"
	serve "$FS"
	attach "$A" "keyfile=$FS/admin.key"
	picture "$A" | diff before -
	check_nothing_is_reused "$ino" segments
}

test_a_file_system_moves_to_postgresql_and_back_under_a_mount() {
	local engine session url
	need_postgres
	url=$(new_database)
	up_two --engine lmdb
	fill
	picture "$A" >before
	session=$(status_of "$B" .client.session)
	for engine in "$url" lmdb; do
		down
		rm -f saved
		sheen backup --dir "$FS" saved
		sheen restore saved --dir "$FS" --engine "$engine"
		up
		picture "$A" | diff before -
		picture "$B" | diff before -
		equal "$(status_of "$B" '"\(.client.session) \(.engine.kind)"')" "$session ${engine%%:*}"
		sheen fsck "$A"
	done
	fails_with 'give --listen' sheen serve --dir other --port 0 --engine "$url" --keyfile "$FS/admin.key"
	fails_with 'holds no file system' sheen serve --dir other --listen 127.0.0.1 --port 0 --engine "$url" --keyfile "$FS/admin.key"
}

test_a_backup_that_a_signal_ends_leaves_no_pin_and_no_file() {
	local server backup
	up
	server=$(<"$FS/server.pid")
	kill -STOP "$server"
	sheen backup "$A" cut &
	backup=$!
	await 20 compgen -G 'cut.*'
	kill -TERM $backup
	kill -CONT "$server"
	if wait $backup; then fail "the backup went on"; fi
	equal "$(echo cut*) $(backups)" 'cut* '
}

soak_a_restore_into_postgresql_keeps_what_the_database_knows() {
	local url
	need_postgres
	url=$(new_database)
	up --engine "$url"
	sheen backup "$A" saved
	sheen backup --delete "$(backup_id "$A" deleted)" "$A"
	down
	if SHEEN_FAILPOINT=before-commit sheen restore saved --dir "$FS" --force; then fail "it was not cut short"; fi
	fails_with 'has been deleted' sheen restore deleted --dir "$FS" --force
	fails_with 'has been deleted' sheen restore deleted --dir new --keyfile "$FS/admin.key" --engine "$url" --force
	equal "$(sheen restore saved --dir new --keyfile "$FS/admin.key" --engine "$url" --force --json | jq .present_read)" true
	sheen restore saved --dir "$FS" --force
	sheen restore saved --dir "$FS" --engine "$url&application_name=same" --force
	up
	sheen fsck "$A"
}

# A lock on the new database holds the restore up, after it has read the old one.
soak_a_restore_fails_if_the_former_database_is_served_meanwhile() {
	local old new table restore
	need_postgres
	old=$(new_database) new=$(new_database)
	table=${new##*%3D}.sheen_rows
	up --engine "$old"
	down
	sheen backup --dir "$FS" saved
	sql "CREATE TABLE $table (LIKE ${old##*%3D}.sheen_rows INCLUDING ALL)"
	sql "BEGIN; LOCK $table IN SHARE MODE; SELECT pg_sleep(60)" || : &
	await 20 has_backend "wait_event = 'PgSleep'"
	fails_with 'used the database meanwhile' sheen restore saved --dir "$FS" --engine "$new" &
	restore=$!
	await 20 has_backend "wait_event_type = 'Lock'"
	serve "$T/second" --engine "$old" --targets 0 --listen 127.0.0.1 --port 0 --keyfile "$FS/admin.key"
	sheen down --dir second
	sql "SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE wait_event = 'PgSleep'"
	wait $restore
	equal "$(<"$FS/engine.url") $(sql "SELECT count(*) FROM $table")" "$old 0"
}

has_backend() { [[ -n $(sql "SELECT pid FROM pg_stat_activity WHERE $1") ]]; }

soak_restores_without_the_metadata_never_share_inode_numbers() {
	local name ino last=0
	up --engine lmdb
	sheen backup "$A" older
	sleep 5
	sheen backup "$A" newer
	for name in older newer; do
		down
		rm -r "$FS/mdt0"
		sheen restore "$name" --dir "$FS" --force
		up
		touch "$A/file"
		ino=$(stat -c %i "$A/file")
		((ino > last)) || fail "inode numbers went back from $last to $ino"
		last=$ino
	done
}

test_bad_backups_and_requests_change_nothing() {
	up_two
	fill
	sheen backup "$A" saved
	fails_with 'give a new name' sheen backup "$A" saved
	fails_with 'client key' sheen backup "$B" refused
	fails_with 'no backup' sheen backup --delete 0123456789ab "$A"
	fails_with 'too large' bash -c "trap '' XFSZ; ulimit -f 8; sheen backup '$A' refused"
	equal "$(echo refused*) $(backups | wc -w)" 'refused* 1'
	picture "$A" >before
	detach "$B"
	down

	head -c -1 saved >short
	cp saved rotten
	mark rotten 20000 rot
	fails_with 'damaged or cut short' sheen restore short --dir "$FS" --force
	fails_with 'damaged or cut short' sheen restore rotten --dir "$FS" --force
	fails_with 'not a backup' sheen restore large --dir "$FS" --force
	serve "$T/other" --targets 0 --port 0
	sheen down --dir other
	fails_with 'another file system' sheen restore saved --dir other --force
	up
	picture "$A" | diff before -
}

# A directory is always in exactly one of two places, and so it must be in every backup.
soak_backups_made_under_load_are_consistent() {
	local n mover
	up_two
	fill
	mkdir "$A"/{left,right}
	(cd "$A/left" && seq 20000 | xargs touch)
	start_creating "$B"
	until [[ -e stop ]]; do mv "$B/dir" "$B/right" && mv "$B/right/dir" "$B"; done &
	mover=$!
	for n in 1 2 3 4 5; do sheen backup "$A" "saved$n"; done
	stop_creating
	wait $mover
	detach "$B"
	for n in 5 4 3 2 1; do
		down
		sheen restore "saved$n" --dir "$FS" --force
		up
		cmp large "$(find "$A" -name large)"
		equal "$({ sheen fsck --json "$A" || :; } | jq -c '[.problems[].kind] - ["leak"]')" '[]'
	done
}

# The removed file shares its segment with one that stays, and is not copied with that.
soak_a_backup_outlasts_a_drain_and_the_removal_of_a_target() {
	local name
	up
	mkdir "$A"/{drained,removed}
	lfs setstripe -c 1 -i 1 "$A/drained"
	lfs setstripe -c 1 -i 2 "$A/removed"
	noise data 300K
	for name in drained/{kept,deleted} removed/kept; do store data "$A/$name"; done
	down
	up
	sheen backup "$A" saved
	rm "$A/drained/deleted"
	timeout 100 sheen target drain --wait "$A" 1
	matches "$(timeout 100 sheen target remove --wait "$A" 2 2>&1)" 'only a backup keeps.*done'
	down
	rm -r "$FS"/ost2/*/
	sheen restore saved --dir "$FS" --force
	up
	sheen fsck "$A"
	sheen backup --delete "$(backups)" "$A"
	let_the_collector_run
	for name in drained/{kept,deleted} removed/kept; do cmp data "$A/$name"; done
	sheen fsck "$A"
}

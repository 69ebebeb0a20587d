# shellcheck shell=bash
# Variants: normal asan tsan
# ThreadSanitizer: in a soak
# Replicas: what they show, what they send, and failing over and back. FS is the source, and FAR has the copy.

# shellcheck source=tests/system/links.sh
. "${BASH_SOURCE[0]%/*}/links.sh"

FAR=$T/far
W=$T/w # FAR's mount
FAR_PORT=$((PORT + 1))

trees() { python3 "$REPO/tests/system/tools/trees.py" "$@"; }
portrait() { trees portrait "$1"; }
alike() { diff <(portrait "$1" || echo unreadable) <(portrait "$2") || fail "$1 differs from $2"; }
shows() { diff "$2" <(portrait "$1") || fail "$1 is not as in $2"; }
about() { sheen replica status --json "$1" | jq -r ".replicas[0] | $2"; }
is() { [[ $(about "$1" "$2") == true ]]; }
snapshots_of() { sheen snapshot list --json "$1" | jq -r '[.snapshots[].kind] | join(" ")'; }
has_snapshots() { [[ $(snapshots_of "$1") == "$2" ]]; }
sync_it() { sheen replica sync --json "$1" | jq .last.bytes; }

far_up() {
	engine_flags "$FAR" "$@"
	sheen up "$W" --dir "$FAR" --port "$FAR_PORT" --name far "${ENGINE_FLAGS[@]}" "$@" >/dev/null
}

up_both() {
	up "$@" >/dev/null
	far_up "$@"
	mkdir "$A/src"
}

far_attach() {
	mkdir -p "$1"
	sheen mount -o "port=$FAR_PORT,keyfile=$FAR/client.key,log=$T/${1##*/}.log" "127.0.0.1@tcp:/far${2:-}" "$1"
}

# follow create|resync DIR SOURCE-DIR [FLAG...]
follow() {
	sheen replica "$1" "$2" "127.0.0.1@tcp:/sheen$3" --keyfile "$FS/admin.key" --port "$PORT" --every never "${@:4}"
}

fail_back() {
	sheen replica resync "$A/src" 127.0.0.1@tcp:/far/copy --keyfile "$FAR/admin.key" --port "$FAR_PORT" --every never
}

plant() {
	mkdir -p "$1"/{d/e,empty}
	noise "$1/big" $((5 * MIB))
	echo small >"$1/d/small"
	echo odd >"$1/d/e/"$'new\nline \xff'
	ln "$1/d/small" "$1/twin"
	ln -s d/small "$1/link"
	mark "$1/sparse" $((3 * MIB)) tail
	truncate -s 1T "$1/sparse"
	mkfifo "$1/pipe"
	setfattr -n user.note -v old "$1/big" "$1"
	setfacl -m u:65534:r "$1/d/small"
	setfacl -m u:65534:rx,d:u:65534:rx "$1"
	touch -d 2001-02-03 "$1/d"
	if ((EUID == 0)); then
		mknod "$1/device" c 1 3
		chown -h 12:34 "$1/link" "$1/big"
		chmod 6755 "$1/big"
	fi
}

# Leaves a sync of 8 MiB under way, with names changed and some of its data stored. The rest would take 100 s.
begin_slow_sync() {
	trees churn slow 60 "$A/src/d"
	mv "$A/src/d" "$A/src/empty/moved"
	rm "$A/src/twin"
	noise "$A/src/new" $((4 * MIB))
	head -c $((4 * MIB)) /dev/urandom | splice /dev/stdin "$A/src/big" 4096
	sheen replica set "$W/copy" --rate 1M
	sheen replica sync --no-wait "$W/copy"
	await 30 is "$W/copy" '.running.bytes > 1000000'
	sheen replica set "$W/copy" --rate 64K
}

test_a_replica_is_a_read_only_copy_that_takes_only_changes() {
	local change
	up_both
	plant "$A/src"
	echo beside >"$A/outside"
	follow create "$W/copy" /src
	far_attach "$B"
	alike "$A/src" "$W/copy"
	alike "$A/src" "$B/copy"
	equal "$(stat -c %h "$B/copy/twin")" 2
	for change in 'touch new' 'touch .' 'touch big' 'mkdir d/new' 'rm big' 'rm d/small' 'mv big other' 'mv big ..' 'ln big ../stolen' \
		'truncate -s 0 big' 'setfattr -n user.a -v b .' 'mv ../outsider .'; do
		touch "$B/outsider"
		fails_with 'Read-only' env -C "$B/copy" sh -c "$change"
	done
	fails_with busy mv "$B/copy" "$B/renamed"
	fails_with busy rmdir "$B/copy"

	exec 3<"$B/copy/big"
	cp "$A/src/big" before
	head -c 10000 /dev/urandom | splice /dev/stdin "$A/src/big" $((2 * MIB))
	fallocate -p -o 8192 -l 8192 "$A/src/big"
	mv "$A/src/big" "$A/src/d/e/big"
	mv "$A/src/d" "$A/src/empty/d"
	chmod 750 "$A/src"
	setfattr -n user.note -v new "$A/src"
	noise "$A/outside" "$MIB"
	equal "$(sync_it "$W/copy")" 10000
	alike "$A/src" "$B/copy"
	await 10 has_snapshots "$W" replica
	await 10 has_snapshots "$A" replica
	cmp before - <&3
	exec 3<&-
	equal "$(sync_it "$W/copy")" 0
	equal "$(about "$B/copy" '[.state, .source, .lag_seconds < 600, .syncs, .error] | @csv')" \
		'"idle","127.0.0.1@tcp:/sheen/src",true,3,'
	equal "$(about "$W" .path)" /copy

	sheen replica delete "$W/copy"
	alike "$A/src" "$B/copy"
	rm -r "$B/copy"
	equal "$(snapshots_of "$W")$(snapshots_of "$A") $(about "$W" .)" ' null'
	sheen fsck "$W"
}

# follow_churn ROUNDS [FLAG...]: also fails over and back now and then, with both sides changed.
follow_churn() {
	local round seed=${SHEEN_SEED:-$RANDOM}
	echo "SHEEN_SEED=$seed"
	up_both "${@:2}"
	mkdir "$A/outside" "$W/outside"
	trees churn "$seed" 100 "$A/src" "$A/outside"
	follow create "$W/copy" /src
	for ((round = 1; round <= $1; round++)); do
		trees churn "$seed.$round" 40 "$A/src" "$A/outside"
		sheen replica sync "$W/copy"
		alike "$A/src" "$W/copy"
		((round % 4 == 0)) || continue
		sheen replica promote "$W/copy"
		trees churn "$seed.$round.far" 30 "$W/copy" "$W/outside"
		trees churn "$seed.$round.near" 30 "$A/src" "$A/outside"
		fail_back
		alike "$W/copy" "$A/src"
		sheen replica promote "$A/src"
		follow resync "$W/copy" /src
		alike "$A/src" "$W/copy"
	done
	equal "$(cat "$FS"/*.log "$FAR"/*.log | grep -c 'the replica in' || :)" 0
	sheen fsck "$A"
	sheen fsck "$W"
}

test_random_changes_arrive_in_both_directions() { # heavy
	follow_churn 4
}

soak_random_changes_arrive_in_both_directions() { follow_churn 60; }
soak_random_changes_arrive_across_mdts() { follow_churn 40 --mdts 3; }

test_failing_over_in_mid_sync_and_back_loses_nothing() { # heavy
	local said kept
	up_both
	plant "$A/src"
	follow create "$W/copy" /src
	far_attach "$B"
	portrait "$A/src" >first
	begin_slow_sync
	shows "$B/copy" first
	sheen snapshot create "$W" midway
	fails_with 'No data' ls "$W/.snapshot/midway/copy"
	portrait "$A/src" >second
	sync "$A/src"
	kill_hard "$(server_pid)"
	sheen replica promote "$W/copy"
	shows "$B/copy" first
	equal "$(about "$W/copy" .state)" promoted
	fails_with 'follows no source' sheen replica sync "$W/copy"
	printf 'since the failover' >"$B/copy/d/later"

	up >/dev/null
	exec 5>>"$A/src/new" 4<"$A/src/empty"
	said=$(fail_back)
	alike "$W/copy" "$A/src"
	equal "$(about "$A/src" .last.bytes)" 18
	kept=$(about "$A/src" .kept_snapshot)
	matches "$said" "kept in its .snapshot/$kept"
	shows "$A/src/.snapshot/$kept" second
	fails_with 'Read-only|Stale' sh -c 'head -c 1 /dev/zero >&5'
	fails_with 'Read-only|Stale' mkdir /dev/fd/4/new
	exec 5>&- 4<&-
	fails_with 'promote it first' follow resync "$W/copy" /src

	sheen replica promote "$A/src"
	printf home >"$A/src/again"
	equal "$(follow resync "$W/copy" /src --json | jq -c '[.last.bytes, .kept_snapshot]')" '[4,null]'
	alike "$A/src" "$B/copy"
	await 10 has_snapshots "$A" 'manual replica'
	await 10 has_snapshots "$W" 'manual replica'
	sheen fsck "$A"
	sheen fsck "$W"
}

test_no_name_that_a_mount_had_cached_leads_behind_a_resynced_directory() { # heavy
	up_both
	mkdir -p "$A/src/d/e"
	follow create "$W/copy" /src
	sheen replica promote "$W/copy"
	echo new >"$W/copy/d/e/f"
	stat "$A/src/d/e" >/dev/null
	fail_back
	exec 3<"$A/src/d"
	equal "$(cat /dev/fd/3/e/f)" new
	exec 3<&-
}

test_a_sync_whose_snapshot_is_deleted_begins_again_from_the_last() { # heavy
	up_both
	noise "$A/src/old" $((4 * MIB))
	follow create "$W/copy" /src
	noise "$A/src/file" "$MIB"
	sheen replica set "$W/copy" --rate 64K
	sheen replica sync --no-wait "$W/copy"
	await 30 is "$W/copy" '.running.bytes > 0'
	sheen snapshot delete --force "$A" "$(sheen snapshot list --json "$A" | jq -r '.snapshots[-1].name')"
	sheen replica set "$W/copy" --rate 0
	await 30 is "$W/copy" '.state == "idle"'
	sheen replica sync "$W/copy"
	alike "$A/src" "$W/copy"
	between "$(about "$W/copy" .sent_bytes)" $((5 * MIB + 1)) $((6 * MIB))
}

test_a_sync_goes_on_where_either_side_stopped() { # heavy
	local sent
	up_both
	plant "$A/src"
	follow create "$W/copy" /src
	follow create "$W/undisturbed" /src
	portrait "$A/src" >first
	begin_slow_sync
	sync "$A/src"
	kill_hard "$(server_pid "$FAR")"
	far_up
	shows "$W/copy" first
	sent=$(about "$W/copy" .running.bytes)
	between "$sent" 1000000 $((8 * MIB))
	kill_hard "$(server_pid)"
	shows "$W/copy" first
	up >/dev/null
	sheen replica set "$W/copy" --rate 0
	sheen replica sync "$W/copy"
	alike "$A/src" "$W/copy"
	sheen replica sync "$W/undisturbed"
	equal "$(about "$W/copy" .sent_bytes)" "$(about "$W/undisturbed" .sent_bytes)"
}

test_a_whole_file_system_follows_on_a_schedule() { # heavy
	up_both --mdts 2
	plant "$A"
	follow create "$W" '' --every 1s
	far_attach "$B"
	alike "$A" "$B"
	fails_with Read-only mkdir "$B/new"
	sheen down --dir "$FAR"
	far_up
	echo later >"$A/src/later"
	await 30 test -e "$B/src/later"
	alike "$A" "$B"
	sheen replica promote "$W"
	alike "$A" "$B"
	mkdir "$B/new"
}

test_mistakes_with_replicas_are_refused_by_name() { # heavy
	local name
	up_both
	echo one >"$A/src/file"
	mkdir -p "$W/full/inner"
	fails_with 'no directory /missing' follow create "$W/copy" /missing
	fails_with 'cannot reach the source' follow create "$W/copy" /src --port $((PORT + 2))
	fails_with 'client key' follow create "$W/copy" /src --keyfile "$FS/client.key"
	fails_with 'same file system' follow create "$A/copy" /src
	fails_with 'from 1s' follow create "$W/copy" /src --every 0
	fails_with 'at least 64K' follow create "$W/copy" /src --rate 5
	fails_with 'not empty' follow create "$W/full" /src
	fails_with 'not a replica' sheen replica promote "$W/full"
	fails_with 'give its source' sheen replica resync "$W/full"
	equal "$(ls "$W") $(about "$W" .)" 'full null'

	follow create "$W/full/inner" /src
	fails_with 'replica already' follow create "$W/full/inner" /src
	fails_with 'above or below' follow resync "$W/full" /src
	fails_with 'another source' follow resync "$W/full/inner" ''
	far_attach "$B"
	fails_with 'client key' sheen replica promote "$B/full/inner"
	name=$(sheen snapshot list --json "$W" | jq -r '.snapshots[-1].name')
	fails_with 'what a replica here shows' sheen snapshot delete --force "$W" "$name"
	name=$(sheen snapshot list --json "$A" | jq -r '.snapshots[-1].name')
	fails_with 'needed by a replica' sheen snapshot delete "$A" "$name"
	sheen snapshot delete --force "$A" "$name"
	echo two >"$A/src/other"
	equal "$(sync_it "$W/full/inner")" 8
	alike "$A/src" "$B/full/inner"

	rm -r "$A/src"
	fails_with 'has been removed' sheen replica sync "$W/full/inner"
	down
	fails_with 'cannot reach the source' sheen replica sync "$W/full/inner"
	equal "$(about "$B/full/inner" .state) $(cat "$B/full/inner/file")" 'failing one'
	matches "$(sheen replica delete "$W/full/inner" 2>&1)" 'the source keeps its snapshots'
	rm -r "$B/full"
}

test_a_tree_with_a_replica_in_it_can_be_limited() { # heavy
	up_both
	mkdir "$W/team" "$W/team/second" "$A/src/sub"
	noise "$A/src/sub/file" 100K
	follow create "$W/team/first" /src
	fails_with 'read-only' sheen quota set "$W/team/first" --size 1M
	fails_with 'replica' sheen quota set "$W/team/first/sub" --size 1M
	matches "$(sheen quota set "$W/team" --size 1M 2>&1)" '1 read-only .* stay in the project'
	equal "$(sheen quota list --json "$W" | jq -c '[.projects[].directory | values]')" "[\"$W/team\"]"

	# One that was limited beforehand keeps to that.
	sheen quota set "$W/team/second" --size 150K
	follow create "$W/team/second" /src
	noise "$A/src/more" 100K
	sheen replica sync "$W/team/first"
	fails_with 'quota exceeded' sheen replica sync "$W/team/second"
	fails_with 'limits to 0' sheen quota clear "$W/team/second"
	sheen quota set "$W/team/second" --size 0
	sheen replica sync "$W/team/second"
	alike "$A/src" "$W/team/second"
	sheen fsck "$W"
}

test_read_only_clones_projects_and_layouts_do_not_stop_a_failback() { # heavy
	local project
	up_both
	mkdir -p "$A/src"/{run/sub,limited}
	echo weights >"$A/src/run/sub/model"
	sheen clone --read-only "$A/src/run" "$A/src/best"
	sheen quota set "$A/src/limited" --files 100
	lfs setstripe -c 3 "$A/src/limited/wide"
	echo one | tee "$A/src/limited/"{wide,leaving} >/dev/null
	project=$(lfs project "$A/src/limited/wide")
	follow create "$W/copy" /src
	equal "$(lfs find "$W/copy" -type f | wc -l)" 4
	sheen clone "$W/copy/run" "$W/mine"
	diff -r "$A/src/run" "$W/mine"
	sheen replica promote "$W/copy"
	fails_with Read-only rm "$W/copy/best/sub/model"
	mv "$W/copy/limited/leaving" "$W/copy/run"
	rm "$A/src/limited/wide"
	sheen clone --read-only "$A/src/run" "$A/src/second"
	fail_back
	alike "$W/copy" "$A/src"
	sheen replica promote "$A/src"
	fails_with Read-only rm "$A/src/best/sub/model"
	equal "$(lfs project "$A/src/limited/wide") $(lfs getstripe -c "$A/src/limited/wide")" "$project 3"
	sheen fsck "$A"
}

test_a_full_copy_stays_whole_and_can_be_promoted() { # heavy
	up >/dev/null
	far_up --targets 1 --target-size 64M
	mkdir "$A/src"
	plant "$A/src"
	follow create "$W/copy" /src
	portrait "$A/src" >first
	rm -r "$A/src/d"
	noise "$A/src/big" $((80 * MIB))
	fails_with 'No space left.*make room.*resync' sheen replica sync "$W/copy"
	shows "$W/copy" first
	sheen replica promote "$W/copy"
	shows "$W/copy" first
	truncate -s "$MIB" "$A/src/big"
	sheen replica resync "$W/copy"
	alike "$A/src" "$W/copy"
	sheen fsck "$W"
}

test_migrations_restores_and_compression_reach_both_sides() { # heavy
	up_both --mdts 2 --compress zstd
	plant "$A/src"
	lfs mkdir -i 0 "$A/src/d/roving"
	seq 300000 >"$A/src/d/roving/text"
	mkdir "$A/src/d/roving/sub"
	setfacl -m u:7:r "$A/src/pipe"
	if ((EUID == 0)); then setfattr -n security.capability -v 0sAQAAAgAgAAAAAAAAAAAAAAAAAAA= "$A/src/big"; fi
	follow create "$W/copy" /src
	equal "$(getfacl -c "$W/copy/pipe")" "$(getfacl -c "$A/src/pipe")"
	sheen snapshot create "$A" first
	lfs migrate -m 1 "$A/src/d/roving"
	truncate -s 100 "$A/src/big"
	truncate -s 3M "$A/src/big"
	mark "$A/src/d/roving/text" 70000 changed
	sheen replica sync "$W/copy"
	alike "$A/src" "$W/copy"
	sheen snapshot restore "$A/src" first
	sheen replica sync "$W/copy"
	alike "$A/src" "$W/copy"

	sheen replica promote "$W/copy"
	lfs migrate -m 0 -d "$A/src/d/roving"
	lfs migrate -m $((1 - $(lfs getdirstripe -m "$W/copy/d/roving"))) "$W/copy/d/roving"
	mark "$A/src/d/roving/text" 90000 lost
	fail_back
	alike "$W/copy" "$A/src"
	sheen fsck "$A"
	sheen fsck "$W"
}

test_a_replica_of_a_replica_never_has_half_a_sync() { # heavy
	up_both
	plant "$A/src"
	follow create "$W/copy" /src
	sheen replica create "$A/third" 127.0.0.1@tcp:/far --keyfile "$FAR/admin.key" --port "$FAR_PORT" --every never
	portrait "$A/src" >first
	shows "$A/third/copy" first
	begin_slow_sync
	fails_with 'middle of a sync' sheen replica sync "$A/third"
	shows "$A/third/copy" first
	sheen replica set "$W/copy" --rate 0
	sheen replica sync "$W/copy"
	sheen replica sync "$A/third"
	alike "$A/src" "$A/third/copy"
}

test_nothing_is_lost_when_either_side_goes_back_to_a_backup() { # heavy
	up_both
	plant "$A/src"
	follow create "$W/copy" /src
	portrait "$A/src" >first
	sheen backup "$A" near.backup
	begin_slow_sync
	sheen backup "$W" far.backup
	sheen replica set "$W/copy" --rate 0
	sheen replica sync "$W/copy"
	echo later >"$A/src/later"
	sheen replica sync "$W/copy"

	sheen down --dir "$FAR"
	sheen restore far.backup --dir "$FAR" --force
	far_up
	sheen replica set "$W/copy" --rate 0
	sheen replica sync "$W/copy"
	alike "$A/src" "$W/copy"

	echo 'only the copy will have this' >"$A/src/last"
	sheen replica sync "$W/copy"
	portrait "$A/src" >last
	down
	sheen restore near.backup --dir "$FS" --force
	up >/dev/null
	matches "$(sheen replica sync "$W/copy")" 'kept in its .snapshot/before-resync'
	shows "$W/copy" first
	shows "$W/copy/.snapshot/$(about "$W/copy" .kept_snapshot)" last
}

test_cold_files_are_read_from_the_bucket() { # heavy
	need_store minio
	up_both
	noise object $((5 * MIB))
	object_put p/d/cold <object
	link --wait
	follow create "$W/copy" /data
	cmp object "$W/copy/d/cold"
	put d/fickle first
	job import "$L"
	put d/fickle second
	fails_with "cannot read 'fickle'.*promote the replica and resync" sheen replica sync "$W/copy"
	job import "$L"
	sheen replica promote "$W/copy"
	equal "$(sheen replica resync "$W/copy" --json | jq .last.bytes) $(cat "$W/copy/d/fickle")" '6 second'
	sheen replica promote "$W/copy"
	fails_with 'linked to a bucket' sheen replica resync "$L" 127.0.0.1@tcp:/far/copy --keyfile "$FAR/admin.key" --port "$FAR_PORT"
}

# Each generation has two files that are alike, which a reader that enters the tree once must find so.
read_pairs() {
	python3 -c 'import os, sys
seen = set()
while not os.path.exists("stop"):
    at = os.open(sys.argv[1], os.O_RDONLY)
    first, second = (os.open(name, os.O_RDONLY, dir_fd=at) for name in ("first", "sub/second"))
    text = os.read(first, 99)
    assert text and text == os.read(second, 99), text
    seen.add(text)
    for fd in at, first, second:
        os.close(fd)
assert len(seen) > 2, seen' "$1"
}

soak_readers_see_whole_snapshots_while_syncs_go_on() {
	local n reader
	up_both --mdts 2
	mkdir -p "$A/src/d/sub"
	echo 0 | tee "$A/src/d/"{first,sub/second} >/dev/null
	follow create "$W/copy" /src
	far_attach "$B" /copy
	read_pairs "$B/d" &
	reader=$!
	for ((n = 1; n <= 300; n++)); do
		echo $n | tee "$A/src/d/"{first,sub/second} >/dev/null
		sheen replica sync "$W/copy" >/dev/null
		equal "$(cat "$B/d/first")" $n
	done
	touch stop
	wait $reader
}

soak_a_long_cut_sends_nothing_again() {
	local before
	up_both
	plant "$A/src"
	follow create "$W/copy" /src
	follow create "$W/undisturbed" /src
	before=$(about "$W/copy" .sent_bytes)
	begin_slow_sync
	down
	await 60 is "$W/copy" '.state == "failing"'
	between "$(about "$W/copy" .running.bytes)" 1000000 $((7 * MIB))
	sheen replica set "$W/copy" --rate 1M
	up >/dev/null
	await 120 is "$W/copy" '.state == "idle"'
	alike "$A/src" "$W/copy"
	between $(($(about "$W/copy" .sent_bytes) - before - $(sync_it "$W/undisturbed"))) 0 "$MIB"
}

soak_a_standby_takes_a_sync_over() {
	local url
	need_postgres
	url=$(new_database)
	up >/dev/null
	mkdir "$A/src" "$W"
	serve "$FAR" --name far --engine "$url" --targets 0 --port "$FAR_PORT"
	serve "$T/second" --engine "$url" --targets 0 --listen 127.0.0.1 --port $((PORT + 2)) --keyfile "$FAR/admin.key"
	serve "$T/store" --join "127.0.0.1:$FAR_PORT" --targets 2 --port $((PORT + 3)) --keyfile "$FAR/admin.key"
	sheen mount -o "port=$FAR_PORT,keyfile=$FAR/admin.key,log=$T/w.log" 127.0.0.1@tcp:/far "$W"
	await 20 has_servers "$W" 'active standby'
	plant "$A/src"
	follow create "$W/copy" /src
	begin_slow_sync
	kill -STOP "$(server_pid "$FAR")"
	sheen replica set "$W/copy" --rate 1M
	await 60 is "$W/copy" '.running.bytes > 4000000'
	kill -CONT "$(server_pid "$FAR")"
	await 60 is "$W/copy" '.state == "idle"'
	alike "$A/src" "$W/copy"
	sheen fsck "$W"
}

ended_or_crashed() { gone "$1" || gone "$2"; }

# through_crash DIR N COMMAND...: the server in DIR crashes at its Nth commit from now. Fails if it has fewer.
through_crash() {
	local server command dir=$1
	server=$(server_pid "$dir")
	echo "after-write-journal:$2" >"$dir.order"
	"${@:3}" >/dev/null 2>&1 &
	command=$!
	await 60 ended_or_crashed $command "$server"
	if rm "$dir.order" 2>/dev/null; then CRASHED=0; else CRASHED=1; fi
	sleep 0.1
	if ((CRASHED)) || gone "$server"; then
		await 20 gone "$server"
		if [[ $dir == "$FS" ]]; then SHEEN_FAILPOINT=$FS.order up >/dev/null; else SHEEN_FAILPOINT=$FAR.order far_up; fi
	fi
	wait $command || :
}

soak_every_step_survives_a_crash() {
	local n
	SHEEN_FAILPOINT=$FS.order up --engine lmdb --lease-term 2s >/dev/null
	SHEEN_FAILPOINT=$FAR.order far_up --engine lmdb --lease-term 2s
	mkdir "$A/src"
	trees churn start 100 "$A/src"
	follow create "$W/copy" /src
	for ((n = 1; n <= 36; n++)); do
		trees churn "$n" 25 "$A/src"
		through_crash "$FAR" $n sheen replica sync "$W/copy"
		await 60 is "$W/copy" '.state == "idle"'
		alike "$A/src" "$W/copy"
		through_crash "$FAR" $((n % 12 + 1)) sheen replica promote "$W/copy"
		await 60 is "$W/copy" '.state == "promoted"'
		trees churn "far $n" 15 "$W/copy"
		trees churn "near $n" 15 "$A/src"
		mkdir "$A/src/only$n"
		portrait "$A/src" >own
		through_crash "$FS" $n fail_back
		await 60 is "$A/src" '.state == "idle"'
		alike "$W/copy" "$A/src"
		shows "$A/src/.snapshot/$(about "$A/src" .kept_snapshot)" own
		sheen replica promote "$A/src"
		follow resync "$W/copy" /src
	done
	sheen fsck "$A"
	sheen fsck "$W"
}

# shellcheck shell=bash
# What each release has stored still opens whole. tests/stored has an archive of each, and the script that makes one.

# shellcheck source=../stored/opening.sh
. "$REPO/tests/stored/opening.sh"
# shellcheck source=mirrors.sh
. "$REPO/tests/system/mirrors.sh"

# with_each_archive FUNCTION: runs it in T, with nothing there but what was unpacked.
with_each_archive() {
	local archive VERSION
	for archive in "$REPO"/tests/stored/*.tar.xz; do
		VERSION=$(basename "$archive" .tar.xz)
		echo "--- $VERSION"
		find "$T" -xdev -mindepth 1 -delete
		tar -xf "$archive" --no-same-owner --no-overwrite-dir
		"$1"
	done
}

# gives_its_facts NAME FUNCTION
gives_its_facts() {
	local missing
	"$2" "$T/on-$1" | sort >now.facts
	missing=$(sort "manifest/$1.facts" | comm -23 - now.facts)
	[[ -z $missing ]] || fail "$1 no longer gives: $missing; but: $(sort "manifest/$1.facts" | comm -13 - now.facts | head -n 50)"
}

# is_as_stored NAME
is_as_stored() {
	gives_its_facts "$1" facts
	portrait "$T/on-$1" | diff "manifest/$1.tree" -
}

# takes_writes NAME FILE...: overwrites a part of each file, and adds one. The snapshots must not show it.
takes_writes() {
	local top=$T/on-$1 file
	noise new 70000
	for file in "${@:2}"; do
		dd if="$top/$file" of=expected bs=1M status=none
		splice new expected 20000
		splice new "$top/$file" 20000
		sync "$top/$file"
		dd if="$top/$file" iflag=direct bs=1M status=none | cmp expected
	done
	store new "$top/new"
	portrait "$top" | grep "^'.snapshot/" | diff <(grep "^'.snapshot/" "manifest/$1.tree") -
}

is_sound() {
	sheen fsck "$1"
	sheen scrub --wait --json "$1" | jq -e '.segments > 0 and .copies_made == 0 and .files_hurt == 0' >/dev/null
}

rules_hold() {
	fails_with 'read-only' touch "$PLAIN/frozen/changed"
	fails_with 'read-only' touch "$PLAIN/bucket/ro/new"
	fails_with 'read-only' touch "$PLAIN/replica/new"
	fails_with 'quota' touch "$PLAIN"/limited/{1..4}
	fails_with 2200 sheen snapshot delete "$PLAIN" one
	fails_with revoked mount_with revoked "$B"
	mount_with reader "$B"
	equal "$(ls "$B")" file
	fails_with 'read-only' touch "$B/new"
	detach "$B"
	mount_with squashed "$B"
	touch "$B/audited"
	detach "$B"
	equal "$(stat -c %u "$PLAIN/confined/audited")" "$ORPHANS_OWNER"
	await 30 grep -q /confined/audited plain/audit/access.jsonl
}

# cache_serves NAME PORT
cache_serves() {
	mount_cached "$@"
	cmp "$B/${CACHED[$1]}" "$T/on-$1/${CACHED[$1]}"
	matches "$(status_of "$B" '.client.disk_cache | "\(.hits) hits, \(.misses) misses, \(.errors) errors"')" \
		'^[1-9][0-9]* hits, 0 misses, 0 errors'
	detach "$B"
}

# With the stored key and credentials.
data_still_moves() {
	sheen replica sync "$PLAIN/replica"
	cmp "$SECRET/data/compressed" "$PLAIN/replica/compressed"
	sheen export --wait --verify "$SECRET/bucket/rw"
	object_get "$(grep -o '^[^ ]*/secret/rw/dirty' bucket/index)" | cmp "$SECRET/bucket/rw/dirty"
}

# All that has changed since the backup is in crash.
backup_restores() {
	sheen down --dir plain
	sheen restore plain.backup --dir plain --force
	sheen up "$PLAIN" --dir plain
	portrait "$PLAIN" | grep -v "^'./crash" | diff <(grep -v "^'./crash" manifest/plain.tree) -
	equal "$(ls "$PLAIN/crash") $(head -c 6 "$PLAIN/crash/only-in-the-backup")" 'only-in-the-backup backup'
	sheen fsck --repair "$PLAIN"
}

check_lmdb() {
	local name
	if grep -qaF only-in-the-journal plain/mdt0/data.mdb; then fail "the journal has been applied"; fi
	fill_bucket bucket
	start_secret
	start_plain
	is_as_stored plain
	is_as_stored secret
	rules_hold
	if [[ $VERSION != 0.[45].0 ]]; then
		cache_serves plain "$PLAIN_PORT"
		cache_serves secret "$SECRET_PORT"
	fi
	takes_writes plain data/{inline,packed.1,striped,progressive,mirrored,lz4,zstd} first/moved/file history/changed clone
	takes_writes secret data/{inline,compressed,bare}
	data_still_moves
	is_sound "$PLAIN"
	is_sound "$SECRET"
	backup_restores
	for name in plain storage secret; do sheen down --dir $name; done
}

check_postgresql() {
	start_postgresql
	is_as_stored postgresql
	takes_writes postgresql data names/file
	is_sound "$ON_POSTGRESQL"
	sheen down --dir postgresql
}

# is_finished NAME
is_finished() {
	gives_its_facts "$1" interrupted_facts
	has_its_bytes "$1"
	sheen fsck "$T/on-$1"
}

# is_exported PATH: from LINKED, to the present store.
is_exported() { object_get "$(interrupted_top)/$1" 2>/dev/null | cmp -s "$LINKED/$1"; }
is_dirty() { [[ $(sheen lfs hsm_state "$1") == *dirty* ]]; }
is_released() { sheen lfs hsm_release "$1" 2>/dev/null; }

# With the stored credentials. Its cold files have been read by now.
azure_link_works() {
	local STORE=azurite
	is_exported azure/waiting/new
	sheen export --wait --verify "$LINKED/azure"
	is_exported azure/changed
	fails_with 'BlobNotFound|not exist' object_head "$(interrupted_top)/azure/private"
}

# The import had only begun.
import_has_gone_on() {
	equal "$(cd "$LINKED/importing/abroad" && echo * deep/*)" 'deep later deep/file'
	matches "$(object_list "$(interrupted_top)/reports/")" '\.csv$'
	echo new >"$LINKED/importing/new"
	await 30 is_exported importing/new
}

# A late deletion then takes one object, and the fences lapse.
fences_hold() {
	fails_with unanswered sheen lfs hsm_release "$LINKED/fenced/hit"
	fails_with unanswered sheen lfs hsm_release "$LINKED/fenced/missed"
	sheen lfs hsm_release "$LINKED/fenced/free"
	object_delete "$(interrupted_top)/fenced/hit"
	sheen down --dir linked
	SHEEN_FENCE_SECONDS=0 start_interrupted linked
	await 30 is_dirty "$LINKED/fenced/hit"
	await 30 is_released "$LINKED/fenced/missed"
	sheen export --wait "$LINKED/fenced"
	is_exported fenced/hit
	is_exported fenced/missed
}

check_linked() {
	start_azure
	fails_with 'BlobNotFound|not exist' object_head "$(interrupted_top)/azure/waiting/new"
	# shellcheck disable=SC2034 # for stores.sh
	STORE=minio
	# By the clock, they lapsed half an hour after the archive was made.
	SHEEN_FENCE_SECONDS=1800 start_interrupted linked
	is_finished linked
	azure_link_works
	import_has_gone_on
	fences_hold
	sheen down --dir linked
	STORE=azurite stop_store
}

has_moved_both() { sheen job show --json "$DRAINING" 1 | jq -e '.percent == 100 or .note != null' >/dev/null; }

check_draining() {
	start_interrupted draining
	await 30 has_moved_both
	has_copies 'moved at 0' 2
	forget_backup "$DRAINING"
	await 30 is_bare draining/ost0
	is_finished draining
	equal "$(copies_of 'moved at 0') $(copies_of 'claimed at 0')" '1 1'
	sheen down --dir draining
}

mount_as_former_admin() {
	mkdir -p "$B"
	sheen mount -o "port=$FREEING_PORT,keyfile=$T/keys/former-admin,log=$T/former.log" 127.0.0.1@tcp:/test-freeing "$B"
}

# A server that has missed the rotation learns the new key from Fkeys-next.
check_freeing() {
	has_copies disused 1
	mv freeing/admin.key keys/next-admin
	install -m 600 keys/former-admin freeing/admin.key
	start_interrupted freeing
	await 30 cmp -s keys/next-admin freeing/admin.key
	await 30 has_copies disused 0
	is_finished freeing
	mount_as_former_admin
	detach "$B"
	sheen key rotate --admin --retire --dir freeing
	fails_with 'key' mount_as_former_admin
	sheen down --dir freeing
}

check_bucket_mount() {
	matches "$(mount_bucket 2>&1)" resuming
	equal "$(ls "$BUCKET_MOUNT/unlisted")" file
	has_its_bytes bucket-mount
	cp "$BUCKET_MOUNT/unexported" expected
	unmount "$BUCKET_MOUNT"
	await 60 gone "$(warden_pid)"
	object_get "$(interrupted_top)/mounted/unexported" | cmp expected
	equal "$(ls bucket-mount)" ''
}

replica_has() { [[ $(cd "$COPYING/replica" && echo *) == "$1" ]]; }

# The replica shows its last whole sync while its source is away. Without its intent, the export would take its own object
# for another program's.
check_copying() {
	start_interrupted copying
	await 30 no_job_runs "$COPYING"
	equal "$(sheen job list --json "$COPYING" | jq -r 'last | .kind + " " + .state')" 'export done'
	has_its_bytes copying
	sheen lfs hsm_release "$COPYING/exporting/file"
	has_its_bytes copying
	replica_has old-name
	sheen replica set "$COPYING/replica" --rate 0
	equal "$(copies_of unpruned) $(copies_of intended)" '1 1'
	start_interrupted cloning
	await 60 replica_has 'arriving new-name'
	diff -r "$CLONING/source" "$COPYING/replica"
	sheen replica delete "$COPYING/replica" # its snapshot would keep what check_cloning removes
	sheen fsck "$COPYING"
	sheen down --dir copying
}

# While the intent lasts, its segment cannot be freed.
check_cloning() {
	has_its_bytes cloning
	await 30 has_copies unpruned 0
	equal "$(stat -c %s "$CLONING/to/clone") $(head -c 8 "$CLONING/from/intended")" '0 intended'
	rm "$CLONING/from/intended"
	await 30 has_copies intended 0
	sheen fsck "$CLONING"
	sheen down --dir cloning
}

check_interrupted() {
	[[ $VERSION != 0.[45].0 ]] || return 0
	fill_bucket interrupted-bucket
	check_linked
	check_draining
	check_freeing
	check_bucket_mount
	check_copying
	check_cloning
}

# Nothing but its stored credentials lets a link list its prefix.
each_source_works() {
	local link links=("$CONNECTED"/{s3,az}-*)
	equal "${#links[@]}" 9
	touch vault/blob
	for link in "${links[@]}"; do
		if [[ $link == */s3-* ]]; then object_put "$(connected_top)/${link##*/}/blob" </dev/null; fi
		sheen import --wait "$link"
		equal "$(ls "$link")" blob
	done
}

# announce NAME: makes that object, and prints the notification.
announce() {
	local key
	key=$(connected_top)/notified/$1
	object_put "$key" </dev/null
	jq -nc --arg key "$key" '{Records: [{eventSource: "aws:s3", eventName: "ObjectCreated:Put",
		s3: {bucket: {name: "bucket"}, object: {key: $key}}}]}'
}

# A listing may bring the files first, so the message must also be taken, and the post accepted.
notifications_arrive() {
	announce queued >message
	mv message vault
	await 30 test ! -e vault/message
	await 30 test -e "$CONNECTED/notified/queued"
	announce posted | curl -fsS --noproxy '*' --data-binary @- "127.0.0.1:$WEBHOOK_PORT"
	await 30 test -e "$CONNECTED/notified/posted"
}

# The driver answers as it did then, but erases a volume whose record does not say that it is ready.
volumes_are_known() {
	local volume snapshot
	volume=$(jq -r .volume.volume_id manifest/volume.json) snapshot=$(jq -r .snapshot.snapshot_id manifest/snapshot.json)
	start_driver
	create_volume pvc-stored | diff manifest/volume.json -
	create_snapshot "$volume" | diff manifest/snapshot.json -
	create_volume restored "{volume_content_source: {snapshot: {snapshot_id: \"$snapshot\"}}}"
	cmp manifest/snapshot.file "$VOLUMES/restored/data/file"
	equal "$(stat -c %s "$VOLUMES/pvc-stored/data/file")" 5000
	csi DeleteVolume "{volume_id: \"$volume\"}"
	equal "$(cd "$VOLUMES" && echo *)" 'restored restored.json'
	stop_driver
}

check_connected() {
	[[ $VERSION != 0.[45].0 ]] || return 0
	start_services
	# shellcheck disable=SC2119 # only the maker gives flags
	start_connected
	is_as_stored connected
	notifications_arrive
	each_source_works
	volumes_are_known
	sheen fsck "$CONNECTED"
	sheen down --dir connected
	stop_services
}

test_each_archive_opens_whole_and_takes_writes() { # heavy
	need_root
	need_fuse
	start_bucket
	with_each_archive check_lmdb
}

test_each_archive_opens_whole_on_postgresql() { # heavy
	need_root
	need_fuse
	need_postgres
	with_each_archive check_postgresql
}

test_work_that_each_archive_has_cut_short_is_finished() { # heavy
	need_root
	need_fuse
	start_bucket
	with_each_archive check_interrupted
}

test_each_archive_reaches_its_vault_buckets_queue_and_volumes() { # heavy
	need_root
	need_fuse
	[[ -d /usr/lib/python3/dist-packages/grpc ]] || skip "needs python3-grpcio"
	start_bucket
	with_each_archive check_connected
}

add_forms() {
	local mdt
	for mdt in */mdt0; do USED+=$(tool-stored "$mdt")$'\n'; done
}

known_forms() {
	tool-stored
	sed -nE "s/^\tTABLE_\w+ = '(.)'.*/table \1/p" "$REPO/src/format/records.h"
	sed -nE 's/^#define NOTE_([A-Z_]+)\s.*/note \1/p' "$REPO/src/mover/notes.h"
}

test_some_archive_uses_each_feature_bit_table_and_note() {
	local USED='' unused
	with_each_archive add_forms
	unused=$(comm -23 <(known_forms | sort) <(sort -u <<<"$USED") | paste -sd,)
	[[ -z $unused ]] || fail "no archive uses $unused; add a step to tests/stored/contents.sh, and run tests/stored/make"
	matches "$(known_forms | xargs)" 'feature 12 .*table y .*note TWIN'
}

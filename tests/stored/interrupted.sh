# shellcheck shell=bash disable=SC2034,SC2153 # stores.sh has and uses the variables
# The part of an archive that is work cut short. A server takes that up as it starts, so each crash has a small file
# system of its own. It uses contents.sh.

# shellcheck source=../system/mirrors.sh
. "$REPO/tests/system/mirrors.sh"

# up_to_crash NAME [FLAG...]: whoever opens it waits out the lease term.
up_to_crash() { SHEEN_FAILPOINT=$ORDER sheen up "$T/on-$1" --dir "$1" --lease-term 1s --http off "${@:2}"; }

# crash_at NAME POINT COMMAND...: the command leads the server there. Its mount dies too, as does any at BYSTANDER.
crash_at() {
	local pids server command mount dying=("$T/on-$1" ${BYSTANDER:+"$BYSTANDER"})
	mapfile -t pids < <(for mount in "${dying[@]}"; do mount_pids "$mount"; done)
	server=$(server_pid "$1")
	echo "$2" >"$ORDER"
	{ "${@:3}" || :; } &>/dev/null &
	command=$!
	await 30 gone "$server"
	kill_hard "${pids[@]}"
	wait "$command" || :
	umount -cil "${dying[@]}"
}

# has_stored DIR FORM...: as tool-stored names them.
has_stored() {
	local form forms
	forms=$("$BIN/tool-stored" "$1/mdt0")
	for form in "${@:2}"; do grep -qx "$form" <<<"$forms" || fail "$1 has no $form"; done
}

# offer FILE KEY [NAME=VALUE...]: an object that is to be that file, which is named from T.
offer() {
	mkdir -p "$MODEL/${1%/*}"
	text "$1" 9000 | tee "$MODEL/$1" | object_put "$(interrupted_top)/$2" "${@:3}"
}

link_s3() { in_bucket_env sheen link "s3://bucket/$(interrupted_top)/$1" "$LINKED/$1" "${@:2}"; }

# Leaves an export and a request to load, both waiting for the store.
fill_azure_link() {
	local name
	start_azure
	for name in cold asked-for deep/cold; do offer "on-linked/azure/$name" "azure/$name" owner=1000 permissions=0640; done
	(eval "$AZURITE_ENV" && sheen link "az://bucket/$(interrupted_top)/azure" azure --wait)
	for name in released changed marked-dirty marked-lost made/file; do write "azure/$name" 7000; done
	ln -s released azure/symlink
	sheen export --wait azure
	sheen release --wait azure/released
	lfs hsm_set --dirty azure/marked-dirty
	lfs hsm_set --lost azure/marked-lost
	write azure/private 10
	lfs hsm_set --noarchive azure/private
	write azure/changed 10 100
	write azure/waiting/new 7000
	stop_store
	STORE=minio
	sheen export --verify azure/waiting
	lfs hsm_restore azure/asked-for
}

# A deletion that had to be sent again may yet arrive. The link that is kept does not lead through the proxy.
fill_fences() {
	local name
	(start_proxy && sheen link "s3://bucket/$(interrupted_top)/fenced" fenced --wait)
	PROXY=http://127.0.0.1:$(<"$STORES/proxy.port") PROXY_CA=/dev/null
	for name in hit missed free; do write "fenced/$name" 5000; done
	sheen export --wait fenced
	for name in hit missed; do
		rm "fenced/$name"
		proxy_fault drop on=delete count=1
		sheen export --wait --delete fenced
		write "fenced/$name" 5000
	done
	sheen export --wait fenced
	link_s3 fenced --wait
	stop_proxy
}

# The crash is in a first import, of a directory on another MDT than its link. Names arrive there one by one: deep is
# unlisted, and gone has its twin in transit. Only by that can the import tell, as it goes on, that the object was deleted.
make_linked() {
	local gone
	gone=$(interrupted_top)/importing/abroad/gone
	up_to_crash linked --name test-linked --port "$LINKED_PORT" --mdts 2 --targets 1
	offer on-linked/importing/abroad/later importing/abroad/later
	offer on-linked/importing/abroad/deep/file importing/abroad/deep/file
	echo gone | object_put "$gone"
	object_put "${gone%gone}" </dev/null # or auto-export would race with the import to send this marker
	lfs mkdir -i 0 "$LINKED/importing"
	lfs mkdir -i 1 "$LINKED/importing/abroad"
	cd "$LINKED" || exit
	fill_fences
	fill_azure_link
	equal "$(sheen job list --json . | jq -r 'last | .kind + " " + .state')" 'export running'
	cd "$T" || exit
	crash_at linked after-graft:2 link_s3 importing --auto-import new,deleted --import-every 1d --auto-export new --settle 1s \
		--release-after 3650d --log-to "s3://bucket/$(interrupted_top)/reports"
	has_stored linked 'note '{REQUEST,UNLISTED,FENCE,TRANSIT}
	grep -rqaF abroad/gone linked/mdt0 || fail "gone had not been imported"
	object_delete "$gone"
}

# One segment has moved, and a backup keeps the stray that it left. The other has been copied under a claim.
make_draining() {
	local name
	for name in moved claimed; do
		up_to_crash draining --name test-draining --port "$DRAINING_PORT" --targets 2
		inside "$DRAINING" laid "$name" 50000 -i 0
		sheen down --dir draining # which seals the segment
	done
	up_to_crash draining
	sheen backup "$DRAINING" draining.backup
	crash_at draining after-mend-frame:2 sheen target drain "$DRAINING" 0
	has_stored draining 'table y'
	equal "$(copies_of 'moved at 0') $(copies_of 'claimed at 0')" '2 2'
}

differ() { ! cmp -s "$@"; }

# has_reaped NAME: its rows can be read only while it is stopped.
has_reaped() {
	local forms
	sheen down --dir "$1"
	forms=$("$BIN/tool-stored" "$1/mdt0")
	up_to_crash "$1"
	[[ $forms != *'table o'* ]]
}

# One MDT has dropped the last piece of another's segment, and has yet to tell it. The admin key is half rotated.
make_freeing() {
	up_to_crash freeing --name test-freeing --port "$FREEING_PORT" --mdts 2 --targets 1
	lfs mkdir -i 0 "$FREEING/moved"
	text disused 50000 | store /dev/stdin "$FREEING/moved/disused"
	sheen down --dir freeing # so that the next file has another segment
	up_to_crash freeing
	inside "$FREEING" write moved/kept 50000
	lfs migrate -m 1 "$FREEING/moved"
	await 30 has_reaped freeing # the inodes that the migration has left, or the crash would come at those
	cp -p freeing/admin.key keys/former-admin
	sheen key rotate --admin --dir freeing
	await 30 differ freeing/admin.key keys/former-admin
	crash_at freeing after-reap-orphan rm "$FREEING/moved/disused"
	has_stored freeing 'table g' 'row Fkeys-next'
	has_copies disused 1
}

# Its link is lazy, so a directory stays unlisted. It ends with a file that the bucket has not got.
make_bucket_mount() {
	offer on-bucket-mount/unlisted/file mounted/unlisted/file
	mount_bucket
	equal "$(ls "$BUCKET_MOUNT")" unlisted
	kill_hard "$(warden_pid)"
	stop_store
	inside "$BUCKET_MOUNT" write unexported 5000
	detach "$BUCKET_MOUNT"
	sheen down --dir bucket-mount/*
	restart_store
	has_stored bucket-mount/* 'note UNLISTED'
}

# A replica is held up by its rate, with a name changed and a file begun. The crash is in an export, between an object
# and the twin that would replace its intent.
make_copying() {
	up_to_crash cloning --name test-cloning --port "$CLONING_PORT" --mdts 2 --targets 1
	up_to_crash copying --name test-copying --port "$COPYING_PORT" --targets 1
	text renamed 300 | inside "$CLONING" install -D -m 644 /dev/stdin source/old-name
	sheen replica create "$COPYING/replica" 127.0.0.1@tcp:/test-cloning/source --port "$CLONING_PORT" \
		--keyfile cloning/admin.key --every never --rate 64K
	in_bucket_env sheen link "s3://bucket/$(interrupted_top)/exporting" "$COPYING/exporting" --wait
	sheen export --wait "$COPYING/exporting" # its marker
	inside "$COPYING" write exporting/file 5000
	mv "$CLONING"/source/{old,new}-name
	inside "$CLONING" write source/arriving $((4 * MIB))
	sheen replica sync --no-wait "$COPYING/replica"
	await 30 grep -rqaF arriving copying/mdt0
	crash_at copying after-write-object sheen export "$COPYING/exporting"
	object_exists "$(interrupted_top)/exporting/file"
}

clone_into() {
	/usr/bin/python3 -Sc 'import os, sys
os.copy_file_range(os.open(sys.argv[1], os.O_RDONLY), os.open(sys.argv[2], os.O_WRONLY), 1 << 20)' "$@"
}

# A deleted snapshot is unpruned, since a file in it is open. The crash is in a clone from another MDT, after its intent.
make_cloning() {
	lfs mkdir -i 0 "$CLONING/to"
	lfs mkdir -i 1 "$CLONING/from"
	text unpruned 50000 | store /dev/stdin "$CLONING/to/unpruned"
	sheen snapshot create "$CLONING" deleted
	rm "$CLONING/to/unpruned"
	exec 5<"$CLONING/.snapshot/deleted/to/unpruned"
	sheen snapshot delete "$CLONING" deleted
	text intended 50000 | store /dev/stdin "$CLONING/from/intended"
	store /dev/null "$CLONING/to/clone"
	crash_at cloning before-apply-change clone_into "$CLONING/from/intended" "$CLONING/to/clone"
	exec 5<&-
	has_stored cloning intent
	equal "$(copies_of unpruned) $(copies_of intended)" '1 1'
}

make_interrupted() {
	make_linked
	make_draining
	make_freeing
	make_bucket_mount
	make_copying
	make_cloning
	keep_bucket interrupted-bucket "$(interrupted_top)/"
	# Only Azurite can give its blobs the ETags that the link knows them by.
	cp -a "$STORES/azurite/data" azurite
	cp -a linked draining freeing bucket-mount copying cloning interrupted-bucket azurite "$KEPT"
	(cd "$MODEL" && find on-{linked,draining,freeing,bucket-mount,copying,cloning} -type f -exec sha256sum {} + | sort -k 2) \
		>"$KEPT/manifest/interrupted.sums"
}

describe_interrupted() {
	local name
	start_azure
	SHEEN_FENCE_SECONDS=1800 start_interrupted linked
	start_interrupted freeing
	start_interrupted draining
	forget_backup "$DRAINING"
	for name in linked freeing draining; do interrupted_facts "$T/on-$name" >"$KEPT/manifest/$name.facts"; done
	for name in linked freeing draining; do has_its_bytes "$name" "$KEPT"; done
}

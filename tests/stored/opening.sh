# shellcheck shell=bash disable=SC2034,SC2153 # the maker and the test use the variables, and stores.sh has STORES
# Starting an archive's file systems, unpacked in T, and describing them. For tests/stored/make and system/stored.
#
# A manifest is what these print. Every archive is checked by them, so a line that they print may never change.

PLAIN=$T/on-plain SECRET=$T/on-secret ON_POSTGRESQL=$T/on-postgresql # the mounts
LINKED=$T/on-linked DRAINING=$T/on-draining FREEING=$T/on-freeing BUCKET_MOUNT=$T/on-bucket-mount
COPYING=$T/on-copying CLONING=$T/on-cloning CONNECTED=$T/on-connected
# These are stored, in links, replicas and the map of targets. They are in a network namespace of our own.
PLAIN_PORT=9001 STORAGE_PORT=9002 SECRET_PORT=9003 POSTGRESQL_PORT=9004 BUCKET_PORT=9005
AZURITE_PORT=9006 LINKED_PORT=9007 DRAINING_PORT=9008 FREEING_PORT=9009 COPYING_PORT=9010 CLONING_PORT=9011
CONNECTED_PORT=9012 SERVICES_PORT=9013 WEBHOOK_PORT=9014
ORPHANS_OWNER=4242
declare -A CACHED=([plain]=data/mirrored [secret]=data/compressed) # the file that each disk cache has

start_bucket() {
	mkdir -p "$STORES/minio"
	echo $BUCKET_PORT >"$STORES/minio/port"
	need_store minio
	# Or a link that had lost its credentials would find them here.
	BUCKET_ENV=$(declare -p "${!AWS_@}")
	unset "${!AWS_@}"
}

in_bucket_env() { (eval "$BUCKET_ENV" && "$@"); }

# With the archive's blobs, if T has them. The object_ functions then lead there, until STORE is set to minio.
start_azure() {
	STORE=azurite
	mkdir -p "$STORES/azurite"
	echo $AZURITE_PORT >"$STORES/azurite/port"
	if [[ -d $T/azurite ]]; then
		rm -rf "$STORES/azurite/data"
		cp -a "$T/azurite" "$STORES/azurite/data"
		stores start "$STORES/azurite" azurite || exit # as skipped, if it is not installed
	fi
	need_store azurite
	AZURITE_ENV=$(declare -p "${!AZURE_@}")
	unset "${!AZURE_@}"
}

# fill_bucket DIR: each line of DIR/index is a key and its metadata, and DIR/N has the bytes of line N.
fill_bucket() {
	local words n=0
	while read -ra words; do
		n=$((n + 1))
		object_put "${words[@]}" <"$1/$n"
	done <"$1/index"
}

has_no_orphan() { sheen quota list --json "$PLAIN" | jq -e "all(.users[]; .id != $ORPHANS_OWNER)" >/dev/null; }
is_healthy() { [[ $(status_of "$1" .health) == healthy ]]; }

start_secret() { sheen up "$SECRET" --dir secret --encrypt-key "$T/keys/encryption"; }

start_plain() {
	sheen up "$PLAIN" --dir plain
	serve "$T/storage"
	await 60 has_no_orphan
	await 60 is_healthy "$PLAIN"
}

start_postgresql() {
	local name=opened$RANDOM$RANDOM url
	sql "CREATE DATABASE $name"
	url=$(postgres url "$PG" "$name")
	postgres as psql -Xq -v ON_ERROR_STOP=1 "$url" <postgresql.sql >/dev/null
	sheen up "$ON_POSTGRESQL" --dir postgresql --engine "$url"
}

# mount_with KEY DIR
mount_with() {
	mkdir -p "$2"
	sheen mount -o "port=$PLAIN_PORT,keyfile=$T/keys/$1,log=$T/$1.log" 127.0.0.1@tcp:/test-plain "$2"
}

# mount_cached NAME PORT: at B, with its disk cache.
mount_cached() {
	mkdir -p "$B"
	sheen mount -o "port=$2,keyfile=$T/$1/client.key,log=$T/cached.log,cache_dir=$T/cache-$1,cache_size=64M" \
		"127.0.0.1@tcp:/test-$1" "$B"
}

# ---- what interrupted.sh has left, in archives from 0.5.1 on ----

interrupted_top() { echo "$VERSION-interrupted"; } # in both stores
start_interrupted() { sheen up "$T/on-$1" --dir "$1"; }
no_job_runs() { sheen job list --json "$1" | jq -e 'all(.state != "running")' >/dev/null; }
no_request_waits() { [[ $(sheen lfs hsm_action "$LINKED/azure/asked-for") == *NOOP ]]; }
forget_backup() { sheen backup --delete "$(sheen backup --list --json "$1" | jq -r '.backups[0].id')" "$1"; }
warden_pid() { sed -nE 's/.*process ([0-9]+) keeps .*/\1/p' "$T/bucket-mount.log"; }

mount_bucket() {
	mkdir "$BUCKET_MOUNT"
	in_bucket_env sheen mount --tmp-path "$T/bucket-mount" -o "log=$T/bucket-mount.log" \
		"s3://bucket/$(interrupted_top)/mounted" "$BUCKET_MOUNT"
}

# has_its_bytes NAME [ARCHIVE]: in place of a portrait, since what is finished on opening has new times and numbers.
has_its_bytes() { grep " on-$1/" "${2:-$T}/manifest/interrupted.sums" | sha256sum --check --quiet; }

# ---- what connected.sh has made, in archives from 0.5.1 on ----

SERVICES=http://127.0.0.1:$SERVICES_PORT VOLUMES=$CONNECTED/kubernetes/volumes
IDENTITIES=/etc/sheen-test # links store the paths of token files, so this leads to T/identities

connected_top() { echo "$VERSION-connected"; }
listens() { [[ $(ss -Hl "$@") ]]; }

start_services() {
	if [[ ! -L $IDENTITIES ]]; then
		shadow /etc
		ln -s "$T/identities" $IDENTITIES
	fi
	(eval "$BUCKET_ENV" && exec /usr/bin/python3 -BSE "$REPO/tests/stored/services.py" vault $SERVICES_PORT 2>services.log) &
	SERVICES_PID=$!
	await 30 listens -t "sport = $SERVICES_PORT"
}

stop_services() {
	kill "$SERVICES_PID"
	wait "$SERVICES_PID" || :
}

# start_connected [FLAG...]: a vault's credentials are never stored. The container refuses the token that these get.
start_connected() {
	AZURE_AUTHORITY_HOST=$SERVICES AZURE_TENANT_ID=tenant AZURE_CLIENT_ID=client AZURE_CLIENT_SECRET=secret \
		sheen up "$CONNECTED" --dir connected --http off "$@"
}

start_driver() {
	sheen csi --endpoint "unix://$T/csi.sock" --dir csi --node-id node 2>csi.log &
	DRIVER_PID=$!
	await 30 listens -x src "$T/csi.sock"
}

stop_driver() { kill "$DRIVER_PID" && wait "$DRIVER_PID"; }

# csi METHOD REQUEST: which is a filter for jq, and gets the admin key.
csi() {
	/usr/bin/python3 -B "$REPO/tests/system/tools/csi.py" "$T/csi.sock" "$1" \
		"$(jq -n --rawfile key connected/admin.key "$2"' + {secrets: {key: $key}}')"
}

# create_volume NAME [MORE]
create_volume() {
	csi CreateVolume "{name: \"$1\", capacity_range: {required_bytes: $((8 * MIB))},
		volume_capabilities: [{mount: {}, access_mode: {mode: 5}}],
		parameters: {\"mgs-ip-address\": \"127.0.0.1\", port: \"$CONNECTED_PORT\", \"fs-name\": \"test-connected\",
			files: \"100\"}} + ${2:-null}"
}

create_snapshot() { csi CreateSnapshot "{name: \"snapshot-stored\", source_volume_id: \"$1\"}"; }

# ---- manifests ----

# portrait MOUNT: every name, attribute and byte, now and in each snapshot that was taken by hand.
portrait() {
	local tops
	mapfile -t tops < <(sheen snapshot list --json "$1" | jq -r '.snapshots[] | select(.kind == "manual") | ".snapshot/" + .name')
	(cd "$1" && /usr/bin/python3 -SE "$REPO/tests/stored/portrait.py" . "${tops[@]}")
}

# fact NAME FILTER COMMAND...: a line for each value in what the jq filter leaves of the command's output.
# A later release may print more lines, and so have more fields and more facts.
fact() {
	local said
	said=$("${@:3}")
	jq -r --arg name "$1" "$2"' | . as $all | paths((iterables | length == 0) // (scalars | true)) as $path |
		"\($name)\($path | tojson) = \($all | getpath($path) | tojson)"' <<<"${said//"$T/"/}"
}

as_lines() { "$@" | jq -Rn '[inputs]'; }
layouts() { sheen lfs getstripe --json -r "$1" | jq -s 'INDEX(.path)'; }
projects() { sheen lfs project --json -r "$1" | jq -s 'INDEX(.path)'; }
unexported() { sheen unexported --json "$1" 2>/dev/null || :; }
all_jobs() { sheen job list --json "$1" | jq '.[].id' | xargs -rn 1 sheen job show --json "$1" | jq -s 'INDEX(.id)'; }

link_facts() {
	fact links 'map(del(.state, .trouble, .imported, .exported, .released, .loaded_bytes, .waiting, .imported_at, .exported_at))' \
		sheen link list --json "$1"
}

# facts MOUNT: its settings and records, less what follows from the clock, the machine or a message's wording.
# Reading loads cold files, so this comes before its portrait.
facts() {
	fact status '{name, encrypted, mirrors: .copies.mirrors, mdts: (.mdts | length),
		targets: (.targets | map({index, address, zone, state, pools}))}' sheen status --json "$1"
	fact layouts 'map_values(select(.path | endswith("/listed-targets")) // del(.. | .targets?, .stripe_offset?))' layouts "$1"
	fact projects . projects "$1"
	fact snapshots '.snapshots | map(del(.frees_bytes)) | INDEX(.name)' sheen snapshot list --json "$1"
	fact policy . sheen snapshot policy --json "$1"
	fact quotas 'map_values(map(del(.name)) | INDEX(.id))' sheen quota list --json "$1"
	fact keys . sheen key list --json "$1"
	fact squash . sheen squash --json "$1"
	fact audit . sheen audit list --json "$1"
	fact config 'del(.["repair-after", "repair-rate", "scrub-every", "lease-term"])' sheen config get --json "$1"
	fact limits '.limits | map(del(.bytes_per_second_now, .ops_per_second_now, select(.kind == "user").name))' \
		sheen limit --json "$1"
	fact backups . sheen backup --list --json "$1"
	fact jobs 'map_values(del(.note, .report[]?.reason))' all_jobs "$1"
	fact replicas '.replicas | map(del(.lag_seconds, .last.seconds)) | INDEX(.path)' sheen replica status --json "$1"
	link_facts "$1"
	if [[ -d $1/bucket ]]; then
		fact hsm sort as_lines find "$1/bucket" -type f -exec sheen lfs hsm_state {} +
		fact unexported '[.files[].path] | sort' unexported "$1/bucket"
	fi
}

# interrupted_facts MOUNT: once its work has been finished, and before anything is read.
interrupted_facts() {
	await 60 no_job_runs "$1"
	fact jobs 'map_values({kind, state, target, inode, started, segments_missed, files_hurt})' all_jobs "$1"
	fact keys . sheen key list --json "$1"
	[[ $1 == "$LINKED" ]] || return 0
	await 60 no_request_waits
	link_facts "$1"
	fact hsm sort as_lines find "$1" -type f -exec sheen lfs hsm_state {} +
	fact names sort as_lines find "$1" -printf '%P %M %U:%G %l\n'
	fact unexported '[.files[].path] | sort' unexported "$1"
}

# shellcheck shell=bash
# What the tests of mirrors, jobs and targets share.

health() { status_of "${1:-$A}" .health; }
is_health() { [[ $(health "${2:-$A}") == "$1" ]]; }

# copies_of TEXT: how many segment files hold it, on any server.
copies_of() { { grep -RlaF -- "$1" "$T"/*/ost*/ 2>/dev/null || :; } | wc -l; }
has_copies() { (($(copies_of "$1") == $2)); }
holds() { [[ -n $(segments_with "$1" "$2") ]]; }
is_bare() { [[ -z $(find "$@" -mindepth 2 -type f 2>/dev/null) ]]; }

# marked FILE SIZE TEXT: noise that has the text at its start.
marked() {
	noise "$1" "$2"
	mark "$1" 0 "$3"
}

# spoil SEGMENT TEXT: changes one byte of the text, on the disk.
spoil() {
	local at
	at=$(grep -obaF -- "$2" "$1" | awk -F: 'NR == 1 { print $1 }')
	mark "$1" "$at" '#'
	sync "$1"
}

# reads_back FILE...: a mount that has cached nothing finds each as it is in T.
reads_back() {
	local file
	attach "$T/cold"
	for file; do cmp "$T/${file##*/}" "$T/cold/$file"; done
	detach "$T/cold"
}

# storage N [FLAG...]: starts storage server N, from 1 to 3, in T/sN.
storage() { serve "$T/s$1" --port $((PORT + $1)) --join "127.0.0.1:$PORT" --keyfile "$FS/admin.key" "${@:2}"; }

# cluster SERVERS TARGETS [FLAG...]: a manager with no targets, and storage servers in zones z1, z2 and so on.
cluster() {
	local i
	need_fuse
	serve "$FS" --port "$PORT" --targets 0 "${@:3}"
	for ((i = 1; i <= $1; i++)); do storage "$i" --targets "$2" --zone "z$i"; done
	attach "$A" "keyfile=$FS/admin.key"
}

# redundant_cluster [FLAG...]: two mirrors. FS and s1 take turns at the metadata, in PostgreSQL, and have those
# flags. They and the storage server s2 have a target each.
redundant_cluster() {
	local url
	need_fuse
	need_postgres
	url=$(new_database)
	serve "$FS" --engine "$url" --port "$PORT" --targets 1 --mirrors 2 "$@"
	serve "$T/s1" --engine "$url" --port $((PORT + 1)) --targets 1 --listen 127.0.0.1 --keyfile "$FS/admin.key" "$@"
	storage 2 --targets 1
}

job_field() { sheen job show --json "$A" "$1" | jq -r "$2"; }
last_job() { sheen job list --json "$A" | jq -r "last | $1"; }
job_has() { [[ $(job_field "$1" "$2") == true ]]; }
target_field() { sheen target list --json "$A" | jq -r ".[$1]$2"; }

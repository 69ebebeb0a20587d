# shellcheck shell=bash
# What tests/stored/make puts in an archive. For a new stored form, add a step to fill_plain or set_up_plain, and a
# line to `facts` in opening.sh that shows it. Steps run in the mount, and need not suit earlier releases.
# A form that a server takes away as it starts belongs in interrupted.sh, and one that needs another service
# in connected.sh.

KEPT=$T/kept   # becomes the archive
MODEL=$T/model # the bytes that were written, on a local disk
ORDER=$T/order # names the failure point

lfs() { sheen lfs "$@"; }
lctl() { sheen lctl "$@"; }
inside() { (cd "$1" && "${@:2}"); }

# text LABEL SIZE: compresses well, though no two blocks are alike.
text() {
	LABEL=$1 awk -v size="$2" 'BEGIN {
		for (i = 1; i < 64; i++) rest = rest sprintf("%063d\n", i)
		for (n = 0; n * 4096 < size; n++)
			printf "%s", substr(sprintf("%-56.56s%7d\n", ENVIRON["LABEL"], n) rest, 1, size - n * 4096)
	}'
}

# both FILE COMMAND...: runs the command with FILE last, and then with its model.
both() {
	local model=$MODEL/${PWD#"$T"/}/$1
	mkdir -p "${model%/*}" "$(dirname "$1")"
	"${@:2}" "$1"
	"${@:2}" "$model"
	sync "$1"
}

write_at() { text "$1" "$2" | dd of="$4" bs=8M iflag=fullblock seek="$3" oflag=seek_bytes conv=notrunc status=none; }
# write FILE SIZE [OFFSET]
write() { both "$1" write_at "$1 at ${3:-0}" "$2" "${3:-0}"; }
# laid FILE SIZE OPTION...
laid() { lfs setstripe "${@:3}" "$1" && write "$1" "$2"; }

fill_data() {
	local n
	mkdir data
	cd data || exit
	touch empty
	write inline 300
	for n in 1 2 3; do write log 80 $((n * 80 - 80)); done
	for n in {1..8}; do write_at "packed $n" $((40000 + n)) 0 "packed.$n"; done
	write default-layout 1300000
	laid large-frame $((4 * MIB + 5000)) -c 1 -S 4M
	laid striped 400000 -c 4 -S 64K
	write striped 9000 61000
	laid listed-targets 150000 -o 3,0 -S 64K
	laid progressive 700000 -E 64K -L mdt -E 256K -c 1 -S 64K -E eof -c -1 -S 128K
	laid mirrored 200000 -N 2 --zones -c 2 -S 64K
	laid pooled 100000 -p fast
	laid lz4 300000 --compress lz4
	laid zstd 300000 --compress zstd:7 -N 2
	write zstd 5000 70000
	both lz4 truncate -s 250001
	write sparse 50000 $((5 << 30))
	write sparse 100 1000000
	both sparse truncate -s 6G
	write punched 200000
	both punched fallocate -p -o 50000 -l 70000
	write migrated 150000
	lfs migrate --background -c 2 -S 64K migrated
	await 30 no_job_runs .
	cd ..
}

fill_names() {
	mkdir names names/shared
	cd names || exit
	write file 1000
	ln file shared/second-name
	ln -s file symlink
	ln -s "$(printf 'far/%.0s' {1..1000})" long-symlink
	mkfifo fifo
	mknod character c 1 3
	mknod block b 259 70000
	/usr/bin/python3 -c 'import socket; socket.socket(socket.AF_UNIX).bind("socket")'
	touch $'odd \n\xff é' "$(printf 'n%.0s' {1..255})" program acl
	chown -h 4000000000:1001 symlink
	chown 1000:1001 file shared
	chmod 3775 shared
	chmod 4755 program
	setcap cap_net_raw+ep program
	setfattr -n user.note -v 0x00ff10 file
	setfattr -n user.empty file
	setfattr -n trusted.large -v "$(text large 20000 | tr -d '\n')" file
	setfacl -m u:1000:rw,g:1002:r acl
	setfacl -m d:u:1000:rwx shared
	touch shared/inherits
	touch -a -d @-86400.5 file
	touch -m -d @5000000000.123456789 file
	cd ..
}

fill_mdts() {
	lfs mkdir -i 0 first
	lfs mkdir -i 1 first/second
	lfs setdirstripe -D -i -1 first
	lfs setstripe -E 128K -c 1 -S 64K -E eof -c 2 -S 64K -p fast first
	write first/second/file 50000
	ln first/second/file first/across
	lfs mkdir -i 0 first/moved
	write first/moved/file 50000
	lfs migrate -m 1 first/moved
}

fill_history() {
	write history/changed 100000
	write history/deleted 50000
	write history/renamed 200
	setfattr -n user.age -v old history/changed
	sheen snapshot create --keep-until 2200-01-01T00:00:00Z . one
	write history/changed 40000 30000
	setfattr -n user.age -v new history/changed
	sheen snapshot create . pruned
	rm history/deleted "$MODEL/${PWD#"$T"/}/history/deleted"
	sheen snapshot create . two
	sheen snapshot delete . pruned
	mv history/renamed history/new-name
	rm "$MODEL/${PWD#"$T"/}/history/renamed"
	sheen clone --read-only history frozen
	sheen clone history/changed clone
	write_at clone 3000 2000 clone
}

fill_bucket_link() {
	local name top=$VERSION/${PWD##*/on-}
	for name in cold loaded pinned deep/cold; do text "$name" 9000 | object_put "$top/rw/$name" file-owner=1000; done
	text read-only 5000 | object_put "$top/ro/cold"
	in_bucket_env sheen link "$BUCKET_URL/$top/rw" bucket/rw --release-above 99 --wait
	in_bucket_env sheen link "$BUCKET_URL/$top/ro" bucket/ro --read-only --owner 1000:1001 --wait
	sheen prefetch --wait bucket/rw/loaded
	sheen prefetch --pin --wait bucket/rw/pinned
	write bucket/rw/exported 7000
	write bucket/rw/released 7000
	write bucket/rw/dirty 7000
	ln -s exported bucket/rw/symlink
	mkfifo bucket/rw/skipped
	sheen export --wait bucket/rw
	sheen release --wait bucket/rw/released
	write bucket/rw/dirty 10 100
	write bucket/rw/new 10
}

set_quotas() {
	write limited/file 50000
	sheen quota set limited --size 1M --files 5
	write project/file 200
	lfs project -p 77 -s -r project
	lfs setquota -p 77 -B 10M -I 100 .
	lfs setquota -u 1000 -b 5M -B 6M -i 50 -I 60 .
	lfs setquota -g 1001 -B 7M .
	lfs setquota -t -u -b 2d -i 3d .
}

set_access() {
	mkdir -m 777 confined
	write confined/file 200
	sheen key create confined --name squashed --squash all --squash-to "$ORPHANS_OWNER:$ORPHANS_OWNER" \
		--out "$T/keys/squashed"
	sheen key create confined --name reader --read-only --expires 2200-01-01 --from 127.0.0.0/8 --out "$T/keys/reader"
	sheen key create confined --name revoked --out "$T/keys/revoked"
	sheen key revoke revoked .
	sheen squash --mode root --to 99:98 --exempt '127.0.0.1@tcp;192.0.2.[4-20]@tcp' .
	sheen audit add confined
}

# High enough not to slow the test.
set_service() {
	sheen config set . capacity 8TiB
	sheen config set . label 'Test data'
	sheen config set . maintenance-window 'Sunday 03:00 for 4h'
	sheen limit . --level AMLFS-250
	sheen limit project --throughput 900MB/s --ops 90000
	sheen limit . --user 1000 --ops 80000
	sheen limit . --job 81734 --throughput 700MB/s
}

has_targets() { [[ $(status_of "$PLAIN" '[.targets[] | select(.reachable)] | length') == "$1" ]]; }

# Two MDTs, and two servers. Whoever opens it waits out the lease term of the sessions that crashed.
set_up_plain() {
	SHEEN_FAILPOINT=$ORDER sheen up "$PLAIN" --dir plain --name test-plain --port "$PLAIN_PORT" --mdts 2 --targets 2 \
		--zone east --lease-term 3s
	sheen key create --server "$PLAIN" --name storage --out keys/storage
	serve "$T/storage" --join "127.0.0.1:$PLAIN_PORT" --keyfile keys/storage --port "$STORAGE_PORT" --targets 4 \
		--target-size 1G --zone west
	await 30 has_targets 6
	# For a job's record of the files that it has hurt.
	lfs setstripe -i 5 "$PLAIN/lost"
	text lost 50000 | store /dev/stdin "$PLAIN/lost"
	fails_with 'job|lost' sheen target remove --force --wait "$PLAIN" 5
	rm "$PLAIN/lost"
	lctl pool_new test-plain.fast
	lctl pool_add test-plain.fast OST0001 OST0002
}

fill_plain() {
	fill_data
	fill_names
	fill_mdts
	fill_history
	fill_bucket_link
	set_quotas
	set_access
	sheen replica create replica 127.0.0.1@tcp:/test-secret/data --port "$SECRET_PORT" --keyfile "$T/secret/admin.key" \
		--every never --rate 50M
	sheen snapshot policy --monthly 12 .
	sheen target remove --wait . 4
	sheen scrub --wait .
	set_service
	mkdir crash
	lfs setstripe -c 1 crash/only-in-the-backup
	text backup 50000 | store /dev/stdin crash/only-in-the-backup
}

# Encrypted, and mirrored and compressed by default. Its bytes do not shrink in the archive, so they are few.
fill_secret() {
	write data/inline 300
	write data/compressed 200000
	laid data/bare 40000 --compress none
	setfattr -n user.note -v secret data/inline
	ln -s inline data/symlink
	sheen snapshot create . one
	write data/compressed 3000 65000
	fill_bucket_link
}

fill_postgresql() {
	fill_names
	write data 100000
	sheen snapshot create . one
	write data 3000 2000
}

# fill_cache NAME PORT
fill_cache() {
	mount_cached "$@"
	lfs ladvise -a willread "$B/${CACHED[$1]}"
	detach "$B"
}

new_secret() { (umask 077 && printf '%-32s' "$2" >"keys/$1"); }
is_checkpointed() { grep -qaF "$1" plain/mdt0/data.mdb; }

# Leaves a backup, two orphans, the sessions that held them, and commits that only the journal has.
crash_plain() {
	mount_with squashed "$B"
	exec 5>"$PLAIN/crash/orphan" 6>"$B/orphan"
	text orphan 50000 | tee /dev/fd/5 >&6
	chown "$ORPHANS_OWNER" "$PLAIN/crash/orphan"
	sync "$PLAIN/crash/orphan" "$B/orphan"
	rm "$PLAIN/crash/orphan" "$B/orphan"
	sync "$B"
	sheen backup "$PLAIN" plain.backup
	rm "$PLAIN/crash/only-in-the-backup"
	inside "$PLAIN" write crash/checkpointed 10
	await 30 is_checkpointed checkpointed
	inside "$PLAIN" write crash/late 500
	# The server dies as it commits this name, so no checkpoint has time to follow.
	BYSTANDER=$B crash_at plain after-apply-change ln "$PLAIN/crash/late" "$PLAIN/crash/only-in-the-journal"
	exec 5>&- 6>&-
	grep -qaF only-in-the-journal plain/mdt0/journal
	if is_checkpointed only-in-the-journal; then fail "a checkpoint came first"; fi
	has_stored plain 'table o'
}

# keep_bucket DIR PREFIX
keep_bucket() {
	local key n=0
	mkdir "$1"
	while read -r key; do
		n=$((n + 1))
		object_get "$key" >"$1/$n"
		object_head "$key" | jq -r --arg key "$key" '[$key, (.metadata | to_entries[] | "\(.key)=\(.value)")] | join(" ")'
	done < <(object_list "$2") >"$1/index"
}

keep_state() {
	keep_bucket bucket "$VERSION/"
	cp -a plain storage secret postgresql postgresql.sql plain.backup keys bucket cache-{plain,secret} "$KEPT"
	find "$KEPT" -name '*.log' -delete
	cat >"$KEPT/README" <<-EOF
		Test data: file systems as Sheen $VERSION stores them, made by tests/stored/make.
		Every key and password here was made for this archive, is public, and protects nothing.
	EOF
}

# describe NAME: a file system that has been opened again, once its bytes are seen to be those that were written.
describe() {
	local file
	facts "$T/on-$1" >"$KEPT/manifest/$1.facts"
	portrait "$T/on-$1" >"$KEPT/manifest/$1.tree"
	while read -r file; do
		if [[ $file == */sparse ]]; then
			cmp -n 2M "$MODEL/$file" "$file"
			cmp -i 5G -n 2M "$MODEL/$file" "$file"
		else
			cmp "$MODEL/$file" "$file"
		fi
	done < <(cd "$MODEL" && find "on-$1" -type f)
}

make_everything() {
	mkdir -m 700 keys
	mkdir "$KEPT" "$KEPT/manifest"
	start_bucket
	need_postgres

	new_secret old 'an old key, only for tests'
	new_secret encryption 'a public key, only for tests'
	sheen up "$SECRET" --dir secret --name test-secret --port "$SECRET_PORT" --targets 2 --mirrors 2 --compress lz4 \
		--encrypt-key "$T/keys/old"
	inside "$SECRET" fill_secret
	fill_cache secret "$SECRET_PORT"
	sheen key rotate --dir secret --encrypt-key "$T/keys/encryption"

	set_up_plain
	inside "$PLAIN" fill_plain
	fill_cache plain "$PLAIN_PORT"
	crash_plain
	sheen down --dir storage
	sheen down --dir secret

	sheen up "$ON_POSTGRESQL" --dir postgresql --name test-postgresql --port "$POSTGRESQL_PORT" --mdts 2 --targets 1 \
		--engine "$(postgres url "$PG")"
	inside "$ON_POSTGRESQL" fill_postgresql
	sheen down --dir postgresql
	# Only the latest versions of psql know \restrict.
	postgres as pg_dump --no-owner "$(postgres url "$PG")" | sed -E '/^(--|\\(un)?restrict)/d' >postgresql.sql

	make_interrupted
	make_connected
	keep_state
	start_secret
	start_plain
	start_postgresql
	describe plain
	describe secret
	describe postgresql
	describe_interrupted
	sheen down --dir plain
}

# shellcheck shell=bash
# Variants: normal asan tsan
# Snapshots while servers crash, clients freeze, disks fill and many write.

# shellcheck source=snapshots.sh
. "$REPO/tests/system/snapshots.sh"

# crashing POINT COMMAND...: the server crashes there and comes back, and the command must succeed.
crashing() {
	local caller server
	server=$(server_pid)
	echo "$1" >"$T/order"
	"${@:2}" &
	caller=$!
	await 30 gone "$server"
	[[ ! -e $T/order ]] || fail "the server did not reach $1"
	SHEEN_FAILPOINT=$T/order serve "$FS"
	wait "$caller"
}

# crashes MDTS before|after
crashes() {
	local first second
	need_fuse
	SHEEN_FAILPOINT=$T/order serve "$FS" --port "$PORT" --mdts "$1"
	attach "$A" "keyfile=$FS/admin.key"
	attach "$B"
	lfs mkdir -i $(($1 - 1)) "$B/tree"
	plant_tree "$B/tree"
	first=$(portrait "$B")
	crashing "$2-commit-joint" snap one
	uproot_tree "$B/tree"
	second=$(portrait "$B")
	snap two
	snap three
	rm -r "$B/tree"
	crashing "$2-commit-joint" unsnap three
	equal "$(names)" 'one two'
	equal "$(portrait "$A/.snapshot/two")" "$second"
	sheen fsck "$A"
	crashing "$2-prune" unsnap two
	equal "$(portrait "$A/.snapshot/one")" "$first"
	sheen fsck "$A"
	crashing "$2-prune" unsnap one
	await 60 no_segments
	sheen fsck "$A"
}

test_a_crash_before_each_step() { # heavy
	crashes 2 before
}

soak_a_crash_after_each_step() { crashes 2 after; }
soak_one_mdt_crashes_before_each_step() { crashes 1 before; }
soak_one_mdt_crashes_after_each_step() { crashes 1 after; }

# A client that has writes and does not answer delays the snapshot, and nobody else.
frozen_writer() {
	local taker frozen
	up_two --lease-term 60s --mdts "$1"
	lfs mkdir -i $(($1 - 1)) "$A/a"
	lfs mkdir -i 0 "$B/b"
	frozen=$(client_pid "$B")
	echo buffered >"$B/b/file"
	kill -STOP "$frozen"
	snap one &
	taker=$!
	timeout 20 sh -c "for i in \$(seq 60); do mkdir '$A'/a/\$i && echo x >'$A'/a/\$i/x && sleep 0.1; done"
	equal "$(names)" ''
	kill -CONT "$frozen"
	wait "$taker"
	equal "$(cat "$A/.snapshot/one/b/file" "$A/.snapshot/one/a/60/x" | xargs)" 'buffered x'
}

soak_a_frozen_writer_holds_up_no_other() { frozen_writer 1; }
soak_a_frozen_writer_holds_up_no_other_mdt() { frozen_writer 2; }

# shatter FILE TIMES: gives it 2^TIMES pieces of 4 KiB.
shatter() {
	noise "$1" 2M
	sync "$1"
	python3 - "$@" <<-'EOF'
		import os, sys
		fd, size = os.open(sys.argv[1], os.O_RDWR), 4096
		os.ftruncate(fd, size)
		for _ in range(int(sys.argv[2])):
		    done = 0
		    while done < size:
		        done += os.copy_file_range(fd, fd, size - done, done, size + done)
		    size *= 2
		os.fsync(fd)
	EOF
}

# The rows that pruning has passed over, for the sake of an older snapshot, go with that one.
soak_a_snapshot_is_deleted_while_the_next_is_pruned() {
	need_fuse
	SHEEN_FAILPOINT=$T/order serve "$FS" --port "$PORT"
	attach "$A" "keyfile=$FS/admin.key"
	shatter "$A/file" 18
	snap one
	snap two
	truncate -s 0 "$A/file"
	sync "$A/file"
	echo trace >"$T/order"
	unsnap two
	await 30 grep -q before-prune "$FS.log"
	unsnap one
	# This ends the collector's pass half way through the file.
	kill -STOP "$(server_pid)"
	sleep 1.2
	kill -CONT "$(server_pid)"
	rm "$T/order"
	await 300 no_segments # a quarter of a million pieces, perhaps under a sanitizer
	sheen fsck "$A"
}

can_change() { chmod 700 "$1" 2>/dev/null; }

# Deleting a snapshot takes room too, so its history must not have used all that there was.
soak_history_does_not_fill_the_mdt() {
	local long i
	up
	down
	small_disk "$FS/mdt0" 128M
	up
	mkdir "$A/old"
	printf -v long %04000d 0
	for ((i = 0; $(df_of "$FS/mdt0" avail) > 48 * MIB; i++)); do
		# shellcheck disable=SC2016 # Perl's variables
		perl -e 'symlink($ARGV[0], "$ARGV[1].$_") or die "$!" for 1 .. 200' "$long" "$A/old/$i"
		sync "$A/old"
	done
	snap one
	touch "$A/new"
	fails_with 'No space left' timeout 60 find "$A/old" -type l -exec touch -h {} +
	timeout 60 sync "$A/old"
	fails_with 'No space left' rm "$A/old/0.1"
	rm "$A/new"
	unsnap one
	await 30 can_change "$A/old"
	rm -r "$A/old"
	sheen fsck "$A"
	stop_everything
	umount "$FS/mdt0"
}

# repeat COMMAND...: in the background, until there is a file named stop.
repeat() {
	(until [[ -e $T/stop ]]; do "$@"; done) &
	writers+=($!)
}

stream() { dd if=/dev/zero of="$1" bs=1M count=32 status=none; }
append() { printf '%063d\n' {1..50} >>"$1"; }
unpack() { mkdir "$1" && tar -C "$1" -xf "$T/tree.tar" && rm -r "$1"; }
swap() { mv "$1" "$2" && mv "$2" "$1"; }

store_mapped() {
	python3 - "$1" <<-'EOF'
		import mmap, os, sys
		m = mmap.mmap(os.open(sys.argv[1], os.O_RDWR), 0)
		for i in range(2000):
		    m[i * 4099 % len(m)] = i % 256
		    if i % 100 == 0:
		        m.flush()
	EOF
}

copy_ranges() {
	python3 - "$@" <<-'EOF'
		import os, sys
		source, target = (os.open(path, os.O_RDWR) for path in sys.argv[1:])
		for i in range(200):
		    os.copy_file_range(source, target, 65536, i % 16 * 65536, i % 15 * 65536)
	EOF
}

many_writers() {
	local writers=() i side
	up_two --mdts "$1"
	lfs mkdir -i 0 "$A/x"
	lfs mkdir -i $(($1 - 1)) "$A/y"
	mkdir "$A/x/moving"
	tar -C "$REPO" -cf "$T/tree.tar" src
	for i in x/mapped x/p y/q; do noise "$A/$i" 2M; done
	for side in "$A" "$B"; do
		repeat stream "$side/y/stream.${side##*/}"
		repeat append "$side/y/log"
		repeat store_mapped "$side/x/mapped"
		repeat unpack "$side/x/tree.${side##*/}"
	done
	repeat copy_ranges "$A/x/p" "$A/y/q"
	repeat copy_ranges "$B/y/q" "$B/x/p"
	repeat swap "$B/x/moving" "$B/y/moving"
	await 10 test -s "$A/y/log"
	for i in {1..30}; do
		stat -c %s "$B/y/log" >"$T/size.$i"
		snap "s$i"
		if ((i % 3 == 0)); then unsnap "s$((i - 1))"; fi
	done
	touch "$T/stop"
	for i in "${writers[@]}"; do wait "$i"; done
	for i in $(names); do
		between "$(stat -c %s "$A/.snapshot/$i/y/log")" "$(<"$T/size.${i#s}")" "$(stat -c %s "$A/y/log")"
		cmp -n "$(stat -c %s "$A/.snapshot/$i/y/log")" "$A/.snapshot/$i/y/log" "$B/y/log"
		equal "$(find "$A/.snapshot/$i"/[xy] -maxdepth 1 -name moving | wc -l)" 1
	done
	sheen fsck "$A"
	rm -r "$A"/[xy]
	for i in $(names); do unsnap "$i"; done
	await 90 no_segments
	sheen fsck "$A"
}

soak_among_many_writers() { many_writers 1; }
soak_among_many_writers_on_several_mdts() { many_writers 3; }

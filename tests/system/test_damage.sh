# shellcheck shell=bash
# Damage to the MDT never crashes the server. Damage on a target gives EIO and a log line that names the file, and never wrong data.

SPOT='<the spot to damage>'

# prepare SIZE OFFSET: stores dir/victim, with SPOT at OFFSET, and stops. Sets `segment` and `place`.
prepare() {
	up
	noise data "$1"
	mark data "$2" "$SPOT"
	noise other 3M
	mkdir "$A/dir"
	store data "$A/dir/victim"
	down
	segment=$(segments_with "$SPOT")
	test -f "$segment"
	place=$(grep -obaF -- "$SPOT" "$segment" | cut -d: -f1)
}

expect_eio() {
	up
	fails_with 'Input/output error' cat "$A/dir/victim" >got
	cmp -n "$(stat -c %s got)" got data
	fails_with 'Input/output error' dd if="$A/dir/victim" of=got bs=1M iflag=direct
	cmp -n "$(stat -c %s got)" got data
	await 10 grep -q dir/victim "$FS/mount.log"

	store other "$A/dir/other"
	cmp other "$A/dir/other"
}

test_a_changed_byte_in_a_large_file() {
	prepare 20M $((9 * MIB + 100))
	mark "$segment" "$place" '>'
	expect_eio
	cmp -n "$MIB" data "$A/dir/victim"
	cmp -i $((16 * MIB)) data "$A/dir/victim"
	rm "$A/dir/victim"
}

test_a_changed_byte_in_a_small_file() {
	prepare 300K 100
	mark "$segment" "$place" '>'
	expect_eio
}

test_a_block_that_lands_in_the_wrong_place() {
	prepare 20M $((9 * MIB + 100))
	dd if="$segment" of="$segment" bs=4K count=1 skip=$((place / 4096 + 1)) seek=$((place / 4096)) \
		conv=notrunc status=none
	expect_eio
}

test_a_truncated_segment() {
	prepare 20M $((9 * MIB + 100))
	truncate -s "$place" "$segment"
	expect_eio
}

# damage_pages OFFSET BYTES: at that place in each page of the database but its two roots.
damage_pages() {
	# shellcheck disable=SC2016 # Perl's variables
	perl -e 'open(my $f, "+<", $ARGV[0]) or die; for (my $at = 2 * $ARGV[1]; $at < -s $f; $at += $ARGV[1]) {
		seek($f, $at + $ARGV[2], 0); print $f pack("H*", $ARGV[3]) }' "$FS/mdt0/data.mdb" "$(getconf PAGESIZE)" "$@"
}

test_damaged_page_headers_stop_the_server_with_an_explanation() {
	local damage
	up --targets 1
	seq -f "$A/%g" 300 | xargs touch
	down
	cp "$FS/mdt0/data.mdb" sound
	for damage in '10 0100' '10 0000' '10 2200' '12 1000' '12 feff' '16 feff' '16 0000' '18 f0ff'; do
		cp sound "$FS/mdt0/data.mdb"
		# shellcheck disable=SC2086 # two words
		damage_pages $damage
		fails_with 'data.mdb is damaged' timeout 20 sheen serve --dir "$FS"
		equal "$STATUS" 1
	done
}

test_a_missing_segment() {
	prepare 20M $((9 * MIB + 100))
	rm "$segment"
	expect_eio
}

# shellcheck shell=bash
# lfs: Lustre's syntax and output, and where the bytes really go.

# write_marked FILE STRIPE_MIB COUNT: each stripe has a mark near its start and another near its end.
write_marked() {
	local i stripe=$(($2 * MIB))
	noise marked $((stripe * $3))
	for ((i = 0; i < $3; i++)); do
		mark marked $((i * stripe + 8)) "<${1##*/} stripe $i>"
		mark marked $(((i + 1) * stripe - 64)) "<${1##*/} stripe $i>"
	done
	dd if=marked of="$1" bs=1M conv=fsync,notrunc status=none
	cmp marked "$1"
}

# placement FILE COUNT: the target of each marked stripe; several are joined by +, and none is -.
placement() {
	local i found
	for ((i = 0; i < $2; i++)); do
		found=$(segments_with "<${1##*/} stripe $i>" | sed -E 's|.*/ost([0-9]+)/.*|\1|' | sort -u | paste -sd+)
		echo "${found:--}"
	done | xargs
}

layout_of() { echo "$(lfs getstripe -d -c "$1") $(lfs getstripe -d -S "$1")"; }

test_getstripe_prints_a_plain_layout_as_lustre_does() {
	local ino
	up_two
	lfs setstripe -c 2 -S 4M -i 3 "$A/file"
	ino=$(stat -c %i "$B/file")
	{
		printf '%s\n' "$B/file" 'lmm_stripe_count:  2' 'lmm_stripe_size:   4194304' \
			'lmm_pattern:       raid0' 'lmm_layout_gen:    0' 'lmm_stripe_offset: 3'
		printf '\tobdidx\t\t objid\t\t objid\t\t group\n'
		printf '\t%6u\t%14u\t%#13x\t%14u\n' 3 "$ino" "$ino" 0 0 "$ino" "$ino" 0
		echo
	} >wanted
	lfs getstripe "$B/file" | diff wanted -
	equal "$(sheen lfs getstripe -i "$B/file")" 3
}

test_getstripe_shows_the_magic_number_and_fid() {
	local id
	up
	lfs setstripe -c 1 "$A/file"
	id=$(printf %#x "$(stat -c %i "$A/file")")
	equal "$(lfs getstripe -F "$A/file")" "[0x200000400:$id:0x0]"
	{
		printf '%s\n' "$A/file" 'lmm_magic:         0x0BD10BD0' 'lmm_seq:           0x200000400' \
			"lmm_object_id:     $id" "lmm_fid:           [0x200000400:$id:0x0]"
		lfs getstripe "$A/file" | tail -n +2
	} >wanted
	lfs getstripe -v "$A/file" | diff wanted -
	touch "$A/composite"
	equal "$(lfs getstripe -v "$A/composite" | awk '/magic:/ { print $2 }' | xargs)" \
		'0x0BD60BD0 0x0BD10BD0 0x0BD10BD0'
}

test_stripes_land_on_the_targets_named() {
	up
	lfs setstripe -c 2 -S 1M -i 3 "$A/pair"
	lfs setstripe -o 2,0-1 -S 2M "$A/listed"
	write_marked "$A/pair" 1 5
	write_marked "$A/listed" 2 5
	equal "$(placement pair 5)" '3 0 3 0 3'
	equal "$(placement listed 5)" '2 0 1 2 0'
}

test_wide_stripes_use_every_target_in_turn() {
	local first
	up
	lfs setstripe -c -1 -S 4M "$A/all"
	lfs setstripe -c 4 -S 16M -i 1 "$A/four"
	write_marked "$A/all" 4 4
	write_marked "$A/four" 16 4
	first=$(lfs getstripe -i "$A/all")
	equal "$(placement all 4)" "$first $(((first + 1) % 4)) $(((first + 2) % 4)) $(((first + 3) % 4))"
	equal "$(placement four 4)" '1 2 3 0'
	equal "$(layout_of "$A/all")" '4 4194304'
}

test_a_progressive_layout_starts_on_the_mdt() {
	up_two
	lfs setstripe -E 1M -L mdt -E 4M -c 1 -S 1M -i 2 -E eof -c 2 -i 0 "$A/file"
	write_marked "$A/file" 1 8
	cmp marked "$B/file"
	equal "$(placement file 8)" '- 2 2 2 0 1 0 1'
	equal "$(lfs getstripe "$B/file" | awk '/e_end:|lmm_pattern:/ { print $2 }' | xargs)" \
		'1048576 mdt 4194304 raid0 EOF raid0'
	equal "$(lfs getstripe --component-count "$B/file")" 3
}

test_a_directory_default_is_inherited_until_deleted() {
	up_two
	mkdir "$A/dir"
	lfs setstripe -c 3 -S 2M "$A/dir"
	equal "$(lfs getstripe -d "$B/dir")" \
		'stripe_count:  3 stripe_size:   2097152 pattern:       raid0 stripe_offset: -1'
	mkdir "$B/dir/sub"
	touch "$B/dir/old" "$B/dir/sub/file"
	equal "$(layout_of "$A/dir/sub/file")" '3 2097152'

	lfs setstripe -d "$A/dir"
	touch "$B/dir/new" "$B/plain"
	detach "$B"
	down
	up
	equal "$(layout_of "$A/dir/old")" '3 2097152'
	equal "$(layout_of "$A/dir/new")" "$(layout_of "$A/plain")"
	equal "$(lfs getstripe --component-count "$A/dir/new")" 2
}

test_the_default_layout_spreads_large_files() {
	local i
	up
	noise data 65M
	store data "$A/file"
	for i in "${TARGETS[@]}"; do between "$(disk_use "$FS/ost$i")" $((12 * MIB)) $((21 * MIB)); done
}

test_the_default_layout_packs_small_files() {
	up_two
	mkdir local "$A/dir"
	head -c $((500 * 20000)) /dev/urandom | split -b 20000 - local/
	cp local/* "$A/dir"
	sync "$A/dir"
	between "$(find "$FS"/ost* -type f | wc -l)" 1 100
	between "$(disk_use "$FS"/ost*)" $((5 * MIB)) $((20 * MIB))
	diff -r local "$B/dir"
}

test_df_prints_lustres_table() {
	local rows i
	up --name demo --target-size 256M
	lfs setstripe -c 1 -i 2 "$A/file"
	noise data 64M
	store data "$A/file"
	mapfile -t rows < <(lfs df -h "$A")
	equal "${rows[0]}" 'UUID                       bytes        Used   Available Use% Mounted on'
	matches "${rows[1]}" "^demo-MDT0000_UUID .*% $A\[MDT:0\]$"
	for i in "${TARGETS[@]}"; do
		matches "${rows[i + 2]}" "^demo-OST000${i}_UUID         256\.0M .{23} .{3}% $A\[OST:$i\]$"
	done
	matches "${rows[4]}" ' 256\.0M +6[4-6]\.[0-9]M .* 2[5-9]% '
	matches "${rows[6]}|${rows[7]}|${rows[8]}" "^\|filesystem_summary: +(1024\.0M|1\.0G) +6[4-6]\.[0-9]M .*% $A\|$"
	equal "$(lfs df "$A" | awk '/^filesystem_summary/ { print $2 }')" $((1024 * 1024))
}

test_setstripe_refuses_and_creates_nothing() {
	up
	echo data >"$A/written"
	fails_with 'stripe already set' lfs setstripe -c 2 "$A/written"
	equal "$STATUS" 17
	fails_with 'size' lfs setstripe -S 100K "$A/new"
	fails_with 4MB lfs setstripe -S 4MB "$A/new"
	fails_with 9 lfs setstripe -o 0,9 "$A/new"
	fails_with 'end' lfs setstripe -E 4M -c 1 -E 2M -c 2 "$A/new"
	equal "$(ls "$A")" written
	ln -s nowhere "$A/dangling"
	fails_with 'No such file' lfs setstripe -c 2 "$A/dangling"
	fails_with Sheen lfs setstripe -c 2 "$T/outside"
	absent "$T/outside"
}

test_writing_past_the_last_component_fails() {
	up
	lfs setstripe -E 1M -c 1 "$A/file"
	mark "$A/file" $((MIB - 1)) x
	echo y >byte
	fails_with 'No data available' splice byte "$A/file" "$MIB"
}

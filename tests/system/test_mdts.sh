# shellcheck shell=bash source-path=SCRIPTDIR
# Several MDTs: where directories go, changes that concern more than one, and the commands that look after them.

# shellcheck source=mirrors.sh
. "$REPO/tests/system/mirrors.sh"

mdts_of() { lfs getstripe -d -m "$@" | xargs; }
inodes() { status_of "$A" '[.mdts[].inodes] | join(" ")'; }
has_inodes() { [[ $(inodes) == "$1" ]]; }
servers_in_use() { [[ $(status_of "$A" '.mdts | select(all(.reachable)) | map(.address) | unique | length') == "$1" ]]; }

# Directories 0, 1 and 2, each on that MDT.
lay_out() {
	local i
	for i in 0 1 2; do lfs mkdir -i "$i" "$A/$i"; done
}

three() {
	up_two --mdts 3 "$@"
	lay_out
}

# Nothing may be left over on any MDT or target.
clear_out() {
	sheen fsck "$A"
	find "$A" -mindepth 1 -delete
	sync "$A"
	await 30 has_inodes '1 0 0'
	detach "$B"
	sheen fsck "$A"
}

test_top_level_directories_spread_and_the_rest_stay_with_their_parent() {
	up_two --mdts 3
	mkdir "$A"/{a,b,c} "$A"/a/{x,y}
	touch "$A/a/file" "$A/file"
	equal "$(lfs getdirstripe -m "$B"/{a,b,c} | sort | xargs)" '0 1 2'
	equal "$(mdts_of "$B"/a/{x,y,file} "$B/file")" "$(mdts_of "$A"/{a,a,a}) 0"
	equal "$(stat -c %h "$B")" 5
	equal "$(lfs df -i "$A" | grep -c 'MDT000[012]_UUID')" 3
	equal "$(sheen status "$A" | grep -c '^MDT [012] .* inodes$')" 3
	fails_with 'made with --mdts 3' up --mdts 2
	fails_with 'from 1 to 16' sheen serve --dir "$T/other" --mdts 17
	clear_out
}

test_lfs_chooses_where_directories_go() {
	three
	equal "$(lfs getdirstripe "$B/2")" 'lmv_stripe_count: 0 lmv_stripe_offset: 2 lmv_hash_type: none'
	lfs mkdir -i 1 -o 2777 "$A/2/chosen"
	equal "$(stat -c %a "$B/2/chosen") $(mdts_of "$B/2/chosen")" '2777 1'
	lfs setdirstripe -D -i 2 "$A/0"
	lfs setdirstripe -D -c 1 -i -1 "$A/1"
	mkdir "$B/0/fixed" "$B"/1/{a,b,c}
	equal "$(mdts_of "$A/0/fixed") $(lfs getdirstripe -m "$A"/1/? | sort | xargs)" '2 0 1 2'
	equal "$(lfs getdirstripe -D -m "$B" "$B"/{0,1,2} | xargs)" '-1 2 -1 2'
	lfs setdirstripe -d "$A/0"
	mkdir "$B/0/plain"
	equal "$(lfs getdirstripe --json -r "$A/0" | jq -r '"\(.path) \(.mdt)"' | sort | xargs)" "$A/0 0 $A/0/fixed 2 $A/0/plain 0"

	fails_with 'no MDT 3' lfs mkdir -i 3 "$A/new"
	fails_with 'no MDT 3' lfs setdirstripe -D -i 3 "$A/0"
	fails_with 'c is not supported' lfs mkdir -c 2 "$A/new"
	fails_with 'list of MDTs' lfs mkdir -i 0,1 "$A/new"
	fails_with 'max-inherit' lfs setdirstripe -D --max-inherit 3 "$A/0"
	fails_with 'invalid mode' lfs mkdir -o 8 "$A/new"
	fails_with 'exists' lfs mkdir -i 1 "$A/0"
	fails_with 'not in a Sheen' lfs mkdir "$T/new"
	absent "$A/new"
	absent "$T/new"
	equal "$(mdts_of "$A/0")" 0
}

test_only_an_owner_moves_a_directory() {
	need_root
	chmod o+x "$T" "$T/.."
	three
	install -m 755 "$BIN/sheen" sheen
	install -d -o 65534 "$A/0/theirs"
	fails_with 'only its owner' nobody ./sheen lfs migrate -m 2 "$A/1"
	fails_with 'only its owner' nobody ./sheen lfs setdirstripe -D -i 2 "$A/1"
	fails_with 'denied' nobody ./sheen lfs mkdir -i 2 "$A/1/new"
	nobody ./sheen lfs mkdir -i 2 "$A/0/theirs/new"
	equal "$(mdts_of "$B/1" "$B/0/theirs/new")" '1 2'
}

test_names_cross_mdts_and_another_mount_follows_at_once() {
	local ino
	three
	noise data 3M
	mkdir "$A/1/dir"
	cp data "$A/1/dir/file"
	echo old >"$A/2/file"
	ino=$(stat -c %i "$B/1/dir/file")
	exec 3<"$B/2/file"
	mv "$A/1/dir/file" "$A/2/file"
	absent "$B/1/dir/file"
	equal "$(stat -c %i "$B/2/file") $(cat <&3)" "$ino old"
	exec 3<&-
	ln "$A/2/file" "$A/0/twin"
	equal "$(stat -c %h "$B/2/file")" 2
	mark "$B/0/twin" 5 changed
	mark data 5 changed
	rm "$B/2/file"
	cmp data "$A/0/twin"
	cp "$A/0/twin" "$A/2/copy"
	cmp data "$B/2/copy"

	touch "$A/1/dir/inside"
	mv "$A/1/dir" "$A/2"
	equal "$(stat -c %h "$B"/{1,2} | xargs) $(stat -c %i "$B/2/dir/..")" "2 3 $(stat -c %i "$B/2")"
	fails_with 'not empty' rmdir "$B/2/dir"
	clear_out
}

# Each tries to put its directory deep inside the other's.
# Or a crash could keep the name that says a checkpoint is whole, and lose a part of it.
test_a_rename_waits_for_what_was_logged_to_another_mdt() {
	local mover
	three --lease-term 60s
	mkdir "$A"/{1,2}/own
	touch "$A/1/own/first" "$A/2/own/a"
	sync "$A"/{1,2}/own
	stat "$A"/{1,2}/own >/dev/null
	kill -STOP "$(server_pid)"
	timeout 10 mv "$A"/2/own/{a,b}
	timeout 10 mkdir "$A/1/own/part"
	mv "$A"/2/own/{b,whole} &
	mover=$!
	sleep 1
	! gone "$mover" || fail 'the rename did not wait'
	kill -CONT "$(server_pid)"
	wait "$mover"
	equal "$(ls "$B/2/own") $(echo "$B"/1/own/p*)" "whole $B/1/own/part"
}

test_racing_renames_make_no_loop() {
	local round first second
	three
	for round in {1..25}; do
		lfs mkdir -i 1 "$A/1/x"
		lfs mkdir -i 2 "$A/2/y" "$A/1/x/in"
		lfs mkdir -i 0 "$A/2/y/in"
		mv "$A/1/x" "$A/2/y/in/" 2>/dev/null &
		first=$!
		second=0
		mv "$B/2/y" "$B/1/x/in/" 2>/dev/null || second=1
		if wait $first; then equal "$round $second" "$round 1"; else equal "$round $second" "$round 0"; fi
		equal "$(find "$B" -mindepth 2 | wc -l)" 4
		rm -r "$A"/[12]/?
	done
	clear_out
}

picture() (
	cd "$1" || exit
	find . -printf '%p %y %m %n %s %T@ %l\n' | sort
	find . -type f -exec cksum {} + | sort
	getfattr -Rhd . | sort
)

fill() {
	mkdir -p "$1/sub/deep"
	marked large 5M moved-data
	cp large "$1/sub/large"
	echo small >"$1/small"
	ln -s sub/large "$1/link"
	setfattr -n user.note -v kept "$1/sub" "$1/small"
}

test_a_tree_migrates_and_its_data_stays_until_it_is_removed() {
	local segment
	three
	fill "$A/1"
	picture "$B/1" >before
	segment=$(segments_with moved-data)
	lfs migrate -m 2 -d "$A/1"
	equal "$(mdts_of "$B/1" "$B/1/small")" '2 1'
	equal "$(lfs migrate -v -m 0 "$A/1/." | wc -l)" 6
	await 30 has_inodes '8 0 1'
	picture "$B/1" | diff before -
	down
	up
	picture "$A/1" | diff before -
	equal "$(segments_with moved-data)" "$segment"
	sheen scrub --wait "$A/1"
	clear_out
	await 30 has_copies moved-data 0
}

test_what_cannot_migrate_is_named_and_stays_whole() {
	three
	fill "$A/1"
	ln "$A/1/small" "$A/0/twin"
	mkfifo "$A/1/sub/pipe"
	picture "$B/1" >before
	exec 3<"$B/1/sub/large"
	fails_with 'sub/large: it is open' lfs migrate -m 2 "$A/1"
	matches "$SAID" 'small: it has several names'
	matches "$SAID" 'pipe: it is a socket or FIFO'
	cmp large - <&3
	exec 3<&-
	equal "$(mdts_of "$B"/1/{sub,sub/deep,sub/large,small})" '2 2 1 1'
	picture "$B/1" | diff before -
	fails_with 'root cannot move' lfs migrate -m 1 "$A"
	fails_with 'no MDT 7' lfs migrate -m 7 "$A/1"
	fails_with 'c is not supported' lfs migrate -m 1 -c 2 "$A/1"
	clear_out
}

test_a_directory_with_a_mount_below_it_stays() {
	need_root
	three
	mkdir -p "$A/1/sub/point"
	mount -t tmpfs inner "$A/1/sub/point"
	echo kept >"$A/1/sub/point/file"
	fails_with '/1: it has a mount below it' lfs migrate -m 2 "$A/1"
	equal "$(cat "$A/1/sub/point/file")" kept
	umount "$A/1/sub/point"
}

is_in() { [[ $(readlink "/proc/$1/cwd") == "$2" ]]; }

test_a_working_directory_that_has_migrated_is_stale_and_never_empty() {
	local sitter
	three
	touch "$A/1/file" "$A/0/other"
	env -C "$B/1" sleep 600 &
	sitter=$!
	await 20 is_in "$sitter" "$B/1"
	lfs migrate -m 2 "$A/1"
	fails_with Stale ls "/proc/$sitter/cwd/"
	fails_with Stale ln "$B/0/other" "/proc/$sitter/cwd/here"
	kill_hard "$(server_pid)"
	up
	fails_with Stale ls "/proc/$sitter/cwd/"
	fails_with Stale rm -f "/proc/$sitter/cwd/file"
	kill_hard "$sitter"
}

is_renaming() { grep -qs fuse_rename "/proc/$1/stack"; }

test_a_joint_change_that_waits_for_a_client_gives_way() {
	local reader mover
	need_root
	three --lease-term 3600s
	attach "$T/c"
	mkdir -p "$T"/c/1/{x/sub,y,busy}
	echo cached >"$A/1/busy/file"
	cat "$B/1/busy/file" "$A/1/busy/file"
	reader=$(client_pid "$B")
	kill -STOP "$reader"
	mv "$A/1/busy/file" "$A/2" &
	mover=$!
	await 20 is_renaming "$mover"
	timeout -s KILL 60 mv "$T/c/1/x/sub" "$T/c/1/y"
	kill -CONT "$reader"
	wait "$mover"
	equal "$(cat "$B/2/file")" cached
}

test_locks_and_evict_know_a_client_on_every_mdt() {
	local session
	three
	touch "$A"/{0,1,2}/lock
	session=$(status_of "$B" .client.session)
	exec 3<"$B/1/lock" 4<"$B/2/lock"
	flock 3
	flock 4
	equal "$(sheen locks --json "$B/2/lock" | jq -r '.locks[].client | "\(.session) \(.this_mount)"')" "$session true"
	equal "$(sheen locks -r --json "$A" | jq -r '.locks[].path' | xargs)" '/1/lock /2/lock'
	equal "$(sheen evict --list --json "$A" | jq '.clients | length')" 2
	sheen evict "$A" "$session"
	flock -n "$A/1/lock" flock -n "$A/2/lock" true
	exec 3<&- 4<&-
	echo back >"$B/2/lock"
	equal "$(cat "$A/2/lock")" back
}

test_a_new_process_takes_over_every_session() {
	three
	exec 3>"$B/2/file"
	flock 3
	echo before >&3
	sheen mount -o remount "$B"
	echo after >&3
	fails_with '^$' flock -n "$A/2/file" true
	exec 3>&-
	equal "$(xargs <"$A/2/file")" 'before after'
}

test_a_drain_and_a_scrub_reach_every_mdts_segments() {
	local i
	three --mirrors 2 --targets 3
	for i in 0 1 2; do
		marked "file$i" 2M "of-mdt-$i"
		lfs setstripe -i 0 -c 1 "$A/$i/file$i"
		store "file$i" "$A/$i/file$i"
	done
	holds of-mdt-2 "$FS"
	sheen target drain --wait "$A" 0
	await 30 is_bare "$FS/ost0"
	spoil "$(segments_with of-mdt-2 | head -n 1)" of-mdt-2
	sheen scrub --wait "$A"
	equal "$(last_job '"\(.copies_made) \(.percent)"') $(copies_of of-mdt-2)" '1 100 2'
	reads_back 0/file0 1/file1 2/file2
	sheen fsck "$A"
}

test_a_backup_keeps_and_restores_every_mdt() {
	local ino id
	three
	fill "$A/2"
	picture "$A" >before
	id=$(sheen backup --json "$A" saved | jq -r .id)
	rm -r "$A"/2/*
	# Once something newer has been freed, the collector has had its chance.
	marked later 1M written-later
	store later "$A/2/later"
	ino=$(stat -c %i "$A/2/later")
	rm "$A/2/later"
	await 30 has_copies written-later 0
	detach "$B"
	down
	sheen restore saved --dir "$FS" --force
	up_two
	picture "$B" | diff before -
	store later "$A/2/newer"
	(($(stat -c %i "$A/2/newer") > ino)) || fail "an inode number was given out again"
	sheen backup --delete "$id" "$A"
	clear_out
	await 30 has_copies moved-data 0
}

# The name, the inode and the segment of each are on different MDTs.
test_fsck_mends_damage_that_spans_mdts() { # heavy
	local case ino
	three --targets 2
	fill "$A/1"
	lfs migrate -m 2 -d "$A/1/sub/large" "$A/1/sub/deep"
	lfs migrate -m 0 -d "$A/1/sub"
	picture "$A" >before
	for case in {no-entry,no-parent,type,links}:{large,deep} {extra-parent,orphan,totals,no-reference,no-record,unsealed,extra-reference}:large \
		usage:deep no-name:deep; do
		ino=$(stat -c %i "$A/1/sub/${case#*:}")
		detach "$B"
		down
		tool-plant "$FS/mdt0" "${case%:*}" "$ino"
		up_two
		ls -lR "$B" &>/dev/null || :
		sheen fsck "$A" >/dev/null && fail "$case was not found"
		matches "$case $(sheen fsck --repair "$A")" '\[repaired\].*clean\.$'
		if [[ $case != no-name:* ]]; then picture "$B" | diff before -; fi
	done
	equal "$(stat -c %i "$B/lost+found/#$ino")" "$ino"
	clear_out
}

# ---- failures ----

cross_rename() { mv "$A/1/file" "$A/2/file"; }
cross_link() { ln "$A/1/file" "$A/2/file" && rm "$A/1/file"; }
cross_directory() { mv "$A/1" "$A/2/dir" && mv "$A/2/dir/file" "$A/2/file" && mv "$A/2/dir" "$A/1"; }
cross_migrate() { lfs migrate -m 2 "$A/1/file" && cross_rename; }

test_a_crash_around_a_joint_commit_makes_the_change_once() { # heavy
	local when how caller
	need_fuse
	noise data 300K
	serve "$FS" --port "$PORT" --mdts 3
	attach "$A" "keyfile=$FS/admin.key"
	attach "$B"
	lay_out
	for when in before after; do
		for how in rename link directory migrate; do
			store data "$A/1/file"
			ls -lR "$B" >/dev/null
			kill_hard "$(server_pid)"
			SHEEN_FAILPOINT=$when-commit-joint serve "$FS"
			"cross_$how" &
			caller=$!
			await 30 gone "$(server_pid)"
			serve "$FS"
			wait $caller
			equal "$(cd "$B" && find . -type f -printf '%p %n')" './2/file 1'
			cmp data "$B/2/file"
			sheen fsck "$A"
			rm "$A/2/file"
		done
	done
	clear_out
}

# Each step fails if the last was lost, or is made twice.
shuttle() {
	local n
	for ((n = 0; ; n++)); do
		mv "$1/$((n % 3))/$2" "$1/$(((n + 1) % 3))/$2"
		echo "$n" >>"$1/$(((n + 1) % 3))/$2"
		echo "$n" >>"$T/$2.done"
		[[ ! -e $T/stop ]] || return 0
	done
}

await_shuttles() {
	local list
	for list in "$T"/*.done; do await 40 has_created "$list" $(($(wc -l <"$list") + 6)); done
}

test_servers_share_the_mdts_and_take_over_each_others() { # heavy
	local name pids=()
	MDTS=3 redundant_cluster --lease-term 30s
	attach "$A" "keyfile=$FS/admin.key"
	equal "$(status_of "$A" '.mdts | length')" 3
	attach "$B"
	lay_out
	await 40 servers_in_use 2
	for name in a b; do
		touch "$A/0/$name" "$name.done"
		shuttle "$T/$name" "$name" &
		pids+=($!)
	done
	await_shuttles
	kill_hard "$(server_pid s1)"
	await_shuttles
	serve "$T/s1"
	await 20 has_servers "$A" 'active standby'
	kill -STOP "$(server_pid)"
	await_shuttles
	kill -CONT "$(server_pid)"
	await 40 servers_in_use 2
	await_shuttles
	touch stop
	for name in "${pids[@]}"; do wait "$name"; done
	for name in a b; do cmp "$name.done" "$B"/?/"$name"; done
	equal "$(grep -l evict ./*.log || :)" ''
	sheen fsck "$A"
}

# Renames between MDTs without a pause, until $T/stop exists.
rush() {
	perl -e '($top, $name, $stop) = @ARGV;
		for ($n = 0; $n % 3 || !-e $stop; $n++) {
			rename "$top/" . $n % 3 . "/$name", "$top/" . ($n + 1) % 3 . "/$name" or die "$!\n";
		}' "$@" "$T/stop"
}

test_planned_moves_of_mdts_cut_off_no_change_between_them() { # heavy
	local dir pid pids=()
	MDTS=3 redundant_cluster --lease-term 30s
	attach "$A" "keyfile=$FS/admin.key"
	lay_out
	touch "$A"/0/{a,b}
	rush "$A" a &
	pids+=($!)
	rush "$A" b &
	pids+=($!)
	for dir in "$FS" "$T/s1" "$FS" "$T/s1"; do
		# Sooner than a server tries again to give one up.
		await 25 servers_in_use 2
		sheen down --dir "$dir"
		await 25 servers_in_use 1
		serve "$dir"
	done
	await 25 servers_in_use 2
	touch stop
	for pid in "${pids[@]}"; do wait "$pid"; done
	equal "$(cd "$A" && echo ?/*)" '0/a 0/b'
	equal "$(grep -h 'cannot commit' fs.log s1.log || :)" ''
	sheen fsck "$A"
}

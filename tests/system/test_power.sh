# shellcheck shell=bash
# Power is lost, on LMDB and ext4: every process is killed, and the disks drop what was not synced.
# The MDT has a disk to itself, since a sync of one file on ext4 makes much else there durable.

# shellcheck source=test_crash.sh
. "$REPO/tests/system/test_crash.sh"

disks=()

plug() { mount -o loop,commit=600 "$T/${1##*/}.img" "$1"; }

# new_disk DIR
new_disk() {
	need_root
	[[ -w /dev/loop-control ]] || skip "needs loop devices"
	mkdir "$1"
	mkfs.ext4 -q -E lazy_journal_init,lazy_itable_init "$T/${1##*/}.img" 2G
	plug "$1"
	disks=("$1" "${disks[@]}")
}

# lose_power PID...: and lets it return.
lose_power() {
	local disk i
	kill_hard "$@"
	for disk in "${disks[@]}"; do
		echo unsynced >"$disk/witness"
		tool-unplug "$disk"
	done
	for disk in "${disks[@]}"; do umount "$disk"; done
	for ((i = ${#disks[@]} - 1; i >= 0; i--)); do
		plug "${disks[i]}"
		[[ ! -s ${disks[i]}/witness ]] || fail "${disks[i]} kept what was not synced"
	done
}

# publish DIR: replaces `current` again and again, which frees the last, and notes each that is durable.
publish() {
	local n
	for ((n = 1; ; n++)); do
		{ echo "$n" && head -c $((n % 5 * 400000)) data; } >"$1/next" || return
		mv "$1/next" "$1/current" || return
		seq "$((n * 100 - 99))" "$((n * 100))" >>"$1/log" || return
		if ((n % 3 == 0)); then sync "$1/log" "$1" && echo "$n" >>published || return; fi
	done
}

check_published() {
	local n last
	last=$(tail -n 1 published)
	read -r n <"$1/current"
	between "$n" "$last" $((last + 3))
	cmp "$1/current" <(echo "$n" && head -c $((n % 5 * 400000)) data)
	has_lines $((last * 100)) "$1/log"
	cmp -n "$(stat -c %s "$1/log")" "$1/log" <(seq $((last * 100 + 300)) || :)
}

# power_cuts ROUNDS
power_cuts() {
	local round victims writers disk
	noise data 6M
	new_disk "$FS"
	up --targets 2
	store data "$A/first"
	lose_power "$(server_pid)" "$(supervisor_pid "$A")" "$(client_pid "$A")"
	up
	cmp data "$A/first"
	down

	mv "$FS/mdt0" moved
	new_disk "$FS/mdt0"
	cp -a moved/. "$FS/mdt0"
	sync -f "${disks[@]}"
	up
	for ((round = 0; round < $1; round++)); do
		: >synced
		: >published
		mkdir "$A/files" "$A/names"
		victims=("$(server_pid)" "$(supervisor_pid "$A")" "$(client_pid "$A")") writers=()
		write_files "$A/files" 2>>writer.log || : &
		writers+=($!)
		publish "$A/names" 2>>writer.log || : &
		writers+=($!)
		await 60 has_lines $((8 + round % 7)) synced
		await 60 has_lines 2 published
		lose_power "${victims[@]}"
		wait "${writers[@]}"
		up
		sheen fsck "$A"
		cmp data "$A/first"
		check_files "$A/files"
		check_published "$A/names"
		rm -r "$A/files" "$A/names"
	done
	stop_everything
	for disk in "${disks[@]}"; do umount "$disk"; done
}

test_what_was_synced_survives_and_the_rest_is_an_earlier_state() { power_cuts 3; }
soak_many_power_cuts() { power_cuts 60; }

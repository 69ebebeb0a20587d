# shellcheck shell=bash
# Crashes on each side of the durable steps by which a job moves a segment. See docs/failure-points.md.
# Variants: normal

# shellcheck source=tests/system/mirrors.sh
. "${BASH_SOURCE[0]%/*}/mirrors.sh"

ORDER=$T/order

# Moves the file to the other target, with a crash on the way.
crash_drain() {
	local command
	echo "$1" >"$ORDER"
	sheen target drain "$A" "$from" &>/dev/null &
	command=$!
	await 30 test ! -e "$ORDER"
	await 30 gone "$(server_pid)"
	SHEEN_FAILPOINT=$ORDER up >/dev/null
	wait "$command" || : # it may have lost the manager
	sheen target drain --wait "$A" "$from" >/dev/null
	await 30 is_bare "$FS/ost$from"
	equal "$(copies_of moving)" 1
	dd if="$A/file" iflag=direct bs=1M status=none | cmp file
	sheen fsck "$A" >/dev/null
	sheen target drain --undo "$A" "$from" >/dev/null
	from=$((1 - from))
}

crashes_in_drains() {
	local point from=0
	up --targets 2
	marked file 300K moving
	lfs setstripe -i 0 "$A/file"
	store file "$A/file"
	down
	SHEEN_FAILPOINT=$ORDER up
	for point; do crash_drain "$point"; done
}

test_a_drain_goes_on_after_a_crash() { crashes_in_drains after-mend-frame after-settle-copies; }

soak_a_drain_goes_on_after_a_crash_at_any_point() {
	crashes_in_drains {before,after}-{edit-map,save-job,claim-copy,mend-frame,settle-copies,discard-copy,forget-stray}
}

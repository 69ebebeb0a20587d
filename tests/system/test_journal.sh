# shellcheck shell=bash
# The journal in front of the metadata's database.

test_a_killed_server_does_not_start_without_its_journal() {
	up
	noise local 4K
	store local "$A/file"
	detach "$A"
	kill_hard "$(server_pid)"
	mv "$FS/mdt0/journal" aside
	fails_with 'mdt0/journal: No such file' sheen up "$A" --dir "$FS"
	mv aside "$FS/mdt0/journal"
	up
	cmp local "$A/file"
}

test_a_stopped_server_needs_no_journal() {
	up
	noise local 4K
	store local "$A/file"
	down
	rm "$FS/mdt0/journal"
	up
	cmp local "$A/file"
}

# A checkpoint comes unasked, soon after a commit.
test_a_crash_at_a_checkpoint_loses_nothing() {
	local point
	noise local 4K
	for point in before-checkpoint after-checkpoint; do
		SHEEN_FAILPOINT=$T/order up
		store local "$A/$point"
		echo "$point" >order
		touch "$A/more"
		await 30 gone "$(server_pid)"
		up
		cmp local "$A/$point"
		sheen fsck "$A"
		down
	done
}

# shellcheck shell=bash
# Crashes on each side of the durable steps of a link's jobs. See docs/failure-points.md.
# Variants: normal

# shellcheck source=tests/system/links.sh
. "${BASH_SOURCE[0]%/*}/links.sh"

ORDER=$T/order

# crashing POINT COMMAND...: the job must end well, though the server dies on the way.
crashing() {
	local command
	echo "$1" >"$ORDER"
	sheen "${@:2}" --wait >said 2>&1 &
	command=$!
	await 30 test ! -e "$ORDER"
	await 30 gone "$(server_pid)"
	SHEEN_FAILPOINT=$ORDER up >/dev/null
	wait "$command" || fail "after $1: $(<said)"
}

# Every object must be the same as its file, and there must be no others.
agree() {
	local name
	equal "$(keys)" "$(cd "$L" && echo *)"
	for name in $(keys); do
		get "$name" | cmp "want/$name"
		direct "$L/$name" | cmp "want/$name"
	done
	all_exported
	sheen fsck "$A" >/dev/null
}

crash_cycle() {
	local side name
	need_store "$1"
	mkdir want
	SHEEN_FAILPOINT=$ORDER up
	link --wait
	for side in "${@:2}"; do
		for name in kept renamed chowned deleted; do
			noise "want/$name" 300000
			object_put "p/$name" <"want/$name"
		done
		crashing "$side-graft" import "$L"
		mv "$L/renamed" "$L/moved"
		mv want/renamed want/moved
		rm "$L/deleted"
		crashing "$side-write-object" export "$L"
		crashing "$side-delete-object" export "$L" --delete
		chown "$RANDOM" "$L/chowned"
		crashing "$side-put-notes" export "$L"
		chown "$RANDOM" "$L/chowned"
		crashing "$side-write-object" export "$L"
		crashing "$side-load" prefetch "$L"
		crashing "$side-mark" prefetch "$L/kept" --pin
		crashing "$side-release" release "$L" --force
		is_cold "$L/kept"
		agree
	done
}

test_jobs_go_on_after_a_crash_after_each_step() { crash_cycle minio after; }
soak_jobs_go_on_after_a_crash_at_each_point() { crash_cycle minio before after; }
soak_jobs_on_azure_go_on_after_a_crash_at_each_point() { crash_cycle azurite before after; }

soak_a_first_import_goes_on_after_a_crash() {
	need_store minio
	object_seed p/ 1500 10 300
	SHEEN_FAILPOINT=$ORDER up
	crashing after-graft:4 link "$BUCKET_URL/p" "$L"
	equal "$(find "$L" -type f | wc -l) $(cat "$L/0004/001499")" '1500 p/0004/001'
	all_exported
	sheen fsck "$A" >/dev/null
}

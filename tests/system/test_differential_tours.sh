# shellcheck shell=bash
# The differential test on regular work, which sets clients fetching and leasing ahead: see tools/differ_tours.h.
# SHEEN_SEED repeats a run, and SHEEN_STEPS sets how many tours it makes.
# Variants: normal

# shellcheck source=test_differential.sh
. "$REPO/tests/system/test_differential.sh"

one_of() { echo "${@:RANDOM % $# + 1:1}"; }

retune() {
	lctl set_param "llite.*.max_cached_mb=$(one_of 128 512)" "llite.*.max_read_ahead_mb=$(one_of 0 2 12 64)" \
		"llite.*.max_read_ahead_per_file_mb=$(one_of 1 4 64)" "llite.*.max_read_ahead_whole_mb=$(one_of 0 16)" \
		"osc.*.max_dirty_mb=$(one_of 1 32)" "osc.*.max_rpcs_in_flight=$(one_of 1 8)" \
		"llite.*.sync_on_close=$(one_of 0 0 0 1)"
}

clear_caches() { lctl set_param 'ldlm.namespaces.*.lru_size=clear'; }

# The file may go at any moment.
advise() {
	local file
	file=$(cd local && { find . -size +1M 2>/dev/null || :; } | shuf -n 1)
	lfs ladvise -a "$(one_of willread dontneed)" "$T/c/tree/$file" || :
}

# meanwhile COMMAND: runs it again and again, until there is a file called over.
meanwhile() {
	until sleep 0.4 && [[ -e over ]]; do "$1" &>>meanwhile.log || fail "$1: $(tail -n 3 meanwhile.log)"; done &
	meddlers+=($!)
}

# tour SEED TOURS [MEDDLER...]: B has the least memory, as has the mount with the disk cache.
tour() {
	local seed=${SHEEN_SEED:-$1} meddlers=() each
	up
	attach "$B" max_memory=128M
	attach "$T/c" "cache_dir=$T/cache,cache_size=16M,max_memory=128M"
	mkdir local "$A/tree"
	echo "SHEEN_SEED=$seed"
	for each in "${@:3}"; do meanwhile "$each"; done
	tool-differ --tours "$seed" "${SHEEN_STEPS:-$2}" local "$A/tree" "$B/tree" "$T/c/tree"
	: >over
	for each in "${meddlers[@]}"; do wait "$each"; done
	if (($# == 2)); then
		between "$(status_of "$B" .client.bytes_read_ahead)" "$MIB" $((1 << 50))
		between "$(status_of "$T/c" .client.disk_cache.hits)" 1 1000000000
	fi
	compare_stored "$seed"
}

tour_while_tuning() {
	need_own_mounts
	tour "$@" retune clear_caches advise
}

test_what_is_fetched_or_leased_ahead_is_never_stale() { tour 4 5; }
test_tuning_under_way_changes_no_result() { tour_while_tuning 5 5; }

soak_what_is_fetched_or_leased_ahead_is_never_stale() { tour "$SRANDOM" 1000; }
soak_tuning_under_way_changes_no_result() { tour_while_tuning "$SRANDOM" 1000; }

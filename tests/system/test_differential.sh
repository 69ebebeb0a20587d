# shellcheck shell=bash
# Random operations through three mounts give what they give in a local directory. One has a small disk cache.
# SHEEN_SEED repeats a run, and SHEEN_STEPS changes its length.
# Variants: normal asan tsan

# differ SEED STEPS [SETSTRIPE_FLAG...]
differ() {
	local seed=${SHEEN_SEED:-$1} steps=$2 third=$T/c
	if [[ $VARIANT == tsan ]]; then steps=$((steps / 4)); fi
	steps=${SHEEN_STEPS:-$steps}
	up_two
	attach "$third" "cache_dir=$T/cache,cache_size=16M"
	mkdir local "$A/tree"
	if (($# > 2)); then lfs setstripe "${@:3}" "$A/tree"; fi
	echo "SHEEN_SEED=$seed"
	tool-differ "$seed" "$steps" local "$A/tree" "$B/tree" "$third/tree"
	between "$(status_of "$third" '.client.disk_cache | .hits + .misses')" 1 1000000000
	compare_stored "$seed"
}

# With every cache gone, only what was stored is left to compare.
compare_stored() {
	detach "$B"
	detach "$T/c"
	down
	up
	tool-differ "$1" 0 local "$A/tree"
}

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

# lctl reaches every mount that it can see, so this needs a mount namespace of its own.
tour_while_tuning() {
	need_root
	tour "$@" retune clear_caches advise
}

narrow=(-c 3 -S 64K)
on_the_mdt=(-E 64K -L mdt -E 1M -c 2 -S 128K -E eof -c -1 -S 1M)

test_the_default_layout_acts_as_a_local_directory() { differ 1 8000; }
test_narrow_stripes_act_as_a_local_directory() { differ 2 4000 "${narrow[@]}"; }
test_data_on_the_mdt_acts_as_a_local_directory() { differ 3 4000 "${on_the_mdt[@]}"; }
test_what_is_fetched_or_leased_ahead_is_never_stale() { tour 4 5; }
test_tuning_under_way_changes_no_result() { tour_while_tuning 5 5; }

soak_what_is_fetched_or_leased_ahead_is_never_stale() { tour "$SRANDOM" 1000; }
soak_tuning_under_way_changes_no_result() { tour_while_tuning "$SRANDOM" 1000; }
soak_the_default_layout_acts_as_a_local_directory() { differ "$SRANDOM" 200000; }
soak_narrow_stripes_act_as_a_local_directory() { differ "$SRANDOM" 100000 "${narrow[@]}"; }
soak_data_on_the_mdt_acts_as_a_local_directory() { differ "$SRANDOM" 100000 "${on_the_mdt[@]}"; }

test_a_difference_is_reported_with_its_seed() {
	mkdir one two
	echo same | tee one/file >two/file
	tool-differ 7 0 one two
	echo sane >two/file
	fails_with 'SHEEN_SEED=7' tool-differ 7 0 one two
	matches "$SAID" 'read +\./file.*the first 2 bytes agree'
}

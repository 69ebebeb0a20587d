# shellcheck shell=bash disable=SC2034,SC2154 # test_points.sh shares the variables
# Crashes at named failure points, in what a client does only to be fast. See docs/failure-points.md.
#
# A kind of work has four functions: lay_out_KIND; work_KIND, which prints whether it was told that all is
# durable; was_KIND, which shows that the fast path was taken; and check_KIND, for after a crash.
# Variants: normal

# shellcheck source=test_points.sh
. "$REPO/tests/system/test_points.sh"

pieces() { sheen fsck --json "$B" | tee pieces.log | jq .pieces; }
has_passed() { [[ $(passed) == *"$1"* ]]; }
passes() { passed | grep -c -- "$1" || :; }

# ---- creates under reserved names ----

lay_out_names() { ls "$B/$dir"; }
work_names() { tool-abreast names "$A/$dir" "$B/$dir"; }
was_names() { between "$(passes before-client-send-change)" 0 45; }
check_names() { equal "$(find "$B/$dir" -type f -printf '%f\n' | sort)" "$(printf '%s\n' {a,b}{0..47} | sort)"; }

# ---- writes under ranges that were leased ahead ----

lay_out_records() { store /dev/null "$B/$dir/records"; }
work_records() { tool-abreast records "$A/$dir" "$B/$dir"; }
was_records() { between $(($(status_of "$A" .client.metadata_requests) - requests)) 1 47; }
check_records() { equal "$(tr -cd b <"$B/$dir/records" | wc -c)" $((144 * 20000)); }

# ---- a writer's compaction of a ragged region ----

lay_out_ragged() {
	store old "$A/$dir/file"
	store old "$A/$dir/copy"
}
work_ragged() { tool-abreast ragged "$A/$dir" "$B/$dir"; }
was_ragged() { between "$(pieces)" 1 60; } # its 44 writes alone would leave 90
check_ragged() { cmp old "$B/$dir/file"; }

# ---- defragmentation in the background ----

lay_out_defrag() {
	cp data scattered
	store data "$A/$dir/file"
	tool-scatter 200 scattered "$A/$dir/file"
	times=$(stat -c '%s %y %z' "$A/$dir/file")
}
is_over() { [[ ! -e $ORDER ]] || (($(pieces) <= 20)); }
work_defrag() {
	sleep 3 # the file has to be quiet for that long
	await 60 is_over
	echo durable
}
was_defrag() { has_passed after-client-store; }
check_defrag() {
	cmp scattered "$B/$dir/file"
	equal "$(stat -c '%s %y %z' "$B/$dir/file")" "$times"
}

# ---- filling the disk cache ----

CACHED=cache_dir=$T/cache,cache_size=16M

lay_out_cache_fill() {
	[[ -e large ]] || noise large 15M
	store large "$B/$dir/large"
}
is_cache_idle() { [[ $(status_of "$A" '.client.disk_cache | "\(.state) \(.pending)"') == 'ready 0' ]]; }
work_cache_fill() {
	cmp large "$A/$dir/large" || fail "the read did not outlast the crash"
	await 60 is_cache_idle
	echo durable
}
was_cache_fill() { equal "$(passed | grep -E -- "$CACHING" | sort -u)" "$(all_points | grep -E -- "$CACHING" | sort)"; }
check_cache_fill() {
	attach "$A" "$CACHED"
	cmp large "$A/$dir/large"
	detach "$A"
	rm -r "$T/cache"
}

# ---- replacing part of a full disk cache ----

lay_out_cache_turn() {
	lay_out_cache_fill
	store data "$B/$dir/small"
	lfs ladvise -a willread "$A/$dir/large"
}
is_advised() { [[ ! -e $ORDER || -e advised ]]; }

# No successor may finish the work, or the next mount would not find an old head over new cells.
work_cache_turn() {
	rm -f advised
	kill -STOP "$supervisor"
	{ lfs ladvise -a willread "$A/$dir/small" && : >advised; } &>/dev/null &
	await 60 is_advised
	if [[ -e $ORDER ]]; then
		kill -CONT "$supervisor" && echo durable
	else
		kill -KILL "$supervisor" && echo nothing
	fi
	wait
}
was_cache_turn() { between "$(passes after-client-cache-head)" 2 1000; }
check_cache_turn() {
	attach "$A" "$CACHED"
	cmp large "$A/$dir/large"
	cmp data "$A/$dir/small"
	between "$(status_of "$A" .client.disk_cache.hit_bytes)" "$MIB" $((99 * MIB))
	detach "$A"
	rm -r "$T/cache"
}

# ---- the cross ----

lay_out() {
	dir=case$((++cases))
	if [[ $kind == cache_* ]]; then SHEEN_FAILPOINT=$ORDER attach "$A" "$CACHED"; else mount_a; fi
	mkdir "$A/$dir"
	sync "$A/$dir"
	supervisor=$(supervisor_pid "$A") client=$(client_pid "$A") server=$(server_pid)
	"lay_out_$kind"
	requests=$(status_of "$A" .client.metadata_requests)
}

# Lists in `plan` a crash at the first, a middle and the last pass of each point: "VICTIM ORDER".
rehearse_work() {
	lay_out
	forget_passes
	echo trace >"$ORDER"
	equal "$("work_$kind")" durable
	rm "$ORDER"
	"was_$kind"
	passed | sort | uniq -c | awk '{
		for (i = 0; i < 3; i++) {
			order = $2 ":" 1 + int(($1 - 1) * i / 2)
			if (/client/) print "client", order; else print "server", order "\nmachine", order
		} }' | sort -u >plan
	detach "$A"
	"check_$kind"
	clear_out
}

# crash_work VICTIM ORDER
crash_work() {
	local told
	echo "$kind: the $1 crashes at $2"
	lay_out
	rm -f restarted
	if [[ $1 == machine ]]; then echo "$supervisor $client" >machine; fi
	echo "$2" >"$ORDER"
	told=$("work_$kind")
	echo "the program was told: $told"
	if [[ $1 == server ]]; then equal "$told" durable; fi
	if has_crashed; then
		echo "$2" >>crashed
		if [[ $1 != client ]]; then await 60 is_served; fi
	else
		echo "that point was not passed"
	fi
	unmount "$A"
	await 30 gone "$supervisor"
	await 30 gone "$client"
	: >machine
	"check_$kind"
	sheen fsck "$B" >fsck.log
	clear_out
}

cross_work() {
	local victim order
	kind=$1
	begin
	rehearse_work
	while read -r -u 8 victim order; do crash_work "$victim" "$order" 8<&-; done 8<plan
	end
}

# sample_work KIND [VICTIM ORDER]...
sample_work() {
	local i patience=60
	kind=$1
	begin
	rehearse_work
	for ((i = 2; i < $#; i += 2)); do
		crash_work "${@:i:2}"
		equal "$(tail -n 1 crashed)" "${*:i+1:1}"
	done
	end
}

test_crashes_among_reserved_names() {
	sample_work names client before-client-send-log:2 server before-apply-log:2 machine after-apply-log:2
}

test_crashes_among_ranges_leased_ahead() {
	sample_work records client after-client-store server before-apply-log:2 machine after-write-frame
}

test_crashes_while_the_disk_cache_is_filled() { sample_work cache_fill client after-client-cache-head:2; }
test_crashes_while_a_zone_is_replaced() { sample_work cache_turn client before-client-cache-head:2; }

test_crashes_in_compaction() { sample_work ragged machine after-write-frame; }
test_crashes_in_defragmentation() { sample_work defrag client after-client-store machine after-apply-log; }

soak_crashes_among_reserved_names() { cross_work names; }
soak_crashes_among_ranges_leased_ahead() { cross_work records; }
soak_crashes_while_the_disk_cache_is_filled() { cross_work cache_fill; }
soak_crashes_while_a_zone_is_replaced() { cross_work cache_turn; }
soak_crashes_in_compaction() { cross_work ragged; }
soak_crashes_in_defragmentation() { cross_work defrag; }

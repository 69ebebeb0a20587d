# shellcheck shell=bash
# sheen bench. Nothing here depends on how fast anything is.
# Variants: normal asan tsan

holds() { jq -e "$2" "$1" >/dev/null || fail "not so: $2, in $(<"$1")"; }
empty() { equal "$(ls -A "$1")" ''; }
has_begun() { compgen -G "$1/sheen-bench.*/large/0/0" >/dev/null && test -s "$1"/sheen-bench.*/large/0/0; }

# in_memory TYPE [OPTIONS]: mounts one at $T/m.
in_memory() {
	need_root
	mkdir m
	mount -t "$1" -o "${2:-defaults}" scratch m
}

test_two_nodes_give_one_report() { # heavy
	up_two --target-size 300M
	sheen bench --json --time 1 --nodes 2 "$A" >a.json &
	sheen bench --json --time 1 --nodes 2 "$B" >b.json
	wait $!
	cmp a.json b.json
	holds a.json '.note | test("not an MLPerf result")'
	holds a.json '[.stream_write, .stream_read, .small_create, .small_read, .small_remove, .checkpoint_save,
		.checkpoint_load | .rate > 0] == [range(7) | true]'
	holds a.json '.stream_write.amount == ([.nodes[].stream_write.amount] | add) and .stream_write.amount < 600e6'
	holds a.json '.training | map_values(.needed) == {unet3d: 0.9, resnet50: 0.9, cosmoflow: 0.7, images: 0.9}'
	holds a.json '.training | all(.gpus % 2 == 0 and (.gpus == 0 or .busy >= .needed))'
	holds a.json '.training | all((.settled | not) or (.starved.gpus == .gpus + 2 and .starved.busy < .needed))'
	holds a.json '.nodes | length == 2 and all(.direct and .limit.disk_rate > 0 and .limit.network_rate > 0)'
	holds a.json '.nodes | all(.limit.part | test("^(disk|network|client)$"))'
	empty "$A"
}

test_an_ordinary_user_on_a_file_system_without_direct_reads() { # heavy
	in_memory ramfs mode=777
	cp "$BIN/sheen" .
	chmod a+x .
	nobody ./sheen bench --time 1 m >said 2>complaints
	matches "$(<said)" 'Checkpoint: save +[0-9]+ MB/s.*cosmoflow +[0-9]+.*dropped from the page cache.*not an MLPerf'
	equal "$(grep -c limit said || :)$(<complaints)" 0
	empty m
	umount m
}

test_wrong_data_is_reported() {
	local ended=0
	in_memory tmpfs size=520M # room for one large file, which is read again and again
	sheen bench m 2>said &
	await 60 has_begun m
	mark m/sheen-bench.*/large/0/0 100 'not what it wrote'
	wait $! || ended=$?
	equal "$ended" 1
	matches "$(<said)" 'wrong data: .*/large/0/0 .* at byte 10[0-9];'
	empty m
	umount m
}

test_an_interrupt_cleans_up_on_every_node() { # heavy
	local first second ended=0
	up_two --target-size 300M
	env --default-signal=INT sheen bench --nodes 2 "$A" 2>a.said &
	first=$!
	sheen bench --nodes 2 "$B" 2>b.said &
	second=$!
	await 60 has_begun_twice
	kill -INT $first
	wait $first || ended=$?
	equal "$ended" 130
	wait $second || ended=$?
	equal "$ended" 1
	matches "$(<b.said)" 'node [12] of 2 has stopped'
	empty "$A"
}

has_begun_twice() { local sets=("$A"/sheen-bench.*/large) && ((${#sets[@]} == 2)); }

test_refusals_and_errors_leave_nothing() {
	fails_with 'give one directory' sheen bench
	fails_with 'from 1 to 3600' sheen bench --time 0 .
	fails_with 'from 1 to 256' sheen bench --nodes 0 .
	equal "$STATUS" 2
	fails_with 'No such file' sheen bench missing
	in_memory tmpfs size=100M
	fails_with 'has 100 MiB free, and this needs 512 MiB' sheen bench m
	mount -o remount,size=1G,nr_inodes=100 m
	fails_with 'room for [0-9]+ files' sheen bench m
	mount -o remount,ro,nr_inodes=100k m
	fails_with 'Read-only' sheen bench m
	mount -o remount,rw m
	fails_with 'cannot write .*File too large' prlimit --fsize="$MIB" sheen bench m
	empty m
	umount m
}

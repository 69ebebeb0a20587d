# shellcheck shell=bash
# Caps on throughput and on metadata operations. Nothing here has an upper bound on its speed: what must not
# be held up is tried beside a debt that would outlast the test.
# Variants: normal asan tsan

milliseconds() { echo $((${EPOCHREALTIME/[.,]/} / 1000)); }

# takes MILLISECONDS COMMAND...: at least.
takes() {
	local began took
	began=$(milliseconds)
	"${@:2}"
	took=$(($(milliseconds) - began))
	((took >= $1)) || fail "took $took ms, wanted at least $1: ${*:2}"
}

# fill FILE KIB
fill() { dd if=/dev/zero of="$1" bs=64K count="$2K" iflag=count_bytes status=none; }
drain() { dd if="$1" of=/dev/null bs=1M status=none "${@:2}"; }
limits() { sheen limit --json "$1" | jq -r "$2" | xargs; }
project_of() { lfs project -d --json "$1" | jq .project; }
# shellcheck disable=SC2046 # one word for each file
touch_many() { touch $(seq -f "$1%g" "$2"); }
has_cap() { [[ $(limits "$A" '.limits[0].bytes_per_second') == "$1" ]]; }
is_using() { (($(limits "$A" ".limits[] | select(.name == \"$1\") | .${2:-bytes}_per_second_now") > 0)); }

fill_both() {
	fill "$A/$1.a" "$2" &
	fill "$B/$1.b" "$2"
	wait $!
}

test_a_cap_holds_across_mounts_and_outlasts_their_processes() { # heavy
	up_two
	equal "$(sheen limit "$A")" 'No limits are set.'
	sheen limit "$A" --throughput 4MB/s
	equal "$(limits "$B" '.limits[] | .kind, .name, .bytes_per_second, .ops_per_second')" "filesystem $B 4000000 null"
	takes 400 fill_both data 1536
	takes 200 drain "$B/data.a"
	takes 200 drain "$B/data.a" iflag=direct
	sheen limit "$A" --ops 100
	takes 300 touch_many "$B/file" 80

	kill_hard "$(client_pid "$B")"
	takes 200 fill "$B/taken-over" 1536
	kill_hard "$(server_pid)"
	up
	takes 200 fill "$B/restarted" 1536
	equal "$(limits "$A" '.limits[] | .bytes_per_second, .ops_per_second')" '4000000 100'
	sheen fsck "$A"

	sheen limit "$A" --throughput 100kB/s --ops none
	fill "$B/lifted" 65536 &
	await 20 is_using "$A"
	sheen limit "$A" --clear
	wait $!
	equal "$(limits "$A" '.limits | length')" 0
	equal "$(cat "$FS"/audit/* | grep -c limit.set)" 4
}

test_directories_users_and_jobs_are_capped_apart() { # heavy
	need_root
	up_two
	umask 0
	mkdir -p "$A/slow/below" "$A/free"
	fill "$A/slow/below/old" 128
	sheen limit "$A/slow" --throughput 200kB/s
	sheen limit "$A" --user 65534 --throughput 200kB/s
	sheen limit "$A" --job 4711 --throughput 200kB/s --ops 5000/s
	equal "$(limits "$A" '.limits[] | .kind, .name')" "directory $A/slow user $(id -nu 65534) job 4711"
	matches "$(sheen limit "$A" | tail -n 1 | xargs)" '^job 0.2 MB/s .* 5,000 .* 4711$'
	takes 400 drain "$B/slow/below/old"
	takes 400 nobody dd if=/dev/zero of="$B/free/user" bs=128K count=1 status=none
	SLURM_JOB_ID=4711 takes 400 fill "$B/free/job" 128
	fill "$B/free/other" 65536

	# The directory keeps its project for as long as a quota or a limit needs it.
	sheen quota set "$A/slow" --size 1T
	sheen quota clear "$A/slow"
	(($(project_of "$A/slow/below") > 0)) || fail "clearing the quota has ended the limit"
	sheen limit "$A/slow" --clear
	equal "$(project_of "$A/slow/below")" 0
	fails_with 'no limit of its own' sheen limit "$A/slow" --clear

	sheen limit "$A/free" --ops 100000
	sheen limit "$A" --user 1000 --ops 1
	cp "$BIN/sheen" .
	equal "$(nobody ./sheen limit --json "$A" | jq -c '[.limits[] | select(.kind != "job") | .name]')" \
		"[null,\"$(id -nu 65534)\"]"
	fails_with 'only root' nobody ./sheen limit "$A" --user 65534 --clear
	fails_with 'admin key' sheen limit "$B" --ops 1
	sheen key create "$A/slow" --out "$T/confined.key" >/dev/null
	attach "$T/c" "keyfile=$T/confined.key"
	equal "$(limits "$T/c" '.limits | length')" 0
	SLURM_JOB_ID=4711 takes 400 fill "$T/c/job" 128
	sheen limit "$A/slow/below" --ops 100000
	equal "$(limits "$T/c" '.limits[].name')" "$T/c/below"
	mkdir "$A/free/inner"
	sheen key create "$A/free/inner" --out "$T/inner.key" >/dev/null
	attach "$T/d" "keyfile=$T/inner.key"
	equal "$(limits "$T/d" '.limits[] | .name, .ops_per_second')" "$T/d 100000"
}

test_a_level_follows_the_quota_and_mistakes_are_refused() {
	up
	mkdir "$A/team"
	touch "$A/file"
	fails_with 'first run sheen quota set' sheen limit "$A/team" --level Premium
	sheen quota set "$A/team" --size 2T
	equal "$(sheen limit "$A/team" --level premium)" 'ANF-Premium gives 134 MB/s for 2 TiB.'
	sheen quota set "$A/team" --size 4T
	equal "$(limits "$A" '.limits[] | .level, .bytes_per_second')" "ANF-Premium $((256 * MIB))"
	sheen limit "$A/team" --level Flexible --throughput 300MiB/s
	equal "$(limits "$A" '.limits[].bytes_per_second')" $((300 * MIB))
	sheen limit "$A/team" --level Standard
	sheen quota set "$A/team" --size 16G
	equal "$(limits "$A" '.limits[].bytes_per_second')" $((MIB / 4))
	takes 250 fill "$A/team/data" 128
	sheen limit "$A" --level AMLFS-500
	equal "$(limits "$A" '.limits[0] | .level_size_bytes > 0 and .bytes_per_second > 0')" true
	sheen config set "$A" capacity 2TiB
	await 20 has_cap 1000000000
	sheen config set "$A" capacity 4TiB
	await 20 has_cap 2000000000
	sheen limit "$A" --throughput 300000000
	has_cap 300000000

	fails_with 'nearest is ANF-Ultra' sheen limit "$A" --level Ultro
	fails_with 'by itself' sheen limit "$A" --level Ultra --throughput 1GB/s
	fails_with 'job has no capacity' sheen limit "$A" --job j --level Ultra
	fails_with 'quota of bytes' sheen limit "$A" --user 1000 --level Ultra
	fails_with "'200'" sheen limit "$A" --throughput 200
	fails_with 'greatest cap' sheen limit "$A" --throughput 2000000000000000
	fails_with 'least cap' sheen limit "$A" --throughput 1kB/s
	fails_with 'no number of operations' sheen limit "$A" --ops many
	fails_with 'give the mount point' sheen limit "$A/team" --user 1000 --ops 1
	fails_with 'not a directory' sheen limit "$A/file" --ops 1
	fails_with 'goes with no rate' sheen limit "$A" --clear --ops 1
	fails_with 'give --throughput' sheen limit "$A" --job j
	equal "$(limits "$A" '.limits | length')" 2
}

# hog FILE THREADS: reads parts of it at once, through the page cache.
hog() {
	exec python3 -c 'import os, sys, threading
def read(at):
    os.pread(os.open(sys.argv[1], os.O_RDONLY), 8 << 20, at << 23)
for n in range(int(sys.argv[2])):
    threading.Thread(target=read, args=(n,)).start()' "$@"
}

has_threads() { (($(find "/proc/$1/task" -mindepth 1 -maxdepth 1 | wc -l) > $2)); }

# owes_nothing JOB FILE: a small read is soon paid for.
owes_nothing() { SHEEN_JOB=$1 timeout 60 dd if="$2" of=/dev/null bs=4K count=1 iflag=direct status=none; }

test_those_who_wait_hold_nothing_else_up() { # heavy
	local hog writer job
	need_root
	up_two
	truncate -s 2G "$A/sparse"
	fill "$A/shared" 8192
	cp "$A/shared" "$A/other"
	for job in hog reader writer; do sheen limit "$A" --job $job --throughput 100kB/s; done

	# More requests than the kernel usually allows in the background, even if it reads nothing ahead. Each owes ten seconds.
	SHEEN_JOB=hog hog "$B/sparse" 150 &
	hog=$!
	await 30 has_threads "$(client_pid "$B")" 140
	cmp "$A/other" "$B/other"
	fill "$B/written" 8192
	kill_hard $hog
	# What it never got is not owed.
	owes_nothing hog "$B/other"

	# A recall needs the pages that a waiting read has locked, and so does a reader that has no cap.
	SHEEN_JOB=reader hog "$B/shared" 1 &
	hog=$!
	await 30 is_using reader
	mark "$A/shared" 100 news
	equal "$(timeout 30 dd if="$B/shared" bs=1 skip=100 count=4 status=none)" news
	kill -KILL $hog 2>/dev/null || :
	sheen limit "$A" --job second --throughput 100kB/s
	cp "$A/shared" "$A/steady"
	SHEEN_JOB=second hog "$B/steady" 1 &
	hog=$!
	await 30 is_using second
	timeout 30 cmp "$A/shared" "$B/steady"

	SHEEN_JOB=writer dd if=/dev/zero of="$B/slow" bs=1M count=100 status=none &
	writer=$!
	await 30 is_using writer
	sheen mount -o remount "$B"
	kill -KILL $hog 2>/dev/null || :
	kill_hard $writer
	wait
	detach "$B"
}

# A reader that has no cap would send the waiting reads ahead, and leave ten seconds owing for each.
test_a_command_that_opens_a_file_hurries_no_read_of_it() { # heavy
	need_root
	up_two
	truncate -s 2G "$A/sparse"
	fill "$A/small" 4
	sheen limit "$A" --job hog --throughput 100kB/s
	SHEEN_JOB=hog hog "$B/sparse" 150 &
	await 30 has_threads "$(client_pid "$B")" 140
	lfs getstripe "$B/sparse" >/dev/null
	kill_hard $!
	owes_nothing hog "$B/small"
}

# ask_later FILE: opens it, and reads it once the file "go" is there.
ask_later() {
	exec python3 -c 'import os, sys, time
file = open(sys.argv[1], "rb", 0)
open("opened", "w")
while not os.path.exists("go"):
    time.sleep(0.05)
file.read()' "$@"
}

# The hog's reads of each file would take 25 minutes.
test_commands_that_read_and_programs_whose_cap_is_lifted_wait_for_nobody() { # heavy
	local job lifted
	need_root
	up_two
	truncate -s 160M "$A/advised" "$A/lifted"
	for job in first second lifted; do sheen limit "$A" --job $job --throughput 100kB/s; done
	SHEEN_JOB=first hog "$B/advised" 20 &
	await 30 is_using first
	timeout 60 "$BIN/lfs" ladvise -a willread "$B/advised"
	kill -KILL $! 2>/dev/null || :

	SHEEN_JOB=lifted ask_later "$B/lifted" &
	lifted=$!
	await 30 test -e opened
	SHEEN_JOB=second hog "$B/lifted" 20 &
	await 30 is_using second
	sheen limit "$A" --job lifted --clear
	touch go
	await 60 gone $lifted
	wait $lifted
	kill -KILL $! 2>/dev/null || :
	wait
}

test_a_job_that_is_short_of_operations_leaves_its_directory_to_others() { # heavy
	local maker before
	up
	mkdir "$A/dir"
	sheen limit "$A" --job maker --ops 2
	SHEEN_JOB=maker python3 -c 'import os, sys
for n in range(1000):
    os.mkdir(f"{sys.argv[1]}/made{n}")' "$A/dir" &
	maker=$!
	await 30 is_using maker ops
	# Behind a sleeper that held the directory's lock, each of these would let it make one more.
	before=$(find "$A/dir" -name 'made*' | wc -l)
	touch_many "$A/dir/other" 200
	(($(find "$A/dir" -name 'made*' | wc -l) < before + 100)) || fail "the two jobs took turns"
	kill_hard $maker
}

# copy_parts FROM TO COUNT: each 2 MiB by a process of its own.
copy_parts() {
	seq 0 $(($3 - 1)) | xargs -P "$3" -I {} dd if="$1" of="$2" bs=2M skip={} seek={} count=1 conv=notrunc status=none
}

test_rivals_on_a_slow_link_lose_no_bytes() { # heavy
	need_root
	up_two
	noise one 24M
	noise many 48M
	store one "$A/one"
	store many "$A/many"
	tc qdisc add dev lo root tbf rate 400mbit burst 256kb latency 20ms
	SHEEN_JOB=one store "$B/one" "$B/one.copy" &
	SHEEN_JOB=many copy_parts "$B/many" "$B/many.copy" 24
	wait $!
	tc qdisc del dev lo root
	cmp one "$A/one.copy"
	cmp many "$A/many.copy"
}

soak_limits_hold_on_other_mdts_and_across_a_failover() {
	three_mdts_with_a_standby
	lfs mkdir -i 2 "$A/far"
	lfs mkdir -i 1 "$A/far/below"
	sheen limit "$A/far" --throughput 1MB/s --ops 100
	equal "$(limits "$A" '.limits[].name')" "$A/far"
	takes 500 fill "$A/far/below/before" 1024
	kill_hard "$(server_pid)"
	equal "$(limits "$A" '.limits[] | .name, .bytes_per_second')" "$A/far 1000000"
	takes 500 fill "$A/far/below/after" 1024
	takes 300 touch_many "$A/far/file" 80
	sheen limit "$A/far" --clear
	equal "$(project_of "$A/far/below")" 0
	fill "$A/far/lifted" 65536
}

soak_a_restore_brings_back_the_limits_of_its_backup() {
	up_two --lease-term 1s
	sheen limit "$A" --throughput 1MB/s
	sheen backup "$A" saved >/dev/null
	sheen limit "$A" --clear
	sheen limit "$A" --job later --throughput 100kB/s
	down
	sheen restore saved --dir "$FS" --force
	up
	equal "$(limits "$A" '.limits[] | .kind, .bytes_per_second')" 'filesystem 1000000'
	takes 500 fill "$A/data" 1024
	await 20 test -e "$B/data"
	takes 500 drain "$B/data"
	sheen fsck "$A"
}

# shellcheck shell=bash disable=SC2034,SC2154 # the variables are shared with bench/run
# The rows of a linked bucket. MinIO runs in Sheen's namespace, on the same disk and processors. As alone.sh.

BUCKET_ROWS=(bucket_import bucket_million bucket_prefetch bucket_stream bucket_ckpt)
ALONE_ROWS+=("${BUCKET_ROWS[@]}")
LONG_ROWS+=(bucket_million)

has_store() { scripts/deps stores bucket_peers >&2; }
store() { inside tests/stores "$1" "$work/state/store" "${@:2}"; }
sheen() { inside "$SHEEN" "$@" >&2; }
rclone() { inside env -u AWS_CA_BUNDLE rclone --config /dev/null "$@"; }

start_store() {
	store start minio >&2 && store sdk create bucket && eval "$(store env)" || return
	export RCLONE_CONFIG_S_{TYPE=s3,PROVIDER=Minio,ENV_AUTH=true} RCLONE_CONFIG_S_ENDPOINT=$AWS_ENDPOINT_URL
}

stop_proxy() {
	if [[ -n ${proxy:-} ]]; then { kill "$proxy" && wait "$proxy"; } || :; fi
	proxy=
}

stop_store() {
	local point
	for point in "$work"/state/{rclone,s3fs}; do
		if mountpoint -q "$point"; then umount -l "$point"; fi
	done
	stop_proxy
	if [[ -f $work/state/store/pids ]]; then store stop; fi
}

# seed THOUSANDS SIZE: that many directories under p. A small object is one file of MinIO's, which does not hold
# its name, so all but the first directory are made as links.
seed() {
	local i data=$work/state/store/data/bucket/p
	store sdk seed bucket p/0/ 1000 "$2" || return
	for ((i = 1; i < $1; i++)); do cp -al "$data/0" "$data/$i" || return; done
	rest
}

# rate ROW COUNT UNIT COMMAND...: prints how many a second.
rate() {
	local began
	began=$(microseconds)
	"${@:4}" || return
	echo "$1 $(($2 * 1000000 / ($(microseconds) - began))) $3"
}

# What the server has allocated, without the pages of the engine's file.
heap() { awk '/^RssAnon/ { print int($2 / 1024) }' "/proc/$(<"$work/state/fs/server.pid")/status"; }

# with_peak_heap ROW COMMAND...
with_peak_heap() {
	local command now peak=0
	"${@:2}" &
	command=$!
	while kill -0 "$command" 2>/dev/null; do
		now=$(heap) peak=$((now > peak ? now : peak))
		sleep 0.25
	done
	wait "$command" && echo "$1 $peak MiB"
}

lists() { (($(rclone lsf -R --files-only --fast-list --use-server-modtime s:bucket/p | wc -l) == $1)); }
has_files() { (($(find "$b/p" -type f | wc -l) == $1)); }

alone_bucket_import() {
	local thousands=$SCALE
	start_store && seed "$thousands" 100 && lists $((1000 * thousands)) &&
		rate bucket_listed $((1000 * thousands)) objects/s lists $((1000 * thousands)) &&
		with_peak_heap bucket_import_heap \
			rate bucket_import $((1000 * thousands)) objects/s sheen link s3://bucket/p "$a/p" --wait &&
		has_files $((1000 * thousands))
}

alone_bucket_million() {
	local thousands=$((10 * SCALE))
	start_store && seed "$thousands" 100 &&
		with_peak_heap bucket_million_heap \
			rate bucket_million $((1000 * thousands)) objects/s sheen link s3://bucket/p "$a/p" --wait &&
		has_files $((1000 * thousands))
}

start_proxy() {
	local port=$work/state/proxy.port
	nsenter --net="$work/state/netns" /usr/bin/python3 tests/system/stores/proxy.py "$(<"$work/state/store/port")" "$port" >&2 &
	proxy=$!
	timeout 30 sh -c "until [ -s '$port' ]; do sleep 0.05; done" || return
	eval "$(store env "http://127.0.0.1:$(<"$port")")"
	inside curl -fsS "$AWS_ENDPOINT_URL/_proxy/delay?ms=$1" >/dev/null
}

# Each cold file is one request, and nothing is fetched ahead of it.
read_serially() { cat "$b"/q/0/0000?? >/dev/null; }

alone_bucket_prefetch() {
	local thousands=$(((SCALE + 4) / 5))
	start_store && seed "$thousands" 4096 && store sdk seed bucket q/0/ 100 4096 && start_proxy 30 &&
		sheen link s3://bucket/p "$a/p" --wait && sheen link s3://bucket/q "$a/q" --wait && ls "$b/q/0" >/dev/null &&
		rate bucket_serial 100 files/s read_serially &&
		rate bucket_prefetch $((1000 * thousands)) files/s sheen prefetch "$a/p" --wait || return
	stop_proxy # what was not loaded cannot now be read
	mkdir "$a/plain" && tar -C "$a/p" -cf - . | tar -C "$a/plain" -xf - && sync "$a/plain" &&
		rate bucket_small_second $((1000 * thousands)) files/s read_tree "$b/p" &&
		rate bucket_small_plain $((1000 * thousands)) files/s read_tree "$b/plain" &&
		diff -r "$b/p" "$b/plain" >&2
}

read_tree() { tar -C "$1" -cf - . | cat >/dev/null; }
forget() { dd if="$1" iflag=nocache count=0 status=none; }
read_file() { dd if="$1" of=/dev/null bs=1M status=none; }
write_file() { dd if="$1" of="$2" bs=1M conv=fsync status=none; }

mount_peers() {
	local state=$work/state
	mkdir "$state"/{rclone,s3fs} || return
	rclone mount --daemon s:bucket "$state/rclone" >&2 &&
		AWSACCESSKEYID=$AWS_ACCESS_KEY_ID AWSSECRETACCESSKEY=$AWS_SECRET_ACCESS_KEY inside s3fs bucket "$state/s3fs" \
			-o "url=$AWS_ENDPOINT_URL,use_path_request_style,tmpdir=$state" >&2
}

make_data() { openssl enc -aes-128-ctr -K 0 -iv 0 </dev/zero 2>/dev/null | head -c "$1M" >"$work/state/data"; }

read_in_turns() {
	for _ in 1 2 3; do
		rate bucket_second "$1" MB/s read_file "$b/p/big" && forget "$b/p/big" &&
			rate bucket_plain "$1" MB/s read_file "$b/plain" && forget "$b/plain" || return
	done
}

# One object goes out by each tool, and comes back by each.
alone_bucket_stream() {
	local state=$work/state mib=$((2048 * SCALE / 100)) mb peer
	mb=$((mib * 1048576 / 1000000))
	start_store && mount_peers && sheen link s3://bucket/p "$a/p" --wait || return
	make_data "$mib"
	write_file "$state/data" "$a/p/big" && write_file "$state/data" "$a/plain" && rest &&
		rate bucket_export "$mb" MB/s sheen export "$a/p" --wait && sheen release "$a/p" --wait && rest &&
		rate rclone_export "$mb" MB/s rclone copyto "$state/data" s:bucket/other || return
	for peer in rclone s3fs; do
		store sdk delete bucket other && rest && rate "${peer}_mount_export" "$mb" MB/s cp "$state/data" "$state/$peer/other" || return
	done
	store sdk delete bucket other && rest && rate bucket_cold "$mb" MB/s read_file "$b/p/big" && cmp "$state/data" "$b/p/big" &&
		sheen prefetch "$a/p" --wait && forget "$b/p/big" && rest && read_in_turns "$mb" &&
		rate rclone_cold "$mb" MB/s rclone copyto s:bucket/p/big "$state/copy" && rm "$state/copy" || return
	for peer in rclone s3fs; do
		rest && rate "${peer}_mount_cold" "$mb" MB/s read_file "$state/$peer/p/big" && forget "$state/$peer/p/big" || return
	done
}

is_exporting() { (($("$SHEEN" link status --json "$a/p" | jq '.[0].exported.bytes') > $1)); }

# A checkpoint is written just as auto-export has begun to send the one before it.
alone_bucket_ckpt() {
	local i sent=0 mib=$((1024 * SCALE / 100)) mb data=$work/state/data
	mb=$((mib * 1048576 / 1000000))
	start_store && sheen link s3://bucket/p "$a/p" --wait --auto-export all --settle 1 || return
	make_data "$mib"
	for i in 1 2 3; do
		rest && rate bucket_ckpt_plain "$mb" MB/s write_file "$data" "$a/p/first$i" || return
		until is_exporting "$sent"; do sleep 0.1; done
		rate bucket_ckpt "$mb" MB/s write_file "$data" "$a/p/second$i" || return
		sent=$((2 * i * mib << 20))
		until is_exporting $((sent - 1)); do sleep 0.5; done
	done
}

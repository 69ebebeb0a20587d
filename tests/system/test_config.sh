# shellcheck shell=bash
# --config, sheen config, the capacity and the maintenance window.

# shellcheck source=mirrors.sh
. "$REPO/tests/system/mirrors.sh"

SAMPLES=$REPO/tests/fuzz/corpus/fuzz_config

setting() { sheen config get "$A" "$1"; }
convert() { sheen config convert "$1" 2>/dev/null; }
close_window() { sheen config set "$A" maintenance-window "$(LC_ALL=C date -ud '+3 days' '+%A %H:%M')"; }
open_window() { sheen config set "$A" maintenance-window "$(LC_ALL=C date -ud '-1 hour' '+%A %H:%M') for 3h"; }

test_every_way_of_saving_a_definition_gives_the_same_yaml() {
	local file wanted
	equal "$(convert "$SAMPLES/template.json")" "$(convert "$SAMPLES/template.bicep")"
	equal "$(convert "$SAMPLES/fsx.json")" "$(convert "$SAMPLES/fsx.txt")"
	for file in "$SAMPLES"/{template.json,template.bicep,fsx.txt,sheen.yaml}; do
		wanted=$(convert "$file")
		matches "$wanted" 'capacity: (8TiB|2400GiB)'
		equal "$(convert - <<<"$wanted")" "$wanted"
		equal "$({ printf '\xef\xbb\xbf' && sed 's/$/\r/' "$file"; } | convert -)" "$wanted"
		equal "$(iconv -t UTF-16 "$file" | convert -)" "$wanted"
		equal "$(iconv -t UTF-16BE "$file" | convert -)" "$wanted"
	done
	equal "$(sheen config convert --json "$SAMPLES/template.json" 2>said | jq -c '[.throughput_mbps, .capacity_bytes]')" "[2000,$((8 << 40))]"
	grep 'unused here: .*location.*properties.filesystemSubnet' said

	sed s/Saturday/Satruday/ "$SAMPLES/template.json" >wrong.json
	fails_with 'wrong.json: line 13: .*dayOfWeek.*nearest is Saturday' up --config wrong.json
	printf 'name: a\nport: 70000\n' >wrong.yaml
	fails_with 'wrong.yaml: line 2: port cannot be' sheen config convert wrong.yaml
	fails_with 'wrong.yaml: line 2: port cannot be' sheen serve --dir "$FS" --config wrong.yaml
	absent "$FS"
}

test_an_azure_template_takes_effect_once_and_flags_win() {
	local wanted
	up --config "$SAMPLES/template.bicep" --zone 3 --targets 2 --target-size 1G 2>said
	grep 'warning: the capacity is 8 TiB, but the disks are smaller' said
	matches "$(findmnt -no SOURCE "$A")" ':/lustrefs$'
	equal "$(df_of "$A" size)" $((8 << 40))
	between "$(df_of "$A" avail)" $((1 << 30)) $((2 << 30))
	matches "$(lfs df -h "$A")" 'filesystem_summary: +8.0T'
	equal "$(status_of "$A" '[.label, .maintenance_window.start, .targets[0].zone] | join("/")')" 'vision-fs/Saturday 23:30 UTC/3'
	equal "$(sheen config get --json "$A" throughput | jq .throughput_mbps)" 2000
	equal "$(sheen squash "$A")" 'Root is squashed to 1500:1600, except on 10.1.1.[4-20]@tcp'
	touch "$A/file"
	if ((EUID == 0)); then equal "$(stat -c %u:%g "$A/file")" 1500:1600; fi

	sheen config set "$A" capacity 16 TiB
	equal "$(sheen config get --json "$A" throughput | jq .throughput_mbps)" 4000
	wanted=$(sheen config get "$A")
	up --config "$SAMPLES/template.bicep" --zone 3 | grep 'applied before'
	fails_with 'line 12 sets zone, but the server is running with another' up --config "$SAMPLES/template.bicep"
	down
	convert "$SAMPLES/template.json" >same.yaml
	up --config same.yaml --zone 3
	equal "$(sheen config get "$A")" "$wanted"

	sed -i 's/^capacity:.*/capacity: 24TiB/' same.yaml
	up --config same.yaml --zone 3
	equal "$(df_of "$A" size)" $((24 << 40))
}

# It follows the file system's size within a second.
level_has_size() { sheen limit --json "$A" | jq -e ".limits[0].level_size_bytes >= $1" >/dev/null; }

test_the_capacity_is_a_limit_and_settings_outlast_a_restart() {
	echo "{capacity: 16MiB, targets: 2, mountpoint: '$A'}" >small.yaml
	need_fuse
	sheen up --dir "$FS" --port "$PORT" --config small.yaml --compress lz4
	attach "$B"
	noise data 20M
	fails_with 'No space' store data "$B/file"
	between "$(df_of "$A" used)" $((10 * MIB)) $((16 * MIB))
	sheen config set "$A" capacity 64MiB
	equal "$(df_of "$B" size)" $((64 * MIB))
	store data "$B/file"
	cmp data "$A/file"

	fails_with 'less than the .* in use' sheen config set "$A" capacity 16MiB
	fails_with 'client key' sheen config set "$B" capacity 1TiB
	fails_with 'nearest is capacity' sheen config set "$A" capacty 1TiB
	fails_with 'port cannot change.*start it with --port' sheen config set "$A" port 1
	fails_with 'mirrors cannot change.*lfs setstripe' sheen config set "$A" mirrors 2
	equal "$(sheen config get --json "$B" | jq -c '[.capacity, .targets, ."root-squash"]')" '["64MiB","2",null]'

	sheen config set "$A" compress zstd
	sheen config set "$A" scrub_every never
	sheen config set "$A" throughput 300 MB/s
	grep '"config.set".*"compress":"zstd"' "$FS"/audit/*
	detach "$B"
	down
	up
	equal "$(setting capacity) $(setting compress) $(setting scrub-every) $(setting throughput)" '64MiB zstd never 300MB/s'
	down
	up --compress lz4
	equal "$(setting compress)" lz4
	sheen config set "$A" capacity none
	(($(df_of "$A" size) > 64 * MIB))
	sheen config set "$A" throughput AMLFS-20
	await 10 level_has_size $((96 << 40))
}

test_the_window_holds_scrubs_and_rebalances_but_not_repair() { # heavy
	local scrub rebalance
	cluster 3 1 --mirrors 2
	close_window
	marked file 3M PAYLOAD
	store file "$A/file"
	matches "$(sheen scrub "$A")" 'is held, waiting for the maintenance window, .* --now'
	scrub=$(last_job .id)
	rebalance=$(sheen rebalance --json "$A" | jq .id)
	equal "$(sheen scrub --wait --json "$A/file" | jq -r .state)" 'done'

	sheen config set "$A" repair-after 100ms
	kill_hard "$(server_pid "$(dirname "$(dirname "$(dirname "$(grep -RlaF PAYLOAD "$T"/s?/ost*/ | sed -n 1p)")")")")"
	await 20 has_copies PAYLOAD 3
	equal "$(job_field "$scrub" '[.state, .segments] | join(" ")') $(job_field "$rebalance" .state)" 'held 0 held'
	matches "$(sheen status "$A")" 'Window .* held until then'

	sheen rebalance --now "$A"
	await 20 job_has "$rebalance" '.state != "held" and .state != "running"'
	equal "$(job_field "$scrub" .state)" held
	open_window
	await 20 job_has "$scrub" '.ended != null'
}

pieces_at_most() { (($(sheen fsck --json "$A" | jq .pieces) <= $1)); }

test_the_window_holds_defragmentation() { # heavy
	up
	close_window
	noise local 2M
	store local "$A/file"
	tool-scatter 600 local "$A/file"
	sleep 4.5 # it would have begun by now
	! pieces_at_most 200 || fail "the file was rewritten"
	open_window
	await 30 pieces_at_most 20
	cmp local "$A/file"
}

test_settings_outlast_a_failover() { # heavy
	local wanted
	printf 'capacity: 1GiB\nmirrors: 2\nscrub-every: 20d\n' >cluster.yaml
	redundant_cluster --config cluster.yaml
	attach "$A" "keyfile=$FS/admin.key"
	await 20 has_servers "$A" 'active standby'
	sheen config set "$A" capacity 2GiB
	sheen config set "$A" compress zstd
	close_window
	wanted=$(sheen config get "$A")
	matches "$wanted" 'scrub-every: 20d'
	kill_hard "$(server_pid)"
	equal "$(sheen config get "$A")" "$wanted"
	equal "$(sheen scrub --json "$A" | jq -r .state)" held
	serve "$FS" --config cluster.yaml
	equal "$(sheen config get "$A")" "$wanted"
}

test_an_fsx_definition_links_its_bucket_and_compresses() { # heavy
	need_store minio
	echo hello | object_put sets/a/one
	echo other | object_put elsewhere
	sed s,//bucket,//missing, "$SAMPLES/fsx.json" >missing.json
	fails_with 'missing.json: line 11: cannot link s3://missing/sets' up --config missing.json
	absent "$FS"
	up --config "$SAMPLES/fsx.json"
	equal "$(ls "$A") $(<"$A/sets/a/one")" 'sets hello'
	equal "$(sheen link list --json "$A" | jq -c '.[].auto_import')" '["new","changed"]'
	equal "$(setting name) $(df_of "$A" size)" "speech $((2400 << 30))"
	seq -f "the same old line %.0f" 400000 >text
	store text "$A/text"
	between "$(disk_use "$FS"/ost*)" 0 $((4 * MIB))

	# The link keeps its credentials when the file changes.
	sed s/2400/4800/ "$SAMPLES/fsx.json" >larger.json
	AWS_SECRET_ACCESS_KEY=wrong up --config larger.json
	equal "$(setting capacity)" 4800GiB

	down
	FS=$T/whole
	echo 'ImportPath=s3://bucket,RootSquashConfiguration={RootSquash=7:7}' >alone.txt
	up --config alone.txt
	equal "$(<"$A/elsewhere")" other
	echo mine >"$A/new"
	echo 'ImportPath=s3://bucket,DataCompressionType=LZ4' >alone.txt
	AWS_SECRET_ACCESS_KEY=wrong up --config alone.txt
}

test_a_service_restarts_while_its_bucket_is_away() { # heavy
	need_store minio
	echo hello | object_put sets/one
	printf 'capacity: 1GiB\nlinks:\n- {url: "s3://missing", path: /none}\n' >server.yaml
	mkdir "$FS"
	fails_with 'line 3: cannot link s3://missing' sheen serve --dir "$FS" --port "$PORT" --config server.yaml
	equal "$(ls -A "$FS")" ''

	printf 'capacity: 1GiB\nlinks:\n- {url: "s3://bucket/sets", path: /sets}\n' >server.yaml
	up --config server.yaml
	noise data 20M
	store data "$A/file"
	sheen config set "$A" label mine
	down
	stop_store
	up --config server.yaml | grep 'applied before'
	down

	sed -i s/1GiB/16MiB/ server.yaml
	printf -- '- {url: "s3://bucket/more", path: /more}\nlabel: theirs\nsquash-exempt: 10.0.0.1@tcp\n' >>server.yaml
	fails_with 'line 1: a capacity of 16 MiB is less' up --config server.yaml
	serve "$FS" --config server.yaml
	grep 'line 4: cannot link s3://bucket/more.*serving without that' "$FS.log"
	grep 'label was mine, and is now theirs' "$FS.log"
	up
	cmp data "$A/file"
	equal "$(setting capacity) $(setting squash-exempt)" '1GiB 10.0.0.1@tcp'

	restart_store
	bypass_proxy
	echo again | object_put more/two
	sed -i s/16MiB/2GiB/ server.yaml
	up --config server.yaml
	equal "$(<"$A/more/two")" again
}

test_an_azure_definition_links_each_prefix() { # heavy
	need_store azurite
	make_bucket logs
	echo hello | object_put sets/train/one
	echo weights | object_put models/two
	echo other | object_put sets/test/three
	serve "$FS" --port "$PORT" --config "$SAMPLES/linked.bicep"
	mkdir "$A"
	sheen mount -o "$(options_for "$A")" 127.0.0.1@tcp:/lustrefs "$A"
	equal "$(ls "$A/sets") $(cat "$A/sets/train/one" "$A/models/two" | xargs)" 'train hello weights'
	equal "$(sheen link list --json "$A" | jq -c '[.[] | .log_to, (.auto_import | length)]')" '["az://logs",3,"az://logs",3]'
}

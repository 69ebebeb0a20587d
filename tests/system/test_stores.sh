# shellcheck shell=bash disable=SC2153 # stores.sh sets STORE
# Variants: normal asan tsan
# src/bucket against real stores, with their vendors' SDKs as the other party.

bucket() { tool-bucket "$BUCKET_URL/${PREFIX:-}" "$@"; }
field() { bucket head "$1" | jq -r "$2"; }
listed() { bucket list "$@" | jq -r .key | sort | paste -sd ' '; }
on_azure() { [[ $STORE == azurite ]]; }

ATTRS=(uid=1000 gid=4294967294 mode=06750 mtime=1769850902.123456789 atime=1700000000.000000001)
SUMMARY='"\(.type) \(.uid) \(.gid) \(.mode) \(.mtime) \(.atime) \(.mark)"'
WANTED='1000 4294967294 0750 1769850902.123456789 1700000000.000000001'

check_round_trip() {
	local version PREFIX=trip
	noise data 300K
	version=$(bucket put file data "${ATTRS[@]}" mark=m-1.a)
	object_get trip/file | cmp - data
	equal "$(object_head trip/file | jq -r .etag)" "$version"
	equal "$(field file "$SUMMARY")" "file $WANTED m-1.a"
	equal "$(bucket list f | jq -c '[.version, .size, .modified]')" "$(field file '[.version, .size, .modified] | tojson')"
	equal "$(bucket list f | jq -r .version)" "$version"
	if [[ $STORE == radosgw ]]; then
		equal "$(bucket list f | jq .described)" false
	else
		equal "$(bucket list f | jq -r "select(.described) | $SUMMARY")" "file $WANTED m-1.a"
	fi
	bucket get file "$version" | cmp - data
	bucket get file "$version" 1000 5 | cmp - <(head -c 1005 data | tail -c 5)
	fails_with EINVAL bucket get file "$version" 307199 2
	fails_with EINVAL bucket get file "$version" 307200 2

	printf ../there >target
	bucket put link target type=symlink >/dev/null
	bucket put dir/ /dev/null type=directory mode=01777 >/dev/null
	equal "$(field link .type) $(field dir/ '.type + .mode')" "symlink directory1777"
	if on_azure; then
		equal "$(object_head trip/file | jq -r '.metadata | "\(.owner) \(.group) \(.permissions) \(.modtime)"')" \
			"1000 4294967294 0750 2026-01-31 09:15:02 +0000"
		equal "$(object_meta trip/link is_symlink) $(object_meta trip/dir hdi_isfolder)" "true true"
	else
		equal "$(object_head trip/file | jq -r '.metadata | [."file-owner", ."file-permissions", ."file-mtime"] | join(" ")')" \
			"1000 0100750 1769850902123456789ns"
		equal "$(object_meta trip/link file-permissions) $(object_meta trip/dir/ file-permissions)" "0120777 0041777"
	fi
	bucket delete dir/ "$(field dir/ .version)"
	equal "$(object_list trip/ | xargs)" "trip/file trip/link"
}

check_markers() {
	local PREFIX=marks
	object_put marks/ </dev/null
	object_put marks/slash/ </dev/null
	object_put marks/flag hdi_isfolder=true </dev/null
	object_put "marks/old_\$folder\$" </dev/null
	object_put marks/plain </dev/null
	equal "$(bucket list '' | jq -r 'select(.common) | .key')" slash/
	equal "$(bucket list slash/ | jq -r '.key + .type')" slash/directory
	equal "$(bucket list '' | jq -r 'select(.key == "" or (.key | startswith("old"))) | .type' | xargs)" "directory directory"
	equal "$(field flag .type) $(field plain .type)" "directory file"
	if on_azure; then
		fails_with 'ESTALE.*a file has' bucket put plain/ /dev/null type=directory
		bucket delete plain/
		bucket put slash/ /dev/null type=directory mode=0700 replaces="$(field slash/ .version)" >/dev/null
		equal "$(object_meta marks/slash/ permissions) $(field plain .type)" "0700 file"
	fi
}

check_conditions() {
	local first second PREFIX=if
	echo one >one
	echo two >two
	first=$(bucket put k one replaces= mark=1)
	equal "$(bucket put k one replaces= mark=1)" "$first"
	fails_with ESTALE bucket put k two replaces= mark=2
	fails_with ESTALE bucket put k two replaces=0123 mark=2
	fails_with ESTALE bucket put none two replaces="$first" mark=2
	fails_with ESTALE bucket upload k two replaces= mark=2
	fails_with ESTALE bucket upload k two replaces=0123 mark=2
	second=$(bucket put k two replaces="$first" mark=2)
	fails_with ESTALE bucket get k "$first" 0 4
	fails_with ESTALE bucket delete k "$first"
	fails_with ESTALE bucket copy c k "$first"
	first=$(bucket copy c k "$second" replaces= "${ATTRS[@]}" mark=3)
	equal "$(object_get if/c) $(field c "$SUMMARY") $(field c .version)" "two file $WANTED 3 $first"
	fails_with ESTALE bucket copy c k "$second" replaces= mark=4
	first=$(bucket copy c c "$first" replaces="$first" uid=7)
	equal "$(object_get if/c) $(field c '"\(.uid) \(.gid) \(.version)"')" "two 7 null $first"
	second=$(bucket upload k one replaces="$second" mark=5)
	equal "$(object_get if/k) $(field k .version)" "one $second"
	bucket delete k "$second"
	bucket delete k "$second"
	object_put if/c content-type=text/csv 'Note=a  b' <one
	bucket copy c c '' uid=1 >/dev/null
	bucket copy d c '' uid=2 >/dev/null
	equal "$(object_head if/d | jq -r '.type + .metadata.note') $(field d .uid)" "text/csva  b 2"
	bucket delete c
	bucket delete d
	equal "$(object_list if/)" ""
	on_azure || equal "$(sdk uploads)" ""
	fails_with ENOENT bucket head k
	fails_with ENOENT bucket get k "$second" 0 1
	BUCKET_URL=${BUCKET_URL}2 fails_with ENXIO bucket head k
	BUCKET_URL=${BUCKET_URL}2 fails_with ENXIO bucket list ''
	BUCKET_URL=${BUCKET_URL}2 fails_with ENXIO bucket put k one
}

check_parts() {
	local version
	noise big $((17 * MIB))
	version=$(bucket upload big big "${ATTRS[@]}" mark=b replaces=)
	equal "$(field big "$SUMMARY") $(field big .version)" "file $WANTED b $version"
	ONE_COPY_MAX=$MIB bucket copy big2 big "$version" uid=3 replaces= >/dev/null
	object_get big2 | cmp - big
	equal "$(field big2 .uid)" 3
	version=$(bucket copy big big "$version" replaces="$version" uid=4 mark=c)
	equal "$(field big '"\(.uid) \(.version)"')" "4 $version"
	bucket pull big pulled
	cmp pulled big
}

# Each is stored under its own name, or refused.
check_odd_keys() {
	local key stored=() PREFIX=odd
	for key in 'p+q %2F' $'new\nline' 'a//b' 'a/../c' 'back\slash' 'dot.' 'é&<>"?#=' $'\x01' $'c\rr' ' space ' \
		d__XLDIR__ $'\xff' "$(printf %0300d 0)"; do
		printf %s "$key" >body
		if bucket put "$key" body >/dev/null 2>said; then
			object_list odd/ >all
			[[ $(<all) == *"odd/$key"* ]] || fail "$key is stored under another name: $(<all)"
			bucket get "$key" '' | cmp - body
			bucket copy copied "$key" '' >/dev/null
			[[ $key == */* ]] || stored+=("$key")
		else
			matches "$(<said)" ^EINVAL
		fi
	done
	between ${#stored[@]} 5 10
	equal "$(bucket list '' 3 | jq -sc 'map(select(.common | not) | .key) | sort')" \
		"$(jq -nc '$ARGS.positional | sort' --args copied "${stored[@]}")"
	equal "$(listed 'p+q %')" 'p+q %2F'
}

# check_crowd KEY THREADS: a connection for each thread, and another only for a request that had to be repeated.
check_crowd() {
	proxy_reset
	bucket crowd "$1" "$2" 3
	between "$(proxy_count connections)" 1 $(($2 + $(proxy_count requests) - 1 - $2 * 3))
}

check_faults() {
	local kind version PREFIX=f
	noise data 200K
	object_seed f/many/ 7
	start_proxy
	for kind in throttle error gateway error200 drop cut lose garble; do
		proxy_reset
		proxy_fault $kind every=2
		version=$(bucket put $kind data replaces= mark=$kind)
		bucket get $kind "$version" 0 204800 | cmp - data
		equal "$(listed many/ 4)" "$(echo many/00000{0..6})"
		bucket delete $kind
		between "$(proxy_count faults)" 4 99
		proxy_heal
	done
	equal "$(object_list f/ | wc -l)" 7

	proxy_fault empty every=2
	equal "$(listed many/ 3)" "$(echo many/00000{0..6})"
	proxy_heal

	# The store has done it, but the reply is lost.
	proxy_fault lose on=put count=1
	equal "$(bucket put lost data replaces= mark=l)" "$(field lost .version)"
	proxy_fault no_etag on=put count=1
	equal "$(bucket put bare data mark=b)" "$(field bare .version)"
	for kind in lose error200; do
		proxy_fault $kind match='\?(uploadId|comp=blocklist)' on=put,post count=1
		equal "$(bucket upload "whole-$kind" data replaces= mark=w)" "$(field "whole-$kind" .version)"
	done
	proxy_fault lose on=delete count=1
	bucket delete lost "$(field lost .version)"

	proxy_reset
	proxy_fault corrupt on=put count=1
	bucket put checked data >/dev/null
	proxy_fault corrupt match='partNumber|blockid' count=1
	bucket upload parts data >/dev/null
	equal "$(proxy_count corrupt)" 2
	object_get f/checked | cmp - data
	object_get f/parts | cmp - data

	proxy_reset
	proxy_fault cut on=get count=3
	bucket get parts '' | cmp - data
	equal "$(proxy_count gets) $(proxy_count bytes)" "4 204800"

	proxy_fault archived on=get count=1
	fails_with 'ENOMEDIUM.*archived' bucket get parts ''
	check_crowd many/000000 16
	bypass_proxy
}

check_tls_and_events() {
	start_proxy tls
	fails_with 'EIO.*AWS_CA_BUNDLE' bucket head trip/file
	AWS_CA_BUNDLE=$PROXY_CA bucket get trip/link '' | cmp - target
	queue_event 'in/a b+'
	queue_event out/c
	equal "$(AWS_CA_BUNDLE=$PROXY_CA PREFIX=in bucket events "$QUEUE_URL") $(proxy_count queued)" "a b+ 1"
	bypass_proxy
}

check_basics() {
	need_store "$1"
	check_round_trip
	check_markers
	check_conditions
}

test_minio() { # heavy
	check_basics minio
	check_tls_and_events
	AWS_SECRET_ACCESS_KEY=wrong fails_with 'EACCES.*SignatureDoesNotMatch' bucket head trip/file
	AWS_ACCESS_KEY_ID='' AWS_SECRET_ACCESS_KEY='' fails_with 'EACCES.*no credentials were found' bucket list ''
}

test_azurite() { # heavy
	local sas
	check_basics azurite
	sdk archive trip/link
	equal "$(field trip/link .archived) $(bucket list trip/link | jq .archived)" "true true"
	fails_with ENOMEDIUM bucket get trip/link '' 0 1

	export AZURE_STORAGE_BLOB_ENDPOINT=${AZURE_STORAGE_CONNECTION_STRING##*=} AZURE_STORAGE_CONNECTION_STRING=
	AZURE_STORAGE_ACCOUNT=sheen AZURE_STORAGE_KEY=d3Jvbmc= fails_with EACCES bucket head trip/file
	sas=$(sdk sas rwdl 600)
	AZURE_STORAGE_SAS_TOKEN="?$sas" bucket copy by-sas trip/file '' >/dev/null
	equal "$(AZURE_STORAGE_SAS_TOKEN=$sas listed by-)" by-sas
	AZURE_STORAGE_SAS_TOKEN=$(sdk sas rl -600) fails_with 'EACCES.*expired' bucket list ''
	[[ $SAID != *sig=* ]] || fail "the token is in: $SAID"
}

test_faults_on_minio() { # heavy
	need_store minio
	check_faults
}

soak_faults_on_azurite() {
	need_store azurite
	check_faults
}

soak_parts_and_odd_keys() {
	local store
	for store in minio azurite; do
		need_store $store
		check_parts
		check_odd_keys
	done
}

soak_radosgw() {
	check_basics radosgw
	check_parts
	check_odd_keys
	check_faults
}

soak_a_crowd_keeps_its_connections_and_rides_out_a_restart() {
	need_store minio
	echo data | object_put k
	start_proxy
	proxy_delay 30
	check_crowd k 256
	bypass_proxy
	stop_store
	PATIENCE=1 fails_with 'ETIMEDOUT.*connect' bucket head k
	bucket get k '' >got &
	restart_store
	wait $!
	equal "$(<got)" data
}

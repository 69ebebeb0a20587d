# shellcheck shell=bash
# The part of an archive that depends on other services: a vault, the sources of credentials, a queue and Kubernetes.
# services.py stands in for them, and knows the values below. It uses contents.sh.

# link_as NAME s3|az [VARIABLE=VALUE...] [FLAG...]: in an environment that has only those.
link_as() {
	local url=az://container/$1 variables=("AZURE_STORAGE_BLOB_ENDPOINT=$SERVICES/account") name=$1
	if [[ $2 == s3 ]]; then
		url=s3://bucket/$(connected_top)/$1 variables=("AWS_ENDPOINT_URL=http://127.0.0.1:$BUCKET_PORT")
	fi
	shift 2
	while (($#)) && [[ $1 != --* ]]; do variables+=("$1") && shift; done
	env -i PATH="$PATH" HOME=/nonexistent "${variables[@]}" sheen link "$url" "$CONNECTED/$name" --wait "$@"
}

link_each_source() {
	local token=$IDENTITIES/token
	echo token-in-a-file >"$token"
	printf '[profile stored]\nregion = us-east-1\ns3 =\n  addressing_style = path\n' >"$IDENTITIES/config"
	# shellcheck disable=SC2016 # for the bucket's environment
	in_bucket_env eval 'printf "[stored]\naws_access_key_id = %s\naws_secret_access_key = %s\n" \
		"$AWS_ACCESS_KEY_ID" "$AWS_SECRET_ACCESS_KEY"' >"$IDENTITIES/credentials"
	link_as s3-profile s3 AWS_PROFILE=stored AWS_CONFIG_FILE="$IDENTITIES/config" \
		AWS_SHARED_CREDENTIALS_FILE="$IDENTITIES/credentials"
	rm "$IDENTITIES"/{config,credentials} # as on any server but the one where they were read
	link_as s3-web-identity s3 AWS_ENDPOINT_URL_STS="$SERVICES/sts" AWS_WEB_IDENTITY_TOKEN_FILE="$token" \
		AWS_ROLE_ARN=arn:aws:iam::000000000000:role/test AWS_ROLE_SESSION_NAME=stored
	link_as s3-container s3 AWS_CONTAINER_CREDENTIALS_FULL_URI="$SERVICES/container" \
		AWS_CONTAINER_AUTHORIZATION_TOKEN=token-in-a-variable
	link_as s3-pod s3 AWS_CONTAINER_CREDENTIALS_FULL_URI="$SERVICES/pod" AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE="$token"
	link_as s3-ec2 s3 AWS_EC2_METADATA_SERVICE_ENDPOINT="$SERVICES/ec2" --instance-identity
	link_as az-sas az 'AZURE_STORAGE_SAS_TOKEN=sv=2021-08-06&sp=rl&sr=c&sig=public'
	link_as az-principal az AZURE_AUTHORITY_HOST="$SERVICES" AZURE_TENANT_ID=principal AZURE_CLIENT_ID=principal \
		AZURE_CLIENT_SECRET=public
	link_as az-workload az AZURE_AUTHORITY_HOST="$SERVICES" AZURE_TENANT_ID=workload AZURE_CLIENT_ID=workload \
		AZURE_FEDERATED_TOKEN_FILE="$token"
	link_as az-managed az IDENTITY_ENDPOINT="$SERVICES/managed" IDENTITY_HEADER=public AZURE_CLIENT_ID=managed \
		--instance-identity
}

# The snapshot has the file as it was before its last write.
fill_volume() {
	local volume
	start_driver
	volume=$(create_volume pvc-stored | tee "$KEPT/manifest/volume.json" | jq -r .volume.volume_id)
	inside "$VOLUMES/pvc-stored/data" write file 5000
	cp "$VOLUMES/pvc-stored/data/file" "$KEPT/manifest/snapshot.file"
	create_snapshot "$volume" >"$KEPT/manifest/snapshot.json"
	inside "$VOLUMES/pvc-stored/data" write file 100 200
	stop_driver
}

# The vault's key has a later version, so the data key unwraps only by the one that was stored with it.
make_connected() {
	mkdir -p identities vault/disks
	openssl genrsa -out vault/disks/a1 2048 2>/dev/null
	start_services
	start_connected --name test-connected --port "$CONNECTED_PORT" --targets 1 --encrypt-key "$SERVICES/keys/disks"
	openssl genrsa -out vault/disks/b2 2048 2>/dev/null
	link_each_source
	in_bucket_env sheen link "s3://bucket/$(connected_top)/notified" "$CONNECTED/notified" --wait --auto-import new \
		--import-every 1d --events "$SERVICES/000000000000/events" --webhook "127.0.0.1:$WEBHOOK_PORT"
	fill_volume
	sheen down --dir connected
	cp -a connected identities vault "$KEPT"
	start_connected
	describe connected
	sheen down --dir connected
	stop_services
}

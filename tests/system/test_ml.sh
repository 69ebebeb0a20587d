# shellcheck shell=bash
# Machine learning programs, run on one mount and checked on the other. `make soak` installs them.
# Variants: normal

with_ml() {
	ML=$("$REPO/scripts/ml-env" --dir)
	[[ -e $ML/complete ]] || skip "needs micromamba, and then scripts/ml-env"
	export PYTHONDONTWRITEBYTECODE=1 OMP_NUM_THREADS=1
	up_two
}

python_case() { "$ML/bin/python" "$REPO/tests/system/ml/cases.py" "$1" "$A" "$B"; }

in_python() {
	with_ml
	python_case "$1"
}

soak_torch_loads_what_the_other_mount_saved() { in_python save_and_load; }
soak_a_data_loader_with_workers_sees_every_sample() { in_python data_loader; }
soak_safetensors_maps_what_the_other_mount_saved() { in_python safetensors; }
soak_hdf5_is_locked_and_followed_across_mounts() { in_python hdf5; }

soak_a_distributed_checkpoint_has_a_rank_on_each_mount() {
	with_ml
	export GLOO_SOCKET_IFNAME=lo MASTER_ADDR=127.0.0.1 MASTER_PORT=$((PORT + 1)) WORLD_SIZE=2
	RANK=1 python_case distributed_checkpoint &
	RANK=0 python_case distributed_checkpoint
	wait $!
}

download() {
	HF_ENDPOINT=http://127.0.0.1:$((PORT + 1)) HF_HOME=$1/hf HF_HUB_DISABLE_TELEMETRY=1 \
		HF_HUB_DISABLE_UPDATE_CHECK=1 HF_HUB_DISABLE_XET=1 no_proxy=127.0.0.1 \
		"$ML/bin/hf" download --quiet owner/model
}

is_listening() { listeners | grep -x "127.0.0.1:$1" >/dev/null; }

soak_hf_download_on_both_mounts_at_once_fetches_each_file_once() {
	local hub dir
	need_root # so that it can reach nothing but the stand-in
	with_ml
	mkdir model
	echo '{}' >model/config.json
	for dir in model/part-{1..4}.safetensors; do noise "$dir" 20M; done
	"$ML/bin/python" "$REPO/tests/system/ml/hub.py" $((PORT + 1)) model >fetched &
	hub=$!
	await 30 is_listening $((PORT + 1))

	download "$A" &
	download "$B"
	wait $!
	kill "$hub"
	for dir in "$A" "$B"; do diff -r model "$dir"/hf/hub/models--owner--model/snapshots/*; done
	equal "$(sort fetched)" "$(ls model)"
	equal "$(find "$A" -name '*.incomplete')" ''
}

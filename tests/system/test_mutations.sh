# shellcheck shell=bash
# Variants: normal
# Seconds for a soak: 14400
# The simulation can fail: each of these breaks a copy of the source, and the seeds of `make test` must notice.

copy_source() {
	mkdir copy
	cp -a "$REPO"/{meson.build,meson_options.txt,bench,scripts,src,tests} copy
}

simulate() {
	CI='' BUILD=build copy/scripts/build normal sim-test_seeds >build.log 2>&1 ||
		fail "the copy does not build: $(tail -n 30 build.log)"
	env -u SHEEN_SOAK SHEEN_JOBS="$(nproc)" SHEEN_FAILURES="${SHEEN_FAILURES:-1}" \
		copy/build/sim-test_seeds >seeds.log 2>&1
}

# alter WHAT FILE FUNCTION SED_COMMAND: the command applies to the lines of that function.
alter() {
	local file=src/$2
	sed -E "/^[a-z].*[ *]$3\(/,/^}/ { $4 }" "$REPO/$file" >"copy/$file"
	! cmp -s "$REPO/$file" "copy/$file" || fail "this no longer applies to $3 in $file: $1"
}

restore() { cp "$REPO/src/$1" "copy/src/$1"; }

# Takes what alter does.
mutate() {
	alter "$@"
	if simulate || ! grep -aq 'Seed [0-9]* failed' seeds.log; then fail "no seed notices this: $1"; fi
	echo "$1: $(grep -aoE '[0-9]+ seeds from .* failed' seeds.log)"
	grep -am 1 '^FAILED' seeds.log || :
	restore "$2"
}

# The server's recall is for a client that has looked up another victim. Seeds seldom bring that about.
mutate_behind_a_mistaken_client() {
	alter "a client does not know which directory it removes" client/namespace.c request_of_one \
		's/op->victim\};/op->victim \&\& is_dir(op->victim) ? NULL : op->victim};/'
	SHEEN_SEEDS=4000 simulate || fail "the server's recall is not enough: $(tail -n 30 seeds.log)"
	SHEEN_SEEDS=4000 mutate "a directory is removed under its owner's log" mds/changes.c change_clear_others \
		's/barrier_stop_adder/if (false) &/'
	restore client/namespace.c
}

try_each_mutation() {
	mutate "a directory's readers are not recalled" mds/barriers.c barrier_clear_inode \
		's/if \(lease_home\(a\) && /if (false \&\& /'
	mutate "a cell of the disk cache is not checked" client/diskcache_cells.c cells_open \
		's/!cell_holds/false \&\& &/'
	mutate "a cell's seal leaves out its address" format/zone.c cell_seal \
		's/\*at\)/(struct block_address){0})/'
	SHEEN_SEEDS=4000 mutate "a late read of the disk cache is a hit" client/diskcache_read.c diskcache_read \
		's/in_time && /(in_time || true) \&\& /'
	mutate "a range is leased ahead over another writer's" mds/queries.c lease_forecast \
		's/held->session != r->session/false/'
	mutate "what is fetched ahead of a stride is spoilt" client/slices.c deliver \
		's/a->done = true;/& if (a->unread == 1) __builtin_memset(a->read.into, 0, FRAME_BLOCK);/'
	mutate "a segment is not synced" oss/segment.c make_durable \
		's/t->disk->ops->sync\(t->disk, h->fd\)/0/'
	mutate "fsync does not wait for the commit" client/handles.c sync_file \
		's/RUNS_COMMITTED/RUNS_LOGGED/'
	mutate "replies overtake an eviction" mds/sessions.c session_end \
		's/m->fence = /*(reason ? \&(uint64_t){0} : \&m->fence) = /'
	mutate "an expired session goes on using its leases" client/wait.c wait_live \
		's/clock_now\(\) >= c->valid_until/false/'
	mutate "a clone's use of a segment is not recorded" mds/filemap.c filemap_share \
		's/filemap_note_reference\(.*\)/0/'
	mutate "a successor reports no lost writes" client/resume.c report_losses \
		's/runs_lose/if (false) &/'
	mutate "a successor does not wait for the kernel's timeouts" client/resume.c resume_await_front \
		's/c->stopping/true/'
	mutate "a reserved name is not recalled" mds/crowds.c crowd_clear_name \
		's/barrier_stop_adder/if (false) &/'
	mutate_behind_a_mistaken_client
	mutate "a log is sent again in its old batches" client/log.c log_resend \
		's/merge_batches/if (false) &/'
	SHEEN_SEEDS=4000 mutate "pages are given to the kernel across a recall" client/fill.c give \
		's/inode->recalling = inode->yielding = true/true/; s/inode->turns != turn .*has_pages/!turn \&\& turn/'
	mutate "a file that is being written is read as steady" client/write.c take_turn \
		's/inode->steady_size = 0;//'
	mutate "an unlinked file leaves its reader no lease" mds/updates.c update_inode \
		's/leaving = changed/leaving = false/'
	SHEEN_SEEDS=4000 mutate "a lost answer's lease is not granted again" mds/changes.c change_reclaim \
		's/lease_grant/if (false) &/'
	mutate "the kernel keeps a replaced file's link count" client/namespace.c request_of_one \
		's/revoke_affected/if (false) &/'
	mutate "an append is divided" client/write.c write_some \
		's/w->whole/false/g'
	mutate "a create whose inode has gone has no attributes" client/namespace.c made_by \
		's/if \(inode->attr.mode\)/if (true)/'
	mutate "a read that the engine did not answer gives a client an error" engine/store.c store_take_needs \
		's/ \|\| s->failed//'
	mutate "the cache of rows misses a commit" engine/cache.c apply \
		's/if \(!w->erase\)/if (false)/'
	mutate "stat keeps the larger of two replies" client/calls.c call_run \
		's/MAX\(call->size, /MAX(MAX(call->size, call->subject->attr.size), /'
	SHEEN_SEEDS=4000 mutate "a carried name is not recalled again" mds/barriers.c barrier_renew_name \
		's/b->told = false/(void)0/'
	SHEEN_SEEDS=4000 mutate "a defragmented file gets no lease" client/write.c take_turn \
		's/inode_mark_busy/if (false) &/'
	mutate "a recalled name is left out of the sieve" client/names.c name_unset \
		's/lose_track.*/dir->listed = MIN(dir->listed, key.hash);/'
	SHEEN_SEEDS=4000 mutate "a glimpse outlives a truncation" mds/namespace.c apply_edit \
		's/barrier_forget_glimpses/if (false) &/'
	SHEEN_SEEDS=4000 mutate "a piece is logged with one copy stored" rpc/targets_mirror.c targets_call_watched \
		's/results\[i\] = errands\[i\].result/results[i] = i ? 0 : errands[i].result/'
	mutate "a copy that has moved is forgotten" mds/strays.c strays_settle \
		's/stray_note/if (false) &/'
	mutate "a lent inode's holders are not recalled" mds/loans.c clear \
		's/barrier_clear_inode/if (false) &/'
	mutate "another MDT is not told of a dead piece" mds/collector.c collector_run \
		's/m->count > 1/false/'
	SHEEN_SEEDS=4000 mutate "changes to a directory's names overlap" client/namespace.c in_flux \
		's/dir && /false \&\& &/'
	mutate "a stall uses up the patience for full targets" client/placement.c placement_store \
		's/patience = NEVER;/patience = clock_now() + FULL_PATIENCE;/'
	mutate "what others hold of a quota is granted again" mds/quotas.c weigh \
		's/room - MIN\(room, held\)/room/'
	mutate "a grant is let go before it is committed" client/accounts.c advance_mark \
		's/!mark_is_committed\(c\)/false \&\& &/'
	mutate "a new epoch is not told of grants" mds/quotas.c quotas_reclaim \
		's/\(void\)hold/if (false) &/'
	mutate "terms run while a server is starting" mds/sessions.c sessions_watch \
		's/m->config->deaf && /false \&\& &/'
	mutate "a segment moves before it is written" jobs/copying.c segment_move \
		's/copy_frames\(r, j, s, &added\)/s->id ? 0 : &/'
	mutate "a snapshot leaves buffered writes out" mds/leases.c set_bits \
		's/writes != wrote/false \&\& &/'
	mutate "the collector does not read the history" mds/users.c visit_inode \
		's/w->history/false/'
	mutate "pruning forgets the older snapshots" mds/prune.c prune_table \
		's/history_wanted/false \&\& &/'
	mutate "a door's holders are not recalled" mds/cuts.c clear_doors \
		's/barrier_cut/if (false) &/'
}

soak_the_simulation_notices_each_mutation() {
	copy_source
	simulate || fail "seeds fail without a mutation: $(tail -n 30 seeds.log)"
	try_each_mutation
}

# So that whoever renames a function learns of it before the next soak.
test_each_mutation_applies_to_the_source() {
	copy_source
	# shellcheck disable=SC2317 # these stand in for the two above
	{
		simulate() { :; }
		mutate() { alter "$@"; }
	}
	try_each_mutation
}

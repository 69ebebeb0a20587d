#include "mds/collector.h"

#include "base/failpoint.h"
#include "mds/activity.h"
#include "mds/commit.h"
#include "mds/disused.h"
#include "mds/envoys.h"
#include "mds/filemap.h"
#include "mds/leases.h"
#include "mds/prune.h"
#include "mds/rows.h"
#include "mds/space.h"
#include "mds/strays.h"
#include "mds/sweep.h"
#include "rpc/manager.h"
#include "rpc/targets.h"

#include <errno.h>
#include <sys/stat.h>

#define POLL_EVERY SECOND
#define PASS_EVERY (250 * MILLISECOND)
#define FETCH_TIMEOUT SECOND
#define ROWS_PER_STEP 256
#define PIECES_AT_ONCE 4

void collector_note(struct mdt *m)
{
	if (m->frees_noted++ == m->frees_done)
		cond_wake_one(&m->collect_work);
}

void collector_hurry(struct mdt *m)
{
	m->collect_now = true;
	cond_wake_one(&m->collect_work);
}

/* Takes over map. */
static void adopt_map(struct mdt *m, struct cluster_map *map, const char *manager_host)
{
	if (map->version == m->map.version) {
		cluster_map_free(map);
		return;
	}
	targets_set_map(m->targets, map, manager_host);
	cluster_map_free(&m->map);
	m->map = *map;
	collector_note(m);
}

uint32_t collector_count_targets(struct mdt *m)
{
	struct cluster_map map = {0};

	if (m->config->cluster_map) {
		m->config->cluster_map(m->config->context, &map);
		adopt_map(m, &map, m->config->manager_host);
	}
	return m->map.count;
}

static void fetch_map(struct mdt *m)
{
	const struct mds_config *config = m->config;
	struct cluster_map map = {0};
	struct address manager;

	lock_drop(&m->lock);
	bool fetched = config->locate(config->host, 0, &manager) &&
		       manager_fetch_map(&manager, &config->admin, FETCH_TIMEOUT, &map, NULL) == 0;

	lock_take(&m->lock);
	if (fetched && map.version >= m->map.version)
		adopt_map(m, &map, manager.host);
	else
		cluster_map_free(&map);
}

bool collector_target_removed(const struct mdt *m, uint32_t target)
{
	return target < m->map.count && m->map.targets[target].state == TARGET_REMOVED;
}

struct target_watch collector_watch(const struct mdt *m, uint32_t target)
{
	if (target >= m->upkeep.polled_count)
		return (struct target_watch){0};
	const struct polled_target *p = &m->upkeep.polled[target];

	return (struct target_watch){p->usage, p->away_since ? clock_now() - p->away_since : 0};
}

void collector_free(struct mdt *m)
{
	cluster_map_free(&m->map);
	free(m->upkeep.polled);
}

bool collector_current(struct mdt *m)
{
	collector_count_targets(m);
	return m->frees_done == m->frees_noted;
}

struct reaping {
	uint64_t ino, offset;
	unsigned budget;
};

/* The inode goes first, so nobody can open a file whose map is half gone. */
static int reap(struct mdt *m, struct reaping *at)
{
	uint64_t size = FILE_SIZE_MAX;
	struct inode_record inode;
	struct record orphan = {.birth_epoch = m->record.snapshot_epoch};
	int rc = m->snapshots.count ? row_get(m, row_key1(TABLE_ORPHAN, at->ino), &orphan) : 0;

	if (rc < 0)
		return rc == -ENOENT ? 0 : rc;
	rc = inode_row_get(m, at->ino, &inode);
	if (rc == 0 && (inode.attr.nlink || S_ISDIR(inode.attr.mode)))
		return -EIO; /* the mark is damage, for fsck to find */
	if (rc == 0) {
		size = inode.attr.size;
		rc = inode_row_replace(m, &inode.attr, NULL);
	}
	if (rc < 0 && rc != -ENOENT)
		return rc;
	failpoint_staged(m->index, STEP_REAP_ORPHAN);
	while (at->offset < size && (rc = filemap_drop(m, at->ino, &at->offset, orphan.birth_epoch)) == 0) {
		if (at->budget == 0)
			return -EAGAIN;
		at->budget--;
	}
	if (rc < 0 && rc != -ENOENT)
		return rc;
	row_erase(m, row_key1(TABLE_ORPHAN, at->ino));
	return 0;
}

void collector_reap(struct mdt *m, const uint64_t *orphans, size_t count)
{
	int rc = 0;

	if (m->reclaiming)
		return;
	usage_hold(m);
	for (size_t i = 0; i < count && rc == 0; i++) {
		struct reaping at = {.ino = orphans[i], .budget = PIECES_AT_ONCE};

		if (!object_find(m, at.ino) && (rc = reap(m, &at)) == -EAGAIN)
			rc = 0;
	}
	usage_store(m);
	commit_step(m, rc);
}

/* Returns whether there is more to do. */
static bool reap_step(struct mdt *m, struct reaping *at)
{
	struct slice key;
	struct record row;

	for (at->budget = ROWS_PER_STEP; at->budget > 0; at->ino++, at->offset = 0) {
		at->budget--;
		if (row_seek(m, row_key1(TABLE_ORPHAN, at->ino), PREFIX_TABLE, &key, &row) < 0)
			return false;
		at->ino = row_key_first(key);
		int rc = object_find(m, at->ino) && at->offset == 0 ? 0 : reap(m, at);

		commit_step(m, rc == -EAGAIN ? 0 : rc);
		if (rc == -EAGAIN)
			break;
	}
	return true;
}

static void reap_orphans(struct mdt *m)
{
	struct reaping at = {.ino = mdt_base(m->index)};

	/* Until every session is back, nobody knows which orphans are held. */
	for (bool more = !m->reclaiming; more && !m->stopping;) {
		more = reap_step(m, &at);
		commit_step(m, 0);
		if (store_open_bytes(m->store) > MIB)
			commit_wait(m);
		lock_drop(&m->lock);
		clock_sleep(more ? 50 * MICROSECOND : 0);
		lock_take(&m->lock);
	}
}

static void note_answers(struct upkeep *u, const struct sweep *known)
{
	if (known->target_count > u->polled_count)
		u->polled = mem_resize(u->polled, known->target_count, sizeof(*u->polled));
	for (uint32_t i = 0; i < known->target_count; i++) {
		int64_t since = i < u->polled_count && u->polled[i].away_since ? u->polled[i].away_since
									       : clock_now();

		u->polled[i] = (struct polled_target){known->usage[i], known->usage[i].reachable ? 0 : since};
	}
	u->polled_count = known->target_count;
}

static void poll_targets(struct mdt *m, struct sweep *known)
{
	uint64_t unpolled = m->space.unpolled;
	struct engine *engine = m->config->engine;
	struct engine_space room;

	known->target_count = collector_count_targets(m);
	known->usage = mem_resize(known->usage, known->target_count, sizeof(*known->usage));
	struct target_activity *activity =
		m->index ? NULL : mem_resize(NULL, known->target_count, sizeof(*activity));

	lock_drop(&m->lock);
	targets_activity(m->targets, known->usage, activity, known->target_count);
	targets_tidy(m->targets);
	int rc = engine->ops->space(engine, &room);

	lock_take(&m->lock);
	note_answers(&m->upkeep, known);
	if (activity)
		activity_note_targets(m, activity, known->target_count);
	free(activity);
	space_polled(m, known->usage, known->target_count, unpolled);
	if (rc == 0)
		space_engine_polled(m, room);
}

/* Rests for about as long as the last pass took. Returns whether it was hurried. */
static bool wait_for_work(struct mdt *m, int64_t began)
{
	int64_t last = clock_now(), rest = MIN(MAX(last - began, PASS_EVERY), POLL_EVERY);

	while (!m->stopping && !m->collect_now &&
	       cond_wait_until(&m->collect_work, &m->lock,
			       last + (m->frees_noted != m->frees_done ? rest : POLL_EVERY)))
		;
	bool hurried = m->collect_now;

	m->collect_now = false;
	return hurried;
}

void collector_run(void *arg)
{
	struct mdt *m = arg;
	struct sweep known = {0};

	lock_take(&m->lock);
	while (!m->stopping) {
		uint64_t noted = m->frees_noted;
		int64_t began = clock_now();

		if (!m->config->cluster_map)
			fetch_map(m);
		reap_orphans(m);
		prune_snapshots(m);
		if (!commit_wait(m))
			break;
		bool untold = m->count > 1 && !disused_report(m);

		sweep_garbage(m, &known);
		strays_sweep(m, &known);
		poll_targets(m, &known);
		m->space.garbage_unsealed = known.unsealed || untold || prune_pending(m);
		m->frees_done = noted;
		known.pressed = wait_for_work(m, began);
	}
	envoys_close(&m->collecting);
	lock_drop(&m->lock);
	free(known.usage);
}

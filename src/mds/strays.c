#include "mds/strays.h"

#include "base/failpoint.h"
#include "mds/collector.h"
#include "mds/commit.h"
#include "mds/pins.h"
#include "mds/rows.h"
#include "mds/segments.h"
#include "rpc/targets.h"

#include <errno.h>

#define ROWS_PER_STEP 256
#define SWEEP_TIME SECOND /* the collector has targets to poll too */

static int64_t seconds_now(void)
{
	return clock_wall() / SECOND;
}

static void put_stray(struct mdt *m, uint32_t target, uint64_t segment, struct stray_record stray)
{
	struct row_key key = row_key2(TABLE_STRAY, target, segment);
	struct record old;

	if (row_get(m, key, &old) == 0) {
		/* What was sent under a claim that was given up may be on its way yet. */
		int64_t quiet = old.stray.state == STRAY_CLAIMED ? seconds_now() + GRANT_LIFETIME : 0;

		stray.not_before = MAX(stray.not_before, MAX(old.stray.not_before, quiet));
	}
	row_put(m, key, &(struct record){.stray = stray});
}

void stray_note(struct mdt *m, uint32_t target, uint64_t segment, int64_t quiet_from)
{
	put_stray(m, target, segment, (struct stray_record){++m->serial, STRAY_UNWANTED, quiet_from});
	collector_note(m);
}

int strays_claim(struct mdt *m, uint64_t segment, const struct copies *on, uint64_t *ticket)
{
	struct record row;
	int rc = row_get(m, row_key1(TABLE_SEGMENT, segment), &row);

	if (rc < 0 || row.segment.writer)
		return rc < 0 ? rc : -EBUSY;
	*ticket = m->upkeep.ticket = ++m->serial;
	for (unsigned i = 0; i < on->count; i++) {
		if (on->target[i] >= m->map.count)
			return -EINVAL;
		put_stray(m, on->target[i], segment, (struct stray_record){*ticket, STRAY_CLAIMED, 0});
	}
	failpoint_staged(m->index, STEP_CLAIM_COPY);
	return 0;
}

static int adopt(struct mdt *m, uint32_t target, uint64_t segment, uint64_t ticket, bool is_new)
{
	struct row_key key = row_key2(TABLE_STRAY, target, segment);
	struct record row;
	int rc = row_get(m, key, &row);

	if (rc < 0 && rc != -ENOENT)
		return rc;
	if (rc < 0 || row.stray.serial != ticket)
		return is_new ? -ESTALE : 0;
	if (is_new && (target >= m->map.count || m->map.targets[target].state != TARGET_ACTIVE))
		return -ESTALE;
	row.stray = (struct stray_record){++m->serial, STRAY_DELETED, row.stray.not_before};
	if (row.stray.not_before > seconds_now())
		row_put(m, key, &row);
	else
		row_erase(m, key);
	return 0;
}

int strays_settle(struct mdt *m, uint64_t segment, uint64_t ticket, const struct copies *before,
		  const struct copies *after)
{
	struct row_key key = row_key1(TABLE_SEGMENT, segment);
	struct record row;

	if (!ticket || ticket != m->upkeep.ticket)
		return -ESTALE;
	m->upkeep.ticket = 0;
	collector_count_targets(m);
	int rc = row_get(m, key, &row);

	if (rc == 0 && (row.segment.writer || !copies_same(&row.segment.copies, before)))
		rc = -ESTALE;
	for (unsigned i = 0; rc == 0 && i < after->count; i++)
		rc = adopt(m, after->target[i], segment, ticket, !copies_have(before, after->target[i]));
	if (rc < 0)
		return rc;
	for (unsigned i = 0; i < before->count; i++)
		if (!copies_have(after, before->target[i]))
			stray_note(m, before->target[i], segment, segment_quiet_from(&row.segment));
	row.segment.copies = *after;
	row_put(m, key, &row);
	segment_queue(m, segment); /* some of what was copied may have died meanwhile */
	failpoint_staged(m->index, STEP_SETTLE_COPIES);
	return 0;
}

/* 1 if it is one of the segment's copies after all, 0 if it is only that stray; or an error. The commit
 * proves that no other server had taken over, and so that any later claim is younger than this call. */
static int confirm(struct mdt *m, struct row_key key, uint64_t serial)
{
	struct slice name = row_key_slice(&key);
	struct record row;
	int rc = m->stopping ? -ESHUTDOWN : row_get(m, key, &row);

	if (rc == -ESHUTDOWN)
		return rc;
	if (rc == 0 && row.stray.serial != serial)
		rc = -ESTALE;
	if (rc == 0) {
		rc = row_get(m, row_key1(TABLE_SEGMENT, row_key_second(name)), &row);
		rc = rc == 0	     ? copies_have(&row.segment.copies, (uint32_t)row_key_first(name))
		     : rc == -ENOENT ? 0
				     : rc;
	}
	commit_step(m, 0);
	commit_want(m, store_open_group(m->store));
	return commit_wait(m) ? rc : -ESHUTDOWN;
}

/* The move is committed by now, so a backup whose pin is not there yet will know of it. Needs no lock. */
static bool is_pinned(const struct mdt *m, uint64_t segment)
{
	struct engine *e = m->config->engine;
	struct engine_view *v;

	if (e->ops->view_open(e, &v) < 0)
		return true;
	bool pinned = segment < pins_limit(v, m->index);

	e->ops->view_close(v);
	return pinned;
}

/* As confirm. What a later claim writes makes the token stale, or else comes after the deletion. */
static int discard(struct mdt *m, uint32_t target, uint64_t segment, struct stray_record stray)
{
	uint64_t token;

	lock_drop(&m->lock);
	int rc = targets_token(m->targets, target, segment, &token);

	lock_take(&m->lock);
	if (rc < 0 || (rc = confirm(m, row_key2(TABLE_STRAY, target, segment), stray.serial)) != 0)
		return rc;
	lock_drop(&m->lock);
	rc = stray.state == STRAY_UNWANTED && is_pinned(m, segment)
		     ? -EBUSY
		     : targets_discard(m->targets, target, segment, token);
	lock_take(&m->lock);
	return rc;
}

static void sweep_stray(struct mdt *m, struct sweep *s, uint32_t target, uint64_t segment,
			struct stray_record stray)
{
	struct row_key key = row_key2(TABLE_STRAY, target, segment);
	int64_t began = seconds_now();
	int rc = discard(m, target, segment, stray);
	struct record row;

	if (rc == -EHOSTUNREACH)
		s->usage[target].reachable = false;
	if (rc < 0 || m->stopping || row_get(m, key, &row) < 0 || row.stray.serial != stray.serial)
		return;
	if (rc > 0)
		segment_queue(m, segment);
	s->strays_deleted = true;
	row.stray.state = STRAY_DELETED;
	if (row.stray.not_before > began)
		row_put(m, key, &row);
	else
		row_erase(m, key);
	failpoint_staged(m->index, STEP_FORGET_STRAY);
}

/* Returns where to go on from. */
static struct row_key tend(struct mdt *m, struct sweep *s, struct slice key, struct stray_record stray)
{
	uint32_t target = (uint32_t)MIN(row_key_first(key), TARGETS_MAX);
	uint64_t segment = row_key_second(key);
	struct row_key next = row_key_after(key);

	if (collector_target_removed(m, target)) {
		row_erase(m, row_key2(TABLE_STRAY, target, segment));
	} else if (!sweep_reaches(s, target)) {
		return target < TARGETS_MAX ? row_key1(TABLE_STRAY, target + 1) : next;
	} else if (stray.state == STRAY_CLAIMED) {
		if (stray.serial != m->upkeep.ticket)
			stray_note(m, target, segment, 0);
	} else if (stray.state == STRAY_UNWANTED && segment < s->unpinned) {
		return next; /* only what was live has moved, and a backup may need the rest */
	} else if (stray.state == STRAY_UNWANTED || stray.not_before <= seconds_now()) {
		commit_step(m, 0);
		sweep_stray(m, s, target, segment, stray);
	}
	return next;
}

void strays_sweep(struct mdt *m, struct sweep *s)
{
	struct row_key from = row_key1(TABLE_STRAY, 0);
	int64_t until = clock_now() + SWEEP_TIME;
	struct slice key;
	struct record row;

	s->strays_deleted = false;
	for (unsigned rows = 1; !m->stopping; rows++) {
		int rc = row_seek(m, from, PREFIX_TABLE, &key, &row);

		if (rc == 0)
			from = tend(m, s, key, row.stray);
		if (!m->stopping)
			commit_step(m, 0);
		if (rc < 0)
			break;
		if (s->strays_deleted && clock_now() > until) {
			collector_note(m);
			break;
		}
		if (rows % ROWS_PER_STEP == 0) {
			lock_drop(&m->lock);
			clock_sleep(50 * MICROSECOND);
			lock_take(&m->lock);
		}
	}
}

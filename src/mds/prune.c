#include "mds/prune.h"

#include "base/failpoint.h"
#include "mds/barriers.h"
#include "mds/collector.h"
#include "mds/commit.h"
#include "mds/history.h"
#include "mds/leases.h"
#include "mds/past.h"
#include "mds/rows.h"
#include "mds/segments.h"
#include "mds/snapshots.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#define ROWS_PER_STEP 256
#define PASS_MAX SECOND
#define LEAVE_WITHIN (5 * SECOND) /* a client gives idle leases up */
#define HINT_EVERY (500 * MILLISECOND)

static const uint8_t tables[] = {TABLE_MAP, TABLE_ENTRY, TABLE_PARENT, TABLE_XATTRS, TABLE_INODE};

static void hint_readers(struct mdt *m, struct snapshot *s)
{
	if (clock_now() < s->hinted + HINT_EVERY)
		return;
	s->hinted = clock_now();
	LIST_EACH(held, &m->snapshots.reading, struct lease_held, in_kind)
		if (ino_slot(held->object->link.key) == s->record.slot)
			recall_idle(m, held->session, held->object->link.key);
}

static void bury_unused(struct mdt *m)
{
	EACH_SNAPSHOT(s, m) {
		struct snapshot_record r = s->record;

		if (r.state == SNAPSHOT_DYING && m->snapshots.leases[r.slot]) {
			hint_readers(m, s);
		} else if (r.state == SNAPSHOT_DYING) {
			r.state = SNAPSHOT_GONE;
			snapshot_store(m, &r);
			/* Rows that were passed over for its sake may now be of use to none. */
			m->snapshots.pruning = (struct pruning){0};
		}
	}
	commit_step(m, 0);
}

/* -EAGAIN if the budget runs out first. */
static int prune_table(struct mdt *m, struct pruning *at, unsigned *budget)
{
	struct slice key;
	struct record row;
	int rc;

	for (; (rc = row_seek(m, at->next, PREFIX_FIRST, &key, &row)) == 0; (*budget)--) {
		if (*budget == 0)
			return -EAGAIN;
		at->next = row_key_after(key);
		if (history_wanted(m, row.birth_epoch, row_key_death(key)))
			continue;
		row_erase(m, row_key_of(key));
		if (key.data[0] == TABLE_OLD_MAP && row.piece.kind == PIECE_SEGMENT)
			segment_queue(m, row.piece.frame.segment);
	}
	return rc == -ENOENT ? 0 : rc;
}

/* An inode that came and went between two snapshots that remain has left nothing. */
static int hand_mark_back(struct mdt *m, uint64_t ino, uint32_t epoch)
{
	const struct snapshot *before = snapshot_before(m, epoch);
	struct slice key;
	struct record row;
	int rc = before ? row_get(m, row_key1(TABLE_INODE, ino), &row) : 0;

	if (rc == -ENOENT)
		rc = row_seek(m, row_key1(TABLE_OLD_INODE, ino), PREFIX_FIRST, &key, &row);
	if (rc < 0 && rc != -ENOENT)
		return rc;
	if (before && rc == 0)
		row_mark(m, history_mark_key(ino, m->index, before->record.epoch));
	else if (before)
		row_erase(m, history_mark_key(ino, m->index, before->record.epoch));
	row_erase(m, history_mark_key(ino, m->index, epoch));
	return 0;
}

static int prune_inode(struct mdt *m, struct pruning *at, unsigned *budget)
{
	for (; at->table < COUNT_OF(tables); at->table++, at->next.len = 0) {
		if (!at->next.len)
			at->next = row_key1(table_history(tables[at->table]), at->ino);
		int rc = prune_table(m, at, budget);

		if (rc < 0)
			return rc;
	}
	return hand_mark_back(m, at->ino, at->epoch);
}

/* -EAGAIN while there is more. */
static int prune_step(struct mdt *m, struct snapshot *s)
{
	struct pruning *at = &m->snapshots.pruning;
	uint32_t epoch = s->record.epoch;
	struct slice key;
	struct record row;

	if (at->epoch != epoch)
		*at = (struct pruning){.epoch = epoch};
	for (unsigned budget = ROWS_PER_STEP; budget > 0; budget -= MIN(budget, COUNT_OF(tables))) {
		int rc = row_seek(m, history_mark_key(at->ino, m->index, epoch), PREFIX_FIRST, &key, &row);

		if (rc == -ENOENT)
			snapshot_erase(m, s);
		if (rc < 0)
			return rc == -ENOENT ? 0 : rc;
		if (at->ino != row_key_second(key))
			*at = (struct pruning){epoch, .ino = row_key_second(key)};
		if ((rc = prune_inode(m, at, &budget)) < 0)
			return rc;
	}
	return -EAGAIN;
}

static struct snapshot *latest_gone(struct mdt *m)
{
	struct snapshot *latest = NULL;

	EACH_SNAPSHOT(s, m)
		if (s->record.state == SNAPSHOT_GONE)
			latest = s;
	return latest;
}

bool prune_pending(const struct mdt *m)
{
	EACH_SNAPSHOT(s, m)
		if (s->record.state != SNAPSHOT_KEPT && clock_now() < s->changed + LEAVE_WITHIN)
			return true;
	return false;
}

void prune_snapshots(struct mdt *m)
{
	int64_t deadline = clock_now() + PASS_MAX;

	/* Until every session is back, nobody knows who is reading, or is yet to log a clone. */
	if (m->reclaiming)
		return;
	bury_unused(m);
	for (struct snapshot *s; !m->stopping && (s = latest_gone(m));) {
		int rc = prune_step(m, s);

		failpoint_staged(m->index, STEP_PRUNE);
		commit_step(m, 0);
		if (rc < 0 && rc != -EAGAIN)
			return; /* the damaged row has been logged, and fsck finds it */
		if (store_open_bytes(m->store) > MIB)
			commit_wait(m);
		if (clock_now() > deadline) {
			collector_note(m);
			collector_hurry(m);
			return;
		}
		lock_drop(&m->lock);
		clock_sleep(50 * MICROSECOND);
		lock_take(&m->lock);
	}
}

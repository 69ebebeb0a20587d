#include "mds/sweep.h"

#include "base/failpoint.h"
#include "format/ranges.h"
#include "mds/commit.h"
#include "mds/pins.h"
#include "mds/rows.h"
#include "mds/segments.h"
#include "mds/strays.h"
#include "mds/users.h"
#include "rpc/targets.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

/* Each hole costs a disk about as much as this many bytes do. */
#define NARROW_GAP (256 * KIB)
#define NARROW_GAPS_MAX 256
#define SETTLE_SECONDS 5 /* longer than a client waits to defragment */

struct survey {
	bool rough; /* live counts its narrow gaps too */
	uint64_t id;
	int64_t began;			   /* seconds since 1970 */
	uint32_t mdts;			   /* a bit for each whose inodes refer to it, and for its own */
	struct store_owner seen[MDTS_MAX]; /* the last commit of each of those */
	struct garbage_record queued;
	struct segment_record segment;
	struct ranges live;
	struct copies away; /* that could not be trimmed */
	struct buf dead;    /* the numbers of inodes that no longer use it */
};

static void keep_piece(void *survey, uint64_t ino, const struct piece *p)
{
	struct survey *s = survey;

	s->mdts |= 1U << mdt_of(ino) % MDTS_MAX;
	if (!p) {
		buf_append(&s->dead, &ino, sizeof(ino));
		return;
	}
	ranges_add(&s->live, p->frame.offset, frame_block_at(&p->frame, 0));
	ranges_add(&s->live, frame_block_at(&p->frame, piece_first_block(p)),
		   frame_block_at(&p->frame, piece_end_block(p)));
}

/* -EBUSY if it is unsealed, -EAGAIN if its time has not come. */
static int survey_segment(struct engine_view *v, struct survey *s)
{
	struct slice key;
	struct record row;

	if (s->queued.not_before > clock_wall() / SECOND)
		return -EAGAIN;
	int rc = view_seek(v, row_key1(TABLE_SEGMENT, s->id), PREFIX_FIRST, &key, &row);

	if (rc < 0)
		return rc == -ENOENT ? 0 : rc;
	s->segment = row.segment;
	return s->segment.writer ? -EBUSY : users_each(v, s->id, keep_piece, s);
}

static int read_owners(struct engine_view *v, uint32_t mdts, struct store_owner out[MDTS_MAX])
{
	int rc = 0;

	for (unsigned i = 0; i < MDTS_MAX && rc == 0; i++) {
		struct row_key key = row_key1(TABLE_OWNER, i);

		rc = mdts >> i & 1 ? store_read_owner(v, row_key_slice(&key), &out[i]) : 0;
	}
	return rc;
}

/* Surveys the first queued segment from s->id on. -ENOENT ends the sweep. Needs no lock. */
static int survey_next(const struct mdt *m, struct sweep *sweep, struct survey *s)
{
	struct engine *engine = m->config->engine;
	struct engine_view *v;
	struct slice key;
	struct record row;

	if (engine->ops->view_open(engine, &v) < 0)
		return -ENOENT;
	sweep->unpinned = pins_limit(v, m->index);
	int rc = view_seek(v, row_key1(TABLE_GARBAGE, MAX(s->id, sweep->unpinned)), PREFIX_TABLE, &key, &row);

	if (rc == 0 && !mdt_has(m, row_key_first(key))) {
		rc = -ENOENT;
	} else if (rc == 0) {
		s->id = row_key_first(key);
		s->queued = row.garbage;
		if ((rc = survey_segment(v, s)) == 0 && read_owners(v, s->mdts, s->seen) < 0)
			rc = -ENOENT;
	} else if (rc != -ENOENT) {
		if (rc != -ENOTCONN)
			log_error("the queue of garbage cannot be read: the MDT is damaged");
		rc = -ENOENT;
	}
	engine->ops->view_close(v);
	return rc;
}

/* A commit can be visible, and yet be lost with its primary. Only one that we were answered for is safe. */
static bool await_committed(struct mdt *m, const struct store_owner *seen)
{
	lock_take(&m->lock);
	bool ours = seen->epoch == store_epoch(m->store);

	while (ours && m->committed < seen->batch && !m->stopping)
		cond_wait(&m->commit_done, &m->lock);
	bool safe = ours && m->committed >= seen->batch;

	lock_drop(&m->lock);
	return safe;
}

/*
 * The same for other MDTs' commits. Once a later one of ours has been answered, whatever stands beside it
 * is as safe as it is. Needs no lock.
 */
static bool others_committed(struct mdt *m, const struct survey *s)
{
	struct engine *engine = m->config->engine;
	struct store_owner wanted[MDTS_MAX], now[MDTS_MAX] = {0};
	struct engine_view *v;

	memcpy(wanted, s->seen, sizeof(wanted));
	lock_take(&m->lock);
	wanted[m->index].batch = store_open_group(m->store);
	commit_want(m, wanted[m->index].batch);
	bool safe = commit_wait(m);

	lock_drop(&m->lock);
	if (!safe || engine->ops->view_open(engine, &v) < 0)
		return false;
	safe = read_owners(v, s->mdts, now) == 0;
	engine->ops->view_close(v);
	for (unsigned i = 0; i < MDTS_MAX; i++)
		safe &= now[i].epoch == wanted[i].epoch && now[i].batch >= wanted[i].batch;
	return safe;
}

/* A segment that small writes are eating away often dies whole. So its narrow gaps wait until it is quiet. */
static void spare_narrow_gaps(struct survey *s)
{
	struct ranges coarse = {0};
	uint64_t end = 0, narrow = 0;

	for (const struct range *r = NULL; (r = ranges_next(&s->live, r)); end = r->end) {
		bool joined = r->start - end < NARROW_GAP;

		narrow += joined;
		ranges_add(&coarse, joined ? end : r->start, r->end);
	}
	s->rough = narrow > NARROW_GAPS_MAX;
	if (s->rough) {
		ranges_clear(&s->live);
		s->live = coarse;
	} else {
		ranges_clear(&coarse);
	}
}

static int trim_copy(struct targets *targets, struct sweep *sweep, uint32_t target, const struct survey *s)
{
	struct segment_range *keep = mem_resize(NULL, s->live.tree.count, sizeof(*keep));
	size_t count = 0;

	for (const struct range *r = NULL; (r = ranges_next(&s->live, r));)
		keep[count++] = (struct segment_range){(uint32_t)r->start, (uint32_t)r->end};
	int rc = targets_trim(targets, target, s->id, keep, count);

	if (rc == -EHOSTUNREACH)
		sweep->usage[target].reachable = false;
	free(keep);
	return rc;
}

/* A copy that is away keeps the segment queued. But a dead one that has others need not wait for it. */
static int trim_copies(struct targets *targets, struct sweep *sweep, struct survey *s)
{
	const struct copies *all = &s->segment.copies;
	struct copies near = {0};
	int rc = 0;

	for (unsigned i = 0; i < all->count; i++) {
		uint16_t target = all->target[i];

		if (sweep_reaches(sweep, target))
			near.target[near.count++] = target;
		else if (target >= sweep->target_count ||
			 targets_address(targets, target, &(struct address){0}))
			s->away.target[s->away.count++] = target;
	}
	if (s->away.count && (s->live.tree.count || all->count == 1))
		return -EHOSTUNREACH;
	for (unsigned i = 0; i < near.count && rc == 0; i++)
		rc = trim_copy(targets, sweep, near.target[i], s);
	return rc;
}

static void record_swept(struct mdt *m, const struct survey *s)
{
	struct row_key queued = row_key1(TABLE_GARBAGE, s->id);
	int64_t quiet_from = segment_quiet_from(&s->segment);
	struct record row;

	if (row_get(m, queued, &row) < 0 || row.garbage.serial != s->queued.serial)
		return; /* queued again meanwhile */
	segment_drop_references(m, s->id, &s->dead);
	for (unsigned i = 0; i < s->away.count; i++)
		stray_note(m, s->away.target[i], s->id, quiet_from);
	if (quiet_from > s->began || s->rough) {
		row.garbage.not_before = s->rough ? clock_wall() / SECOND + SETTLE_SECONDS : quiet_from;
		row_put(m, queued, &row);
		return;
	}
	row_erase(m, queued);
	if (s->live.tree.count == 0)
		row_erase(m, row_key1(TABLE_SEGMENT, s->id));
}

void sweep_garbage(struct mdt *m, struct sweep *sweep)
{
	uint64_t from = mdt_base(m->index);

	sweep->unsealed = false;
	for (int rc = 0; rc != -ENOENT && !m->stopping;) {
		struct survey s = {.id = from, .mdts = 1U << m->index, .began = clock_wall() / SECOND};

		lock_drop(&m->lock);
		rc = survey_next(m, sweep, &s);
		if (rc == 0 && !await_committed(m, &s.seen[m->index]))
			rc = -ENOENT;
		if (rc == 0 && s.mdts != 1U << m->index && !others_committed(m, &s))
			rc = -EBUSY;
		if (rc == 0 && !s.queued.not_before && !sweep->pressed)
			spare_narrow_gaps(&s);
		int trimmed = rc == 0 ? trim_copies(m->targets, sweep, &s) : rc;

		lock_take(&m->lock);
		if (trimmed == 0 && !m->stopping) {
			record_swept(m, &s);
			failpoint_staged(m->index, STEP_RECORD_SWEEP);
			commit_step(m, 0);
		} else if (trimmed == -EIO) {
			log_warn("cannot free space in segment %" PRIu64 ": %s", s.id, strerror(EIO));
		}
		sweep->unsealed |= rc == -EBUSY || s.rough ||
				   (rc == -EAGAIN && s.queued.not_before <= s.began + SETTLE_SECONDS);
		from = s.id + 1;
		ranges_clear(&s.live);
		buf_free(&s.dead);
	}
}

#include "mds/sweep.h"

#include "base/failpoint.h"
#include "format/ranges.h"
#include "mds/commit.h"
#include "mds/rows.h"
#include "rpc/targets.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

/* Seconds after its grant expires by which a write has surely landed or been refused. */
#define STRAGGLER_MARGIN 120

struct survey {
	uint64_t id;
	int64_t began; /* seconds since 1970 */
	struct garbage_record queued;
	struct segment_record segment;
	struct ranges live;
	struct buf dead; /* the numbers of inodes that no longer use it */
};

static int view_seek(struct engine_view *v, struct row_key from, size_t prefix, struct slice *key,
		     struct record *out)
{
	struct slice value;
	int rc = v->engine->ops->seek(v, row_key_slice(&from), prefix, key, &value);

	return rc < 0 ? rc : record_decode(*key, value, out);
}

static void keep_piece(struct survey *s, const struct piece *p)
{
	uint64_t payload = p->frame.offset + frame_head_size(p->frame.length);

	ranges_add(&s->live, p->frame.offset, payload);
	ranges_add(&s->live, payload + (uint64_t)piece_first_block(p) * FRAME_BLOCK,
		   payload + (uint64_t)piece_end_block(p) * FRAME_BLOCK);
}

static int survey_inode(struct engine_view *v, struct survey *s, uint64_t ino, struct reference_record where)
{
	struct slice key;
	struct record row;
	bool used = false;

	for (uint64_t at = where.start; at < where.end; at = piece_end(&row.piece)) {
		int rc = view_seek(v, row_key2(TABLE_MAP, ino, at + 1), PREFIX_FIRST, &key, &row);

		if (rc == -ENOENT)
			break;
		if (rc < 0)
			return rc;
		if (row.piece.kind == PIECE_SEGMENT && row.piece.frame.segment == s->id) {
			keep_piece(s, &row.piece);
			used = true;
		}
	}
	if (!used)
		buf_append(&s->dead, &ino, sizeof(ino));
	return 0;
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
	if (s->segment.writer)
		return -EBUSY;
	for (struct row_key from = row_key1(TABLE_REFERENCE, s->id);
	     (rc = view_seek(v, from, PREFIX_FIRST, &key, &row)) == 0; from = row_key_after(key))
		if ((rc = survey_inode(v, s, row_key_second(key), row.reference)) < 0)
			return rc;
	return rc == -ENOENT ? 0 : rc;
}

/* Surveys the first queued segment from s->id on. -ENOENT ends the sweep. */
static int survey_next(struct engine *engine, struct survey *s)
{
	struct engine_view *v;
	struct slice key;
	struct record row;

	if (engine->ops->view_open(engine, &v) < 0)
		return -ENOENT;
	int rc = view_seek(v, row_key1(TABLE_GARBAGE, s->id), PREFIX_TABLE, &key, &row);

	if (rc == 0) {
		s->id = row_key_first(key);
		s->queued = row.garbage;
		rc = survey_segment(v, s);
	} else if (rc != -ENOENT) {
		log_error("the queue of garbage cannot be read: the MDT is damaged");
		rc = -ENOENT;
	}
	engine->ops->view_close(v);
	return rc;
}

static int trim_copies(struct targets *targets, struct sweep *sweep, const struct survey *s)
{
	struct segment_range *keep = mem_resize(NULL, s->live.tree.count, sizeof(*keep));
	size_t count = 0;
	int rc = 0;

	for (const struct range *r = NULL; (r = ranges_next(&s->live, r));)
		keep[count++] = (struct segment_range){(uint32_t)r->start, (uint32_t)r->end};
	for (unsigned i = 0; i < s->segment.copies.count && rc == 0; i++) {
		uint32_t target = s->segment.copies.target[i];

		if (target >= sweep->target_count || !sweep->usage[target].reachable)
			rc = -EHOSTUNREACH;
		else if ((rc = targets_trim(targets, target, s->id, keep, count)) == -EHOSTUNREACH)
			sweep->usage[target].reachable = false;
	}
	free(keep);
	return rc;
}

static void record_swept(struct mdt *m, const struct survey *s)
{
	struct row_key queued = row_key1(TABLE_GARBAGE, s->id);
	int64_t quiet_from = s->segment.doubtful ? s->segment.grant_expires + STRAGGLER_MARGIN : 0;
	struct record row;

	if (row_get(m, queued, &row) < 0 || row.garbage.serial != s->queued.serial)
		return; /* queued again meanwhile */
	for (size_t at = 0; at < s->dead.len; at += sizeof(uint64_t)) {
		uint64_t ino;

		memcpy(&ino, s->dead.data + at, sizeof(ino));
		row_erase(m, row_key2(TABLE_REFERENCE, s->id, ino));
	}
	if (quiet_from > s->began) {
		row.garbage.not_before = quiet_from;
		row_put(m, queued, &row);
		return;
	}
	row_erase(m, queued);
	if (s->live.tree.count == 0)
		row_erase(m, row_key1(TABLE_SEGMENT, s->id));
}

void sweep_garbage(struct mdt *m, struct sweep *sweep)
{
	uint64_t from = 0;

	sweep->unsealed = false;
	for (int rc = 0; rc != -ENOENT && !m->stopping;) {
		struct survey s = {.id = from, .began = clock_wall() / SECOND};

		lock_drop(&m->lock);
		rc = survey_next(m->config->engine, &s);
		int trimmed = rc == 0 ? trim_copies(m->targets, sweep, &s) : rc;

		lock_take(&m->lock);
		if (trimmed == 0 && !m->stopping) {
			record_swept(m, &s);
			failpoint_staged(STEP_RECORD_SWEEP);
			commit_step(m, 0);
		} else if (trimmed == -EIO) {
			log_warn("cannot free space in segment %" PRIu64 ": %s", s.id, strerror(EIO));
		}
		sweep->unsealed |= rc == -EBUSY;
		from = s.id + 1;
		ranges_clear(&s.live);
		buf_free(&s.dead);
	}
}

#include "mds/cloning.h"

#include "base/failpoint.h"
#include "mds/filemap.h"
#include "mds/leases.h"
#include "mds/news.h"
#include "mds/rows.h"
#include "mds/segments.h"
#include "mds/snapshots.h"
#include "rpc/clone_messages.h"

#include <errno.h>
#include <sys/stat.h>

#define STEP_PIECES 4096
#define STEP_INLINE_BYTES (4 * MIB)

static void end_at(struct attr_edit *edit, uint64_t source_end)
{
	edit->size = edit->end = edit->start + (source_end - edit->source_start);
}

/* Fills the array with the source's pieces, as the destination will have them, and takes their bytes from
 * *allowed. May shorten the edit. */
static int gather(struct mdt *m, struct attr_edit *edit, uint64_t *allowed, struct buf *pieces)
{
	uint64_t source_end = edit->source_start + (edit->end - edit->start), inlined = 0;
	struct piece p;

	for (uint64_t at = edit->source_start; at < source_end; at = piece_end(&p)) {
		int rc = filemap_next(m, edit->source, at, &p);

		if (rc != 0 || p.offset >= source_end)
			return rc == -ENOENT ? 0 : rc;
		if (p.kind == PIECE_COLD)
			return -EOPNOTSUPP; /* an object backs only one file */
		struct piece copy = piece_cut(&p, at, source_end);

		if (pieces->len == STEP_PIECES * sizeof(p) || inlined >= STEP_INLINE_BYTES ||
		    copy.length > *allowed) {
			end_at(edit, copy.offset);
			break;
		}
		copy.offset = edit->start + (copy.offset - edit->source_start);
		inlined += copy.kind == PIECE_INLINE ? copy.length : 0;
		*allowed -= copy.length;
		buf_append(pieces, &copy, sizeof(copy));
	}
	return 0;
}

/* Sets *again unless each of their segments has an intent that was committed before they were read. */
static int intend(struct mdt *m, const struct buf *pieces, bool *again)
{
	const struct piece *p = (const void *)pieces->data;

	for (size_t i = 0; i < pieces->len / sizeof(*p); i++) {
		int rc = p[i].kind == PIECE_SEGMENT ? segment_intend(m, p[i].frame.segment) : 0;

		if (rc < 0)
			return rc;
		*again |= rc > 0;
	}
	return 0;
}

static int apply(struct mdt *m, const struct change *c, const struct buf *pieces, struct inode_record *to)
{
	const struct piece *p = (const void *)pieces->data;
	struct attr *a = &to->attr, before = *a;
	int rc = filemap_punch(m, a, c->edit.start, c->edit.end);

	for (size_t i = 0; i < pieces->len / sizeof(*p) && rc == 0; i++)
		rc = filemap_share(m, a, &p[i]);
	if (rc < 0)
		return rc;
	attr_apply_edit(a, &c->edit, c->when);
	news_of_inode(m, a);
	failpoint_staged(m->index, STEP_APPLY_CHANGE);
	return inode_row_replace(m, &before, to);
}

static int clone_range(struct mdt *m, struct change *c, uint64_t allowed, struct inode_record *to,
		       struct clone_outcome *out)
{
	struct buf pieces = {0};
	uint64_t left = allowed;
	int rc = gather(m, &c->edit, &left, &pieces);

	if (rc == 0 && !mdt_has(m, c->edit.source))
		rc = intend(m, &pieces, &out->again);
	if (rc == 0 && !out->again && c->edit.start < c->edit.end) {
		rc = apply(m, c, &pieces, to);
		out->length = c->edit.end - c->edit.start;
		out->stored = allowed - left;
	}
	buf_free(&pieces);
	return rc;
}

/* Each MDT erases a deleted snapshot's rows in its own time, and half a map would read as one with holes. */
static int check_snapshot(struct mdt *m, const struct attr *source)
{
	struct record row;

	if (!ino_slot(source->ino) || mdt_has(m, source->ino))
		return 0;
	int rc = row_get(m, snapshot_key(mdt_of(source->ino), ino_slot(source->ino)), &row);

	if (rc < 0)
		return rc == -ENOENT ? -ESTALE : rc;
	return row.snapshot.epoch == source->seed && row.snapshot.state != SNAPSHOT_GONE ? 0 : -ESTALE;
}

static int load(struct mdt *m, const struct request *r, struct inode_record *from, struct inode_record *to)
{
	const struct change *c = &r->args.change;

	if (c->kind != CHANGE_EDIT || c->edit.fields != (EDIT_HOLE | EDIT_GROW | EDIT_CLONE) ||
	    edit_overlaps_source(&c->edit, c->ino) || !mdt_has(m, c->ino) ||
	    mdt_of(c->edit.source) >= m->count)
		return -EINVAL;
	int rc = inode_row_get(m, c->ino, to);

	if (rc < 0 || (rc = inode_row_get(m, c->edit.source, from)) < 0)
		return rc == -ENOENT ? -ESTALE : rc;
	if (!S_ISREG(from->attr.mode) || !S_ISREG(to->attr.mode))
		return -EINVAL;
	return lease_owns(m, r->session, &to->attr) ? check_snapshot(m, &from->attr) : -ENOLCK;
}

int cloning_request(struct mdt *m, struct request *r)
{
	struct change c = r->args.change;
	struct attr_edit *edit = &c.edit;
	struct inode_record from, to;

	if (r->session->record.read_only)
		return -EROFS;
	int rc = m->space.engine.available < ENGINE_RESERVE ? -ENOSPC : load(m, r, &from, &to);

	if (rc < 0)
		return rc;
	struct clone_outcome out = {.source_size = from.attr.size, .source_version = from.attr.data_version};
	const struct attr *a = &to.attr;

	if (edit->source_start < from.attr.size) {
		end_at(edit, MIN(edit->source_start + (edit->end - edit->start), from.attr.size));
		if ((rc = clone_range(m, &c, r->args.want, &to, &out)) < 0)
			return rc;
	}
	struct wire w = wire_writer(&r->text);

	out.size = a->size;
	out.totals = (struct map_totals){a->ino, a->stored, a->inline_bytes, a->data_version};
	wire_clone_outcome(&w, &out);
	r->reply.text = buf_slice(&r->text);
	return 0;
}

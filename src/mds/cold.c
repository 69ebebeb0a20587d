#include "mds/cold.h"

#include "base/failpoint.h"
#include "mds/channel.h"
#include "mds/confine.h"
#include "mds/filemap.h"
#include "mds/guard.h"
#include "mds/history.h"
#include "mds/leases.h"
#include "mds/rows.h"
#include "mds/segments.h"
#include "mds/snapshots.h"
#include "mds/updates.h"
#include "rpc/policy.h"

#include <errno.h>
#include <sys/stat.h>

int cold_next(struct mdt *m, const struct attr *a, uint64_t offset, uint64_t end, struct piece *out)
{
	int rc = a->flags & ATTR_COLD ? 0 : -ENOENT;

	for (; rc == 0 && (rc = filemap_next(m, a->ino, offset, out)) == 0; offset = piece_end(out))
		if (out->offset >= end || out->kind == PIECE_COLD)
			return out->offset < end ? 0 : -ENOENT;
	return rc;
}

int cold_cover(struct mdt *m, struct attr *a, uint64_t start, uint64_t end, struct slice origin)
{
	struct piece p = {.kind = PIECE_COLD, .data = origin.data, .origin_length = (uint32_t)origin.len};
	int rc = 0;

	end = MIN(end, a->size);
	for (p.offset = start; rc == 0 && p.offset < end; p.offset += p.length) {
		p.length = (uint32_t)MIN(end - p.offset, PIECE_COLD_MAX);
		a->flags |= ATTR_COLD;
		rc = filemap_swap(m, a, &p);
	}
	return rc;
}

int cold_repoint(struct mdt *m, struct attr *a, uint64_t start, uint64_t end, struct slice origin)
{
	struct piece p;
	int rc;

	for (; (rc = cold_next(m, a, start, end, &p)) == 0; start = piece_end(&p)) {
		p.data = origin.data;
		p.origin_length = (uint32_t)origin.len;
		if ((rc = filemap_refill(m, a->ino, &p, a)) < 0)
			return rc;
	}
	return rc == -ENOENT ? 0 : rc;
}

/* Their cold pieces would still lead to the right bytes, but only after two more round trips. */
static void tell_loaded(struct mdt *m, const struct attr *a)
{
	struct object *o = object_find(m, lease_home(a) ? lease_home(a) : a->ino);
	enum rpc_feature needed = a->flags & ATTR_COMPRESSED ? RPC_COMPRESSION : RPC_LINKS;
	struct request map = {0};

	if (!o)
		return;
	update_short_map(m, &map, a);
	LIST_EACH(held, &o->leases, struct lease_held, in_object) {
		struct session *s = held->session;
		struct buf body = {0};
		struct wire w = wire_writer(&body);

		if (!(held->bits & LEASE_READ) || !s->channel || !rpc_peer_knows(s->channel->conn, needed) ||
		    confine_hides(m, s, a->ino) || !guard_shows_data(m, s, a))
			continue;
		wire_mds_reply(&w, MDS_LOADED,
			       &(struct mds_reply){.log_applied = s->record.log_applied,
						   .ino = a->ino,
						   .updates = buf_slice(&map.updates),
						   .used = a->stored});
		channel_post(m, s->channel, (struct rpc_header){.op = MDS_LOADED}, &body,
			     store_open_group(m->store));
	}
	buf_free(&map.updates);
}

/* Stored bytes tell whether any other file is all loaded. What is still cold is mostly beside the latest
 * load, so that is looked at first. */
static int warm_if_loaded(struct mdt *m, struct attr *a, const struct piece *latest)
{
	uint64_t before = latest->offset - (latest->offset > 0);
	struct piece cold;
	int rc = cold_next(m, a, before, a->size, &cold);

	if (rc == -ENOENT)
		rc = cold_next(m, a, 0, before, &cold);
	if (rc == -ENOENT)
		a->flags &= ~ATTR_COLD;
	return rc == -ENOENT ? 0 : rc;
}

static int refill(struct mdt *m, const struct attr *seen, const struct piece *p, struct attr *live)
{
	struct piece cold;
	int rc = 0;

	for (uint64_t at = p->offset;
	     at < piece_end(p) && (rc = cold_next(m, seen, at, piece_end(p), &cold)) == 0;
	     at = piece_end(&cold)) {
		struct piece part = piece_cut(p, cold.offset, piece_end(&cold));

		if ((rc = filemap_refill(m, seen->ino, &part, live)) < 0)
			return rc;
	}
	return rc == -ENOENT ? 0 : rc;
}

int cold_load(struct mdt *m, const struct session *s, const struct change *c)
{
	struct inode_record seen, inode = {0};
	struct attr *a = &inode.attr;

	if (!s->channel || policy_check(s->channel->conn, FAMILY_CHANGE, c->kind) < 0 || !mdt_has(m, c->ino))
		return -EPERM;
	int rc = segment_check_writer(m, s, c->piece.frame.segment);

	if (rc < 0 || (rc = inode_row_get(m, c->ino, &seen)) < 0 || seen.attr.data_version != c->id ||
	    !(seen.attr.flags & ATTR_COLD))
		return rc == -ENOENT || rc == -ESTALE ? 0 : rc;
	if (!ino_tagged(c->ino))
		inode = seen;
	else if ((rc = inode_row_get(m, ino_live(c->ino), &inode)) < 0 && rc != -ENOENT)
		return rc;
	struct attr before = *a;

	/* The version that snapshots have must be in the history before that is brought up to date. */
	if (a->ino && m->snapshots.count)
		inode_row_put(m, &inode);
	if ((rc = refill(m, &seen.attr, &c->piece, a)) < 0)
		return rc;
	failpoint_staged(m->index, STEP_LOAD);
	if (!a->ino || !(before.flags & ATTR_COLD))
		return 0;
	if ((a->flags & ATTR_COMPRESSED) && (rc = warm_if_loaded(m, a, &c->piece)) < 0)
		return rc;
	a->atime = stamp_later(a->atime, c->when);
	if ((rc = inode_row_replace(m, &before, &inode)) == 0 && !(a->flags & ATTR_COLD))
		tell_loaded(m, a);
	return rc;
}

static int mark_seers(struct mdt *m, enum record_table table, uint64_t ino, bool seers[SNAPSHOTS_MAX + 1])
{
	struct slice key;
	struct record row;
	int rc;

	for (struct row_key from = row_key1(table, ino);
	     (rc = row_seek(m, from, PREFIX_FIRST, &key, &row)) == 0; from = row_key_after(key)) {
		uint32_t death = table == TABLE_MAP ? UINT32_MAX : row_key_death(key);

		if (row.piece.kind == PIECE_COLD)
			EACH_SNAPSHOT(s, m)
				seers[s->record.slot] |= s->record.state != SNAPSHOT_GONE &&
							 s->record.epoch >= row.birth_epoch &&
							 s->record.epoch < death;
	}
	return rc == -ENOENT ? 0 : rc;
}

int cold_in_snapshots(struct mdt *m, uint64_t ino, bool leaving, bool seers[SNAPSHOTS_MAX + 1])
{
	struct inode_record live;

	if (!m->snapshots.count)
		return 0;
	int rc = leaving ? -ENOENT : inode_row_get(m, ino, &live);

	/* The collector may be half way through its map. */
	if (rc == -ENOENT)
		rc = mark_seers(m, TABLE_MAP, ino, seers);
	return rc == 0 ? mark_seers(m, TABLE_OLD_MAP, ino, seers) : rc;
}

int cold_touch(struct mdt *m, const struct change *c)
{
	struct inode_record inode;
	int rc = mdt_has(m, c->ino) ? inode_row_get(m, c->ino, &inode) : -ENOENT;

	if (rc < 0 || !(inode.attr.flags & ATTR_LINKED) || history_lacks_room(m))
		return rc == -ENOENT ? 0 : rc;
	inode.attr.atime = stamp_now();
	inode_row_put(m, &inode);
	return 0;
}

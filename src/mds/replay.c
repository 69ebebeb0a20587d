#include "mds/replay.h"

#include "base/failpoint.h"
#include "mds/activity.h"
#include "mds/barriers.h"
#include "mds/channel.h"
#include "mds/cold.h"
#include "mds/collector.h"
#include "mds/commit.h"
#include "mds/confine.h"
#include "mds/crowds.h"
#include "mds/filemap.h"
#include "mds/guard.h"
#include "mds/leases.h"
#include "mds/locks.h"
#include "mds/namespace.h"
#include "mds/news.h"
#include "mds/quotas.h"
#include "mds/rows.h"
#include "mds/segments.h"
#include "mds/sessions.h"
#include "mds/space.h"
#include "mds/witness.h"

#include <errno.h>
#include <sys/stat.h>

/*
 * A session that is reclaiming sends its log before its leases, and may have given up since the
 * leases under which it made these changes. Nobody else can have had them: a grant waits for the
 * commit of the records that it read. So until then leases are neither checked nor changed.
 */
static bool owns(const struct mdt *m, const struct session *s, const struct attr *a)
{
	return s->reclaiming || !a->ino || lease_owns(m, s, a);
}

static int replay_namespace(struct mdt *m, struct session *s, struct change *c)
{
	struct plan p;
	int rc = namespace_plan(m, NULL, c, &p);
	const struct attr *subject = &p.subject.attr, *victim = &p.victim.attr;

	if (rc < 0)
		return rc;
	if (!owns(m, s, &p.dir.attr) || !owns(m, s, &p.to_dir.attr) || !owns(m, s, victim) ||
	    (c->kind != CHANGE_CREATE && !owns(m, s, subject)))
		return -ENOLCK;
	p.by = s;
	if ((rc = namespace_apply(m, &p)) == 0 && !p.nothing)
		witness_change(m, s, c, subject->ino, victim->ino);
	if (rc < 0 || s->reclaiming)
		return rc;
	if (c->kind == CHANGE_CREATE && S_ISDIR(subject->mode)) {
		lease_grant(m, s, subject->ino, LEASE_READ | LEASE_OWN);
		confine_inherit(m, s, c->dir, subject->ino);
	}
	if (victim->ino && !victim->nlink && !S_ISDIR(victim->mode))
		buf_append(&m->orphaned, &victim->ino, sizeof(victim->ino));
	/* No directory covers it now, and the client may have it open. */
	if (victim->ino && !victim->parent)
		lease_grant(m, s, victim->ino, LEASE_READ | LEASE_OWN);
	return 0;
}

static int replay_addition(struct mdt *m, struct session *s, struct change *c)
{
	struct plan p;
	int rc = S_ISREG(c->created.attr.mode) ? namespace_plan(m, NULL, c, &p) : -EINVAL;

	if (rc < 0)
		return rc;
	if (!s->reclaiming && !crowd_take_name(m, s, c->dir, c->name))
		return -ENOLCK;
	if ((rc = namespace_apply(m, &p)) == 0 && !s->reclaiming)
		lease_grant(m, s, p.subject.attr.ino, LEASE_OWN);
	return rc;
}

static int replay_write(struct mdt *m, struct session *s, const struct change *c)
{
	const struct piece *p = &c->piece;
	struct inode_record inode;
	struct attr *a = &inode.attr;
	int rc = inode_row_get(m, c->ino, &inode);

	if (rc < 0)
		return rc;
	if (!S_ISREG(a->mode) || ino_tagged(a->ino) || piece_encrypted(p) != !!m->config->cipher)
		return -EINVAL;
	if (!owns(m, s, a)) {
		const struct lease_held *held = lease_find(m, s, c->ino);

		if (!held || !ranges_cover(&held->ranges, p->offset, piece_end(p)))
			return -ENOLCK;
	}
	if (p->kind == PIECE_SEGMENT && (rc = segment_check_writer(m, s, p->frame.segment)) < 0)
		return rc;
	struct attr before = *a;

	if ((rc = (c->flags & CHANGE_SAME_BYTES ? filemap_swap : filemap_write)(m, a, p)) < 0)
		return rc;
	a->mtime = c->flags & CHANGE_SHARED ? stamp_later(a->mtime, c->mtime) : c->mtime;
	a->ctime = c->flags & CHANGE_SHARED ? stamp_later(a->ctime, c->when) : c->when;
	news_of_inode(m, a);
	m->written += p->length;
	return inode_row_replace(m, &before, &inode);
}

static int replay_claim(struct mdt *m, struct session *s, const struct change *c)
{
	struct inode_record inode = {0};

	if (c->leases != LEASE_HOLD) {
		int rc = inode_row_get(m, c->ino, &inode);

		if (rc < 0)
			return rc;
		if (c->leases != LEASE_OWN || !lease_owns(m, s, &inode.attr))
			return -ENOLCK;
	}
	lease_grant(m, s, c->ino, c->leases);
	confine_inherit(m, s, lease_home(&inode.attr), c->ino);
	return 0;
}

static int replay_change(struct mdt *m, struct session *s, struct change *c)
{
	int verdict = s->limited ? guard_logged(m, s, c) : 0;

	if (verdict)
		return verdict == GUARD_IGNORE ? 0 : verdict;
	if (c->kind == CHANGE_LOAD)
		return cold_load(m, s, c);
	if (c->kind == CHANGE_TOUCH)
		return cold_touch(m, c);
	if (c->kind == CHANGE_OPENED) {
		witness_open(m, s, c);
		return 0;
	}
	if (c->kind >= CHANGE_CLAIM && s->reclaiming)
		return 0;
	if (c->kind < CHANGE_CLAIM && s->record.read_only)
		return -EROFS;
	switch (c->kind) {
	case CHANGE_CREATE:
		return c->flags & CHANGE_SHARED ? replay_addition(m, s, c) : replay_namespace(m, s, c);
	case CHANGE_LINK:
	case CHANGE_MIGRATE:
	case CHANGE_SNAPSHOT:
		return -EINVAL;
	case CHANGE_WRITE:
		return replay_write(m, s, c);
	case CHANGE_SEAL:
		return segment_seal(m, s, c->id, c->flags & CHANGE_DOUBTFUL);
	case CHANGE_CLAIM:
		return replay_claim(m, s, c);
	case CHANGE_RELEASE:
		/* The client may never have heard of LEASE_ADD, nor know that this is a directory. */
		lease_release(m, s, c->ino, c->leases | (c->leases & LEASE_OWN ? LEASE_ADD : 0));
		return 0;
	case CHANGE_ACK:
		recall_answered(m, s, c);
		return 0;
	default:
		return replay_namespace(m, s, c);
	}
}

static void report_totals(struct mdt *m, uint64_t ino, struct wire *done)
{
	struct inode_record inode;
	const struct attr *a = &inode.attr;

	if (ino && inode_row_get(m, ino, &inode) == 0)
		wire_map_totals(done, &(struct map_totals){ino, a->stored, a->inline_bytes, a->data_version});
}

static int replay_changes(struct mdt *m, struct session *s, struct wire *in, struct wire *totals,
			  uint64_t *last)
{
	uint64_t position = 0, mapped = 0;
	bool stored = false;

	for (wire_u64(in, &position); wire_more(in); position++) {
		struct change c = {0};

		wire_change(in, &c);
		if (in->bad)
			break;
		bool remaps =
			c.kind == CHANGE_WRITE || (c.kind == CHANGE_EDIT && (c.edit.fields & EDIT_REMAPS));

		if (remaps && c.ino != mapped) {
			report_totals(m, mapped, totals);
			mapped = c.ino;
		}
		*last = position;
		if (position <= s->record.log_applied)
			continue;
		int rc = replay_change(m, s, &c);

		if (rc < 0)
			return rc;
		s->record.log_applied = position;
		activity_count_change(m, &c);
		stored |= c.kind < CHANGE_CLAIM || c.kind == CHANGE_LOAD;
	}
	report_totals(m, mapped, totals);
	if (stored) {
		session_save(m, s);
		failpoint_staged(m->index, STEP_APPLY_LOG);
	}
	return wire_end(in);
}

int replay_log(struct mdt *m, struct session *s, struct slice body)
{
	struct buf totals = {0}, done = {0};
	struct wire in = wire_reader(body), totals_out = wire_writer(&totals), out = wire_writer(&done);
	uint64_t last = 0;

	usage_hold(m);
	int rc = replay_changes(m, s, &in, &totals_out, &last);

	usage_store(m);
	uint64_t needs = commit_step(m, rc);

	/* A removed file is mostly released in the same batch. Its rows are at hand, and so commit once. */
	if (rc == 0 && m->orphaned.len)
		collector_reap(m, (const void *)m->orphaned.data, m->orphaned.len / sizeof(uint64_t));
	m->orphaned.len = 0;
	s->last_group = MAX(s->last_group, needs);
	wire_u64(&out, &last);
	buf_append(&done, totals.data, totals.len);
	buf_free(&totals);
	channel_post(m, rc == 0 ? s->channel : NULL, (struct rpc_header){.op = MDS_LOG_DONE}, &done,
		     s->last_group);
	return rc;
}

/* The locks are still here, and leases are granted afresh. */
static void inherit(struct mdt *m, struct session *s, const struct reclaim *r)
{
	if (r->kind == RECLAIM_LEASE && (r->leases & LEASE_HOLD)) {
		lease_grant(m, s, r->ino, LEASE_HOLD)->inherited = true;
	} else if (r->kind == RECLAIM_END) {
		space_set(m, s, r->space);
		session_inherited(m, s);
	}
}

int replay_reclaim(struct mdt *m, struct session *s, struct slice body)
{
	struct wire w = wire_reader(body);

	while (wire_more(&w)) {
		struct reclaim r = {0};

		wire_reclaim(&w, &r);
		if (w.bad || !(s->reclaiming || s->inheriting))
			return -EBADMSG;
		if (s->limited && !guard_reclaim(m, s, &r))
			continue;
		if (s->inheriting) {
			inherit(m, s, &r);
		} else if (r.kind == RECLAIM_QUOTA) {
			quotas_reclaim(m, s, &r);
		} else if (r.kind == RECLAIM_LOCK) {
			locks_apply(m, s, r.ino, r.lock);
		} else if (r.kind == RECLAIM_END) {
			space_set(m, s, r.space);
			session_reclaimed(m, s);
		} else if (r.leases) {
			struct lease_held *held = lease_grant(m, s, r.ino, r.leases);

			if (r.leases & LEASE_RANGE)
				ranges_add(&held->ranges, r.start, r.end);
		}
	}
	return 0;
}

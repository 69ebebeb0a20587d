#include "mds/grafts.h"

#include "base/failpoint.h"
#include "mds/barriers.h"
#include "mds/changes.h"
#include "mds/cold.h"
#include "mds/crowds.h"
#include "mds/joint.h"
#include "mds/leases.h"
#include "mds/namespace.h"
#include "mds/rows.h"
#include "mds/sightings.h"
#include "mds/witness.h"
#include "mds/xattrs.h"

#include <errno.h>
#include <sys/stat.h>

/* Nobody can be caching a missing name of an unlisted directory, or of one that has no lease on it. */
static void clear_for(struct mdt *m, struct request *r, const struct plan *p)
{
	bool unlisted = p->dir.attr.flags & ATTR_UNLISTED;

	if (p->victim.attr.ino || (!unlisted && object_find(m, p->dir.attr.ino)))
		change_clear_others(m, r, p);
	else if (S_ISDIR(p->subject.attr.mode) && object_find(m, p->dir.attr.ino))
		barrier_clear_inode(m, r, &p->dir.attr, 0, FILE_SIZE_MAX);
}

/* Applying is taken back with the step if that parks. r is NULL under loans. The first import leaves a
 * directory's times alone. */
static int apply(struct mdt *m, struct request *r, struct plan *p)
{
	struct attr dir = p->dir.attr;

	if (r)
		clear_for(m, r, p);
	p->unreported = true;
	int rc = namespace_apply(m, p);

	if (rc == 0 && r && !barriers_pending(r))
		witness_change(m, NULL, p->change, p->subject.attr.ino, p->victim.attr.ino);
	if (rc == 0 && (dir.flags & ATTR_UNLISTED)) {
		p->dir.attr.mtime = dir.mtime;
		p->dir.attr.ctime = dir.ctime;
		inode_row_put(m, &p->dir);
	}
	return rc;
}

/* r is NULL under loans. */
static int plan_removal(struct mdt *m, struct request *r, struct change *c, const struct graft *g,
			struct plan *p)
{
	struct attr *old = &p->victim.attr;
	struct entry_record entry;
	int rc = entry_row_get(m, c->dir, c->name, &entry);

	c->flags = rc == 0 && S_ISDIR(entry.type) ? CHANGE_IS_DIR : 0;
	if (rc < 0 || (rc = entry.ino == g->old ? namespace_plan_graft(m, r, c, p) : -ESTALE) != 0)
		return rc;
	if (g->old_version != UINT64_MAX && old->data_version != g->old_version)
		return -ESTALE;
	if (old->nlink == 1)
		old->flags |= ATTR_REPLACED;
	return 0;
}

bool graft_meets_writer(struct mdt *m, struct request *r, const struct attr *a)
{
	return !S_ISDIR(a->mode) && barrier_declined(m, r, a, RECALL_IF_WRITABLE);
}

/* A request to the first MDT finds the root's layout by itself. */
static int find_layout(struct mdt *m, const struct request *r, struct slice *out)
{
	*out = (struct slice){0};
	return r && m->index == 0 ? 0 : namespace_root_layout(m, out);
}

/* These two put a refusal in *verdict, having changed nothing. An error of their own ends the step. */
static int take_away(struct mdt *m, struct request *r, uint64_t dir, const struct graft *g, struct attr *old,
		     int32_t *verdict)
{
	struct change c = {.kind = CHANGE_REMOVE, .when = stamp_now(), .dir = dir, .name = g->name};
	struct plan p;

	if ((*verdict = plan_removal(m, r, &c, g, &p)) == 0 && graft_meets_writer(m, r, &p.victim.attr))
		*verdict = -EBUSY;
	if (*verdict != 0)
		return *verdict == PARKED ? PARKED : 0;
	*old = p.victim.attr;
	return apply(m, r, &p);
}

static int bring(struct mdt *m, struct request *r, uint64_t dir, const struct graft *g,
		 const struct attr *old, struct slice layout, int32_t *verdict)
{
	struct change c = {
		.kind = CHANGE_CREATE, .when = stamp_now(), .dir = dir, .name = g->name, .created = g->made};
	const struct attr *wanted = &g->made.attr;
	struct plan p;
	struct attr *a = &p.subject.attr;

	if (S_ISREG(wanted->mode))
		c.created.extra = layout;
	if ((*verdict = namespace_plan_graft(m, r, &c, &p)) != 0)
		return *verdict == PARKED || g->old ? *verdict : 0;
	a->mode = wanted->mode;
	a->gid = wanted->gid;
	a->atime = wanted->atime;
	a->mtime = wanted->mtime;
	a->flags = (a->flags & ATTR_PROJECT_INHERIT) | (wanted->flags & ATTR_MOVER_FLAGS & ~ATTR_COLD);
	if (S_ISREG(a->mode))
		a->size = wanted->size;
	int rc = S_ISREG(a->mode) && a->size ? cold_cover(m, a, 0, a->size, g->origin) : 0;

	if (rc < 0 || (rc = apply(m, r, &p)) < 0 || !old->ino || (old->mode & S_IFMT) != (a->mode & S_IFMT))
		return rc;
	a->mode = wanted->mode; /* whatever its directory's default ACL has made of that */
	if ((rc = xattr_row_succeed(m, old, a)) == 0)
		inode_row_put(m, &p.subject);
	return rc;
}

static bool graft_valid(const struct graft *g)
{
	const struct attr *a = &g->made.attr;

	return a->ino ? mode_valid(a->mode) && S_ISLNK(a->mode) == (g->made.extra.len > 0) &&
				(S_ISREG(a->mode) && a->size) == (g->origin.len > 0) &&
				a->size <= (UINT64_C(1) << 48)
		      : g->old != 0;
}

int answer_graft(struct mdt *m, struct request *r, const struct errand *e, struct wire *items)
{
	struct inode_record dir;
	struct slice layout = {0};
	struct wire in = wire_reader(e->items);
	int rc =
		m->space.engine.available < ENGINE_RESERVE ? -ENOSPC : namespace_load_dir(m, r, e->ino, &dir);

	/* A late one would bring back what has been removed since the directory was listed. */
	if (rc == 0 && e->whole && !(dir.attr.flags & ATTR_UNLISTED))
		return -ESTALE;
	if (rc == 0)
		rc = find_layout(m, r, &layout);
	usage_hold(m);
	for (unsigned n = 0; rc == 0 && wire_more(&in); n++) {
		struct graft g;
		struct attr old = {0};
		int32_t verdict = 0;

		wire_graft(&in, &g);
		if (in.bad || n == ERRAND_ITEMS_MAX || !graft_valid(&g)) {
			rc = -EINVAL;
			break;
		}
		crowd_clear_name(m, r, e->ino, g.name, NULL);
		if (g.old)
			rc = take_away(m, r, e->ino, &g, &old, &verdict);
		if (rc == 0 && verdict == 0 && g.made.attr.ino)
			rc = bring(m, r, e->ino, &g, &old, layout, &verdict);
		if (rc == 0 && verdict == 0)
			rc = note_rows_put(m, g.notes);
		wire_i32(items, &verdict);
	}
	usage_store(m);
	if (barriers_pending(r))
		return PARKED;
	failpoint_staged(m->index, STEP_GRAFT);
	return rc;
}

static int decode_joint(uint64_t dir, struct slice graft, struct graft *out)
{
	struct wire in = wire_reader(graft);

	wire_graft(&in, out);
	const struct attr *a = &out->made.attr;

	return wire_end(&in) == 0 && graft_valid(out) && out->old &&
			       (!a->ino || mdt_of(a->ino) == mdt_of(dir))
		       ? 0
		       : -EINVAL;
}

int answer_join(struct mdt *m, struct request *r, const struct errand *e, struct wire *items)
{
	struct graft g;
	int rc = decode_joint(e->start, e->items, &g);

	if (rc < 0 || (!r->graft.len && m->space.engine.available < ENGINE_RESERVE))
		return rc < 0 ? rc : -ENOSPC;
	r->args.change =
		(struct change){.kind = CHANGE_REMOVE, .when = stamp_now(), .dir = e->start, .name = g.name};
	r->graft = e->items;
	int32_t verdict = joint_errand(m, r);

	wire_i32(items, &verdict);
	return verdict == PARKED ? PARKED : 0;
}

int graft_plan(struct mdt *m, struct change *c, struct slice graft, struct plan *out)
{
	struct graft g;
	int rc = decode_joint(c->dir, graft, &g);

	return rc < 0 ? rc : plan_removal(m, NULL, c, &g, out);
}

/* Only the directory's MDT sees that the name is free, and it has all the rows that are left to write. */
int graft_apply(struct mdt *m, struct slice graft, struct plan *p)
{
	const struct attr old = p->victim.attr;
	uint64_t dir = p->change->dir;
	int32_t verdict = 0;
	struct slice layout;
	struct graft g;
	int rc = decode_joint(dir, graft, &g);

	if (rc < 0 || (rc = apply(m, NULL, p)) < 0 || !mdt_has(m, dir))
		return rc;
	if (g.made.attr.ino && (rc = find_layout(m, NULL, &layout)) == 0)
		rc = bring(m, NULL, dir, &g, &old, layout, &verdict);
	return rc < 0 ? rc : note_rows_put(m, g.notes);
}

static int clear_inode(struct mdt *m, struct request *r, const struct attr *a)
{
	if (S_ISDIR(a->mode))
		crowd_disperse(m, r, a->ino);
	barrier_clear_inode(m, r, a, 0, FILE_SIZE_MAX);
	return barriers_pending(r) ? PARKED : 0;
}

int answer_mark(struct mdt *m, struct request *r, const struct errand *e, struct wire *items)
{
	struct wire in = wire_reader(e->items);
	struct marking k = {0};
	struct inode_record inode;
	struct attr *a = &inode.attr;
	struct piece cold;

	(void)items;
	wire_marking(&in, &k);
	if (in.bad || (k.quietly && k.fields))
		return -EINVAL;
	int rc = namespace_load(m, k.quietly ? NULL : r, e->ino, &inode);

	if (rc != 0 || (!k.quietly && (rc = clear_inode(m, r, a)) != 0))
		return rc;
	struct attr before = *a;

	if ((k.clear & ATTR_COLD) && (rc = cold_next(m, a, 0, a->size, &cold)) != -ENOENT)
		return rc < 0 ? rc : -ESTALE;
	a->flags = (a->flags & ~k.clear) | k.set | (a->flags & ATTR_KEPT ? ATTR_FROZEN : 0);
	if (k.fields)
		attr_apply_edit(a,
				&(struct attr_edit){.fields = k.fields,
						    .mode = k.mode,
						    .uid = k.uid,
						    .gid = k.gid,
						    .mtime = k.mtime},
				stamp_now());
	failpoint_staged(m->index, STEP_MARK);
	rc = inode_row_replace(m, &before, &inode);
	return rc < 0 ? rc : note_rows_put(m, (struct slice){in.pos, in.left});
}

int answer_release(struct mdt *m, struct request *r, const struct errand *e, struct wire *items)
{
	struct wire in = wire_reader(e->items);
	struct releasing k = {0};
	struct inode_record inode;
	struct attr *a = &inode.attr;

	(void)items;
	wire_releasing(&in, &k);
	if (wire_end(&in) < 0)
		return -EINVAL;
	int rc = namespace_load(m, k.only_cold ? NULL : r, e->ino, &inode);

	if (rc != 0)
		return rc;
	if (!S_ISREG(a->mode) || a->data_version != k.data_version)
		return -ESTALE;
	if (!k.only_cold) {
		bool declined =
			barrier_declined(m, r, a, k.unless_open ? RECALL_IF_OPEN : RECALL_IF_WRITABLE);

		if (barriers_pending(r) || declined)
			return barriers_pending(r) ? PARKED : -EBUSY;
		if ((rc = clear_inode(m, r, a)) != 0)
			return rc;
	}
	struct attr before = *a;

	failpoint_staged(m->index, STEP_RELEASE);
	rc = (k.only_cold ? cold_repoint : cold_cover)(m, a, e->start, e->end, k.origin);
	return rc < 0 ? rc : inode_row_replace(m, &before, &inode);
}

int answer_quiet(struct mdt *m, struct request *r, const struct errand *e, struct wire *items)
{
	struct inode_record inode;
	int rc = namespace_load(m, r, e->ino, &inode);

	if (rc != 0)
		return rc;
	bool declined = !e->whole && barrier_declined(m, r, &inode.attr, RECALL_IF_WRITABLE);

	if (!barriers_pending(r) && !declined && !S_ISDIR(inode.attr.mode))
		barrier_stop_writers(m, r, &inode.attr);
	if (barriers_pending(r) || declined)
		return barriers_pending(r) ? PARKED : -EBUSY;
	return sighting_add(m, e->ino, (struct slice){0}, items);
}

int answer_sync(struct mdt *m, struct request *r, const struct errand *e, struct wire *items)
{
	(void)e, (void)items;
	store_add_needs(m->store, m->wanted); /* the other MDTs see only what is committed */
	if (r->drained)
		return 0;
	r->drained = true;
	LIST_EACH(s, &m->sessions, struct session, link)
		if (!s->record.read_only && s->lease_count)
			barrier_sync(m, r, s);
	return barriers_pending(r) ? PARKED : 0;
}

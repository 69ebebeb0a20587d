#include "mover/unlinking.h"

#include "mover/intake.h"
#include "mover/links.h"
#include "mover/loader.h"
#include "mover/sweep.h"
#include "mover/unlisted.h"

#include <inttypes.h>
#include <sys/stat.h>

#define LINK_FLAGS (ATTR_LINKED | ATTR_FROZEN | ATTR_PINNED | ATTR_NO_EXPORT)

static bool sift_droppable(const struct found *f)
{
	return (f->attr.flags & (ATTR_COLD | ATTR_UNLISTED)) && twin_matches(&f->twin, &f->attr) &&
	       twin_digest(&f->attr) == f->twin.digest;
}

static void drop(const struct found *f)
{
	struct claim claim;

	claim_take(f->task->mover, &claim, f->at, f->name);
	/* What refuses is kept. A file with another name is loaded, as its twin no longer could be. */
	if (f->attr.nlink == 1 || S_ISDIR(f->attr.mode))
		(void)intake_remove(f->task, f->at, f->name, &f->attr, &f->twin);
	claim_drop(f->task->mover, &claim);
}

static bool sift_flagged(const struct found *f)
{
	return f->attr.flags & LINK_FLAGS;
}

static void unflag(const struct found *f)
{
	struct marking k = {.clear = LINK_FLAGS, .quietly = !(f->attr.flags & ATTR_FROZEN)};
	int rc = errand_mark(f->task->mover, f->attr.ino, k, (struct slice){0});

	task_count(f->task, (struct tally){.files = rc == 0 && !S_ISDIR(f->attr.mode)});
	task_miss(f->task, f->at, f->name, rc == -ENOENT ? 0 : rc, NULL);
}

struct removal {
	struct task *task;
	struct link *link;
	struct group group;
};

struct rescue {
	const struct removal *removal;
	uint64_t ino;
};

static void rescue(void *arg)
{
	struct rescue *r = arg;
	struct task *t = r->removal->task;
	struct cold_map map = {0};
	struct origin o = {0};
	struct fault why = {0};
	struct place p = {0};
	int rc = errand_cold(t->mover, r->ino, 0, FILE_SIZE_MAX, &map);

	if (rc == 0 && map.count && NOTE_DECODE(wire_origin, piece_origin(map.pieces), &o) == 0 &&
	    o.link == r->removal->link->record.id)
		rc = loader_load(t, r->ino, NEVER, &why);
	if (rc < 0 && rc != -ENOENT && place_find(t->mover, r->ino, &p) == 0)
		fault_set(&why, rc, "%.*s must be loaded or deleted first: %s", (int)MIN(p.path.len, 300),
			  p.path.data, why.text);
	if (rc < 0 && rc != -ENOENT && (p.spot || rc != -ESTALE))
		task_fail(t, rc, &why);
	place_free(&p);
	answer_free(&map.answer);
	free(r);
}

static int visit_twin(void *removal, const struct note *n)
{
	struct removal *r = removal;
	struct twin twin;

	if (twin_decode(n->value, &twin) == 0 && twin.type == OBJECT_FILE && twin.size)
		group_run(&r->group, rescue, mem_copy(&(struct rescue){r, twin.ino}, sizeof(struct rescue)));
	return task_off(r->task) ? -EINTR : 0;
}

static int visit_unlisted(void *removal, const struct note *n)
{
	const struct removal *r = removal;
	struct unlisted u = {0};

	return NOTE_DECODE(wire_unlisted, n->value, &u) == 0 && u.link == r->link->record.id
		       ? unlisted_forget(r->task->mover, n->second)
		       : 0;
}

static int take_apart(struct task *t, struct link *l, const struct spot *root)
{
	struct mover *m = t->mover;
	struct removal r = {t, .link = l};
	uint64_t twins = twin_key(root, false, (struct slice){0}).first;

	claims_await(t, l);
	sweep_tree(t, root, &(struct sweep){.sift = sift_droppable, .work = drop});
	group_init(&r.group, m, &t->slots);
	int rc = task_off(t) ? -EINTR : notes_scan(m, (struct note){.first = twins}, true, visit_twin, &r);

	group_destroy(&r.group);
	for (unsigned i = 0; rc == 0 && !task_off(t) && i < m->config.mdts; i++)
		rc = notes_scan(m, (struct note){.first = mdt_base(i) + NOTE_UNLISTED}, true, visit_unlisted,
				&r);
	if (rc == 0 && !task_off(t))
		sweep_tree(t, root,
			   &(struct sweep){.sift = sift_flagged, .work = unflag, .without_twins = true});
	if (rc < 0 || task_off(t) || (rc = notes_erase_all(m, twins)) < 0 ||
	    (rc = errand_mark(m, root->dir, (struct marking){.clear = LINK_FLAGS | ATTR_LINK_ROOT},
			      (struct slice){0})) < 0)
		return rc < 0 ? rc : -EINTR;
	return note_erase(m, link_key(l->record.id));
}

void unlinking_run(struct task *t, uint64_t root)
{
	struct link *l = link_at(t->mover, root);

	if (!l)
		return;
	struct spot *at = spot_of_root(l);
	struct fault why = {0};
	/* The files of a directory that has been moved are loaded, like any others that have. */
	int rc = unlisted_import_moved(t, l, (struct slice){0}, &why);

	if (rc == 0 || rc == -ENXIO) {
		why.text[0] = '\0';
		link_set_leaving(t->mover, l, true);
		if ((rc = take_apart(t, l, at)) < 0)
			link_set_leaving(t->mover, l, false);
	}
	if (rc == 0)
		link_retire(t->mover, l);
	else
		task_fail(t, rc, &why);
	spot_free(at);
}

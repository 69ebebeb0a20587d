#include "mover/orders.h"

#include "mover/export.h"
#include "mover/import.h"
#include "mover/links.h"
#include "mover/loader.h"
#include "mover/release.h"
#include "mover/send.h"
#include "mover/unlinking.h"
#include "mover/unlisted.h"

#include <sys/stat.h>

struct starts {
	struct place subject;
	struct spot *at[LINKS_PER_FS_MAX + 1];
	size_t count;
	bool closed; /* a link has been left out, as the asker may not look into it */
};

static int find_starts(struct mover *m, uint64_t subject, const struct asker *asker, struct starts *out,
		       struct fault *f)
{
	struct link *links[LINKS_PER_FS_MAX];
	size_t count = links_list(m, links);
	int rc = place_find(m, subject, &out->subject);

	out->count = 0;
	out->closed = false;
	if (rc < 0)
		return rc == -ENOENT ? fault_set(f, rc, "it has been removed") : rc;
	if ((rc = asker_check_search(asker, &out->subject.attr, f)) < 0)
		return rc;
	if (out->subject.spot->link)
		out->at[out->count++] = spot_copy(out->subject.spot);
	for (size_t i = 0; S_ISDIR(out->subject.attr.mode) && i < count; i++) {
		struct place root;
		bool below = place_find(m, links[i]->record.root, &root) == 0 &&
			     links[i]->record.root != subject && place_below(&root, subject);

		if (below && !(asker_may_read(asker, &root.attr) && place_shown(m, &root, subject, asker))) {
			out->closed = true;
		} else if (below) {
			struct spot *at = out->at[out->count++] = spot_of_root(links[i]);
			size_t skip = MIN(out->subject.path.len + 1, root.path.len);

			buf_append(&at->path, root.path.data + skip, root.path.len - skip);
			buf_append(&at->path, "/", 1);
		}
		place_free(&root);
	}
	if (!out->count && out->closed)
		return fault_set(f, -EACCES, "you may not look into the links below it");
	return out->count ? 0
			  : fault_set(f, -ENOLINK,
				      "it is not in a linked directory, nor above one; see sheen link list");
}

static void free_starts(struct starts *s)
{
	while (s->count)
		spot_free(s->at[--s->count]);
	place_free(&s->subject);
}

int order_check(struct mover *m, const struct mover_request *r, struct fault *f)
{
	struct starts s;
	int rc = find_starts(m, r->ino, &r->asker, &s, f);
	bool writable = false;

	for (size_t i = 0; i < s.count; i++)
		writable |= !s.at[i]->link->record.settings.read_only;
	if (rc == 0 && r->asker.read_only && (r->order.kind != JOB_PREFETCH || r->order.flags))
		rc = fault_set(f, -EROFS, "this mount is read-only");
	else if (rc == 0 && r->order.kind == JOB_EXPORT && !writable)
		rc = link_check_writable(s.at[0]->link, f);
	else if (rc == 0 && r->order.kind == JOB_UNLINK && !link_at(m, r->ino))
		rc = fault_set(f, -EINVAL, "it is not a link's own directory; see sheen link list");
	free_starts(&s);
	return rc;
}

unsigned order_width(uint8_t kind)
{
	return kind == JOB_PREFETCH ? 128 : 64;
}

/* One with several names may have others outside the link. */
static bool sift_unfrozen(const struct found *f)
{
	return !(f->attr.flags & ATTR_FROZEN) && (S_ISDIR(f->attr.mode) || f->attr.nlink == 1);
}

static void freeze(const struct found *f)
{
	struct mover *m = f->task->mover;
	struct fault why = {0};
	struct claim claim;

	claim_take(m, &claim, f->at, f->name);
	int rc = link_check_staying(f->at->link, &why);

	if (rc == 0)
		rc = errand_mark(m, f->attr.ino, (struct marking){.set = link_flags(f->at->link)},
				 (struct slice){0});
	claim_drop(m, &claim);
	task_miss(f->task, f->at, f->name, rc == -ENOENT ? 0 : rc, &why);
}

static void import_first(struct task *t, const struct spot *at)
{
	struct mover *m = t->mover;

	lock_take(&m->lock);
	at->link->first_import = t;
	lock_drop(&m->lock);
	if (at->link->record.adopted && at->link->record.settings.read_only)
		sweep_tree(t, at,
			   &(struct sweep){.sift = sift_unfrozen, .work = freeze, .without_twins = true});
	if (at->link->record.adopted)
		import_tree(t, at);
	if (!at->link->record.settings.lazy)
		unlisted_import_all(t, at->link);
	lock_take(&m->lock);
	at->link->first_import = NULL;
	at->link->imported_at = t->error ? 0 : clock_wall() / SECOND;
	while (t->guests)
		cond_wait(&m->changed, &m->lock);
	lock_drop(&m->lock);
}

static void export_changes(struct task *t, const struct spot *at)
{
	struct fault why = {0};

	if (at->link->record.settings.read_only)
		return;
	task_miss(t, at, (struct slice){0}, send_ancestors(t, at, &why), &why);
	export_tree(t, at);
}

static void carry_out_at(struct task *t, const struct spot *at)
{
	struct fault why = {0};
	int rc = link_check(at->link, &why);

	if (rc == 0 && (t->order.kind == JOB_IMPORT || t->order.kind == JOB_EXPORT))
		rc = unlisted_vacate_path(t, at, &why);
	if (rc < 0)
		task_miss(t, at, (struct slice){0}, rc, &why);
	else if (t->order.kind == JOB_IMPORT)
		(t->first ? import_first : import_tree)(t, at);
	else if (t->order.kind == JOB_EXPORT)
		export_changes(t, at);
	else
		(t->order.kind == JOB_PREFETCH ? prefetch_tree : release_tree)(t, at);
}

struct link *order_carry_out(struct task *t, uint64_t subject)
{
	struct mover *m = t->mover;
	struct fault why = {0};
	struct starts s;
	int rc = find_starts(m, subject, &t->asker, &s, &why);

	if (rc == 0 && s.closed)
		task_remark(t, REMARK_SKIPPED, &(struct spot){0}, (struct slice){0},
			    "you may not look into some of the links below it");
	if (rc == 0 && !t->first && t->order.kind != JOB_PREFETCH && (rc = errand_sync(m)) == 0)
		loader_settle(m->loader, 0, clock_after(10 * SECOND));
	if (rc < 0 && !(t->order.kind == JOB_UNLINK && rc == -ENOLINK))
		task_fail(t, rc, &why);
	else if (t->order.kind == JOB_UNLINK)
		unlinking_run(t, subject);
	for (size_t i = 0;
	     t->order.kind != JOB_UNLINK && i < (t->first ? MIN(s.count, 1) : s.count) && !task_off(t); i++)
		carry_out_at(t, s.at[i]);
	for (size_t i = 0; t->order.kind == JOB_EXPORT && i < s.count && !task_off(t); i++)
		if (export_deletes(t, s.at[i]->link) && link_check_writable(s.at[i]->link, NULL) == 0)
			export_deletions(t, s.at[i]);
	struct link *first = s.count ? s.at[0]->link : NULL;

	free_starts(&s);
	return first;
}

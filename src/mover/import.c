#include "mover/import.h"

#include "mover/intake.h"
#include "mover/links.h"
#include "mover/listed.h"
#include "mover/unlisted.h"

#include <string.h>
#include <sys/stat.h>

struct pass {
	struct intake in;
	struct slice only; /* the one name that it concerns, or empty */
	struct listed seen;
};

static struct intake intake_for(struct task *t, const struct spot *at, bool first)
{
	const struct link_settings *s = &at->link->record.settings;
	uint8_t deletes = (t->order.flags & ORDER_DELETE) ? EVENT_DELETED : s->auto_import & EVENT_DELETED;

	return (struct intake){
		.task = t,
		.at = at,
		.first = first,
		.events = t->automatic && !first ? s->auto_import : EVENT_NEW | EVENT_CHANGED | deletes,
		.restoring = first || (!t->automatic && (!(s->auto_export & EVENT_DELETED) ||
							 t->order.conflicts >= CONFLICT_OVERWRITE_DIRTY))};
}

static bool begins(struct slice text, struct slice start)
{
	return text.len >= start.len && (!start.len || memcmp(text.data, start.data, start.len) == 0);
}

/* Steps through the order's prefixes. */
static bool next_prefix(struct slice *rest, struct slice *out)
{
	if (!rest->len)
		return false;
	*out = slice_of((const char *)rest->data);
	*rest = (struct slice){rest->data + out->len + 1, rest->len - out->len - 1};
	return true;
}

static bool wanted(void *pass, struct slice name, bool dir)
{
	const struct pass *p = pass;
	struct slice rest = p->in.task->order.prefixes, prefix;
	struct buf path = {0};
	bool found = false;

	if (p->only.len || p->in.first || !rest.len)
		return !p->only.len || slice_compare(name, p->only) == 0;
	buf_append(&path, p->in.at->path.data, p->in.at->path.len);
	buf_append(&path, name.data, name.len);
	buf_append(&path, "/", dir);
	while (!found && next_prefix(&rest, &prefix))
		found = begins(buf_slice(&path), prefix) || (dir && begins(prefix, buf_slice(&path)));
	buf_free(&path);
	return found;
}

/* What every name that is wanted in the directory begins with. */
static struct slice common_start(const struct pass *p)
{
	struct slice rest = p->in.first ? (struct slice){0} : p->in.task->order.prefixes, prefix,
		     common = {0};
	struct slice path = buf_slice(&p->in.at->path);

	while (next_prefix(&rest, &prefix)) {
		if (begins(path, prefix))
			return (struct slice){0};
		if (!begins(prefix, path))
			continue;
		struct slice start = {prefix.data + path.len,
				      strcspn((const char *)prefix.data + path.len, "/")};

		while (common.data && !begins(start, common))
			common.len--;
		common = common.data ? common : start;
	}
	return common;
}

static void take_objects(struct pass *p, const struct object *objects, size_t count)
{
	struct buf array = {0};

	entries_from(p->in.task, p->in.at, objects, count, wanted, p, &array);
	struct entry *entries = (void *)array.data;

	count = array.len / sizeof(*entries);
	intake_entries(&p->in, entries, count);
	for (size_t i = 0; !p->in.first && i < count; i++)
		listed_add(&p->seen, entries[i].name, entries[i].dir, "");
	entries_free(&array);
}

struct page_fetch {
	const struct pass *pass;
	struct slice prefix;
	struct buf token;
	struct object_page page;
	struct fault why;
	int result;
};

static void fetch_page(void *arg)
{
	struct page_fetch *f = arg;
	const struct intake *in = &f->pass->in;

	f->result = bucket_list(in->at->link->bucket, f->prefix, buf_slice(&f->token), 0, &in->task->patience,
				&f->page, &f->why);
}

/* A first import has the next page fetched meanwhile. A refresh must not: an export could outdate it. */
static int list_pages(struct pass *p, struct fault *f)
{
	struct mover *m = p->in.task->mover;
	struct buf prefix = {0};
	struct page_fetch next = {p, .prefix = key_of(p->in.at, common_start(p), MARKER_NONE, &prefix)};
	struct claim claim;
	struct group g;

	group_init(&g, m, NULL);
	for (bool more = true, begun = false; more && next.result == 0; group_wait(&g)) {
		if (!p->in.first)
			claim_take(m, &claim, p->in.at, (struct slice){0});
		if (!begun)
			fetch_page(&next);
		if (next.result == 0) {
			struct object_page page = next.page;

			next.token.len = 0;
			buf_append(&next.token, page.next.data, page.next.len);
			more = page.next.len > 0;
			if ((begun = more && p->in.first))
				group_run(&g, fetch_page, &next);
			take_objects(p, page.objects, page.count);
			object_page_free(&page);
		}
		if (!p->in.first)
			claim_drop(m, &claim);
	}
	group_destroy(&g);
	buf_free(&next.token);
	buf_free(&prefix);
	if (next.result < 0)
		return fault_set(f, next.result, "%s", next.why.text);
	return task_off(p->in.task) ? -EINTR : 0;
}

/* Returns how many objects, and prefixes, have that name. */
static int look_for_name(struct pass *p, struct fault *f)
{
	const struct patience *patience = &p->in.task->patience;
	struct bucket *b = p->in.at->link->bucket;
	struct buf keys[3] = {{0}}, token = {0};
	struct object found[3];
	int count = 0, rc = 0;

	for (int i = 0; i < 2 && rc == 0; i++) {
		rc = bucket_head(b, key_of(p->in.at, p->only, i ? MARKER_SUFFIX : MARKER_NONE, &keys[i]),
				 patience, &found[count], f);
		count += rc == 0;
		rc = rc == -ENOENT || rc == -EINVAL ? 0 : rc;
	}
	struct slice below = key_of(p->in.at, p->only, MARKER_SLASH, &keys[2]);

	for (struct object_page page;
	     rc == 0 && (rc = bucket_list(b, below, buf_slice(&token), 1, patience, &page, f)) == 0;) {
		token.len = 0;
		buf_append(&token, page.next.data, page.count ? 0 : page.next.len);
		if (page.count)
			found[count++] = (struct object){.key = below, .common = true};
		object_page_free(&page);
		if (!token.len)
			break;
	}
	if (rc == 0 || rc == -EINVAL)
		take_objects(p, found, (size_t)count);
	for (int i = 0; i < 3; i++)
		buf_free(&keys[i]);
	buf_free(&token);
	return rc < 0 && rc != -EINVAL ? rc : count;
}

static void refresh_dir(struct task *t, const struct spot *at, struct walk *w);

struct absence {
	struct intake *in;
	struct slice name;
};

static void check_absence(void *arg)
{
	struct absence *a = arg;

	intake_absence(a->in, a->name);
	free(a);
}

/* Keys are short, so this recursion is shallow. */
static void check_absent_dir(struct pass *p, struct slice name) /* NOLINT(misc-no-recursion) */
{
	struct task *t = p->in.task;
	struct claim claim;
	struct attr local;

	if (errand_look(t->mover, p->in.at->dir, name, &local) < 0 || !S_ISDIR(local.mode) ||
	    (local.flags & ATTR_LINK_ROOT) || !task_may_read(t, &local))
		return;
	struct spot *below = spot_below(p->in.at, name, local.ino);
	struct pass *again =
		mem_copy(&(struct pass){intake_for(t, p->in.at, false), .only = name}, sizeof(*again));

	refresh_dir(t, below, NULL);
	/* It may have been exported since the listing passed its key. */
	claim_take(t->mover, &claim, p->in.at, (struct slice){0});
	if ((p->in.events & EVENT_DELETED) && look_for_name(again, NULL) >= 0 &&
	    !listed_has(&again->seen, name, true))
		intake_absent_dir(&p->in, name);
	claim_drop(t->mover, &claim);
	listed_free(&again->seen);
	free(again);
	spot_free(below);
}

static int check_absences(struct pass *p, bool dirs) /* NOLINT(misc-no-recursion) */
{
	struct task *t = p->in.task;
	struct note from = twin_key(p->in.at, dirs, (struct slice){0});
	struct answer a = {0};
	struct claim claim;
	struct group g;
	int rc;

	group_init(&g, t->mover, &t->slots);
	while ((rc = notes_page(t->mover, from, false, &a)) == 0 && wire_more(&a.items) && !task_off(t)) {
		bool claimed = false;

		for (struct note n; note_next(&a, &n); from = n) {
			if (listed_has(&p->seen, n.name, dirs) || !wanted(p, n.name, dirs))
				continue;
			if (!dirs && !claimed)
				claim_take(t->mover, &claim, p->in.at, (struct slice){0});
			claimed = !dirs;
			if (dirs)
				check_absent_dir(p, n.name);
			else
				group_run(
					&g, check_absence,
					mem_copy(&(struct absence){&p->in, n.name}, sizeof(struct absence)));
		}
		group_wait(&g);
		if (claimed)
			claim_drop(t->mover, &claim);
	}
	group_destroy(&g);
	answer_free(&a);
	return rc;
}

static void note_top_done(struct task *t)
{
	lock_take(&t->mover->lock);
	t->top_done = true;
	cond_wake_all(&t->mover->changed);
	lock_drop(&t->mover->lock);
}

static int push_unlisted(void *pass, struct answer *page)
{
	const struct intake *in = &((struct pass *)pass)->in;

	for (struct sighting s; answer_next(page, &s);)
		if ((s.inode.attr.flags & (ATTR_UNLISTED | ATTR_LINK_ROOT)) == ATTR_UNLISTED &&
		    wanted(pass, s.name, true))
			walk_push(in->walk, spot_below(in->at, s.name, s.inode.attr.ino));
	return 0;
}

static void refresh_dir(struct task *t, const struct spot *at, struct walk *w) /* NOLINT(misc-no-recursion) */
{
	struct pass *p = mem_copy(&(struct pass){.in = intake_for(t, at, false)}, sizeof(*p));
	struct fault *why = mem_zalloc(sizeof(*why));
	struct attr dir;
	int rc = errand_stat(t->mover, at->dir, &dir);

	p->in.walk = w;
	if (rc == 0 && (dir.flags & ATTR_UNLISTED)) {
		bool wait = w && at->link->record.settings.lazy && (t->automatic || t->first);

		if (!wait && (rc = unlisted_import(t, at->dir, why)) == 0 && w)
			rc = pages_each(t, at, push_unlisted, p);
	} else if (rc == 0 && (rc = list_pages(p, why)) == 0 && (rc = check_absences(p, false)) == 0) {
		rc = check_absences(p, true);
	}
	task_miss(t, at, (struct slice){0}, rc == -ENOENT ? 0 : rc, why);
	note_top_done(t);
	listed_free(&p->seen);
	free(why);
	free(p);
}

static void visit_dir(struct walk *w, const struct spot *at)
{
	refresh_dir(w->task, at, w);
}

void import_tree(struct task *t, const struct spot *start)
{
	struct fault why = {0};

	if (start->only.len)
		task_miss(t, start, start->only, import_name(t, start, start->only, &why), &why);
	else
		walk_from(t, start, visit_dir, NULL);
}

int import_name(struct task *t, const struct spot *at, struct slice name, struct fault *f)
{
	struct pass p = {intake_for(t, at, false), .only = name};
	struct claim claim;

	claim_take(t->mover, &claim, at, (struct slice){0});
	int rc = look_for_name(&p, f);

	if (rc >= 0 && !listed_has(&p.seen, name, false))
		intake_absence(&p.in, name);
	claim_drop(t->mover, &claim);
	if (rc == 0)
		check_absent_dir(&p, name);
	listed_free(&p.seen);
	return MIN(rc, 0);
}

int import_unlisted(struct task *t, const struct spot *at, struct slice only, struct fault *f)
{
	struct pass p = {intake_for(t, at, true), .only = only};
	int rc = only.len ? look_for_name(&p, f) : list_pages(&p, f);

	return rc < 0 ? rc : p.in.error ? fault_set(f, p.in.error, "%s", p.in.why.text) : 0;
}

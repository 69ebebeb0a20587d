#include "mover/spots.h"

#include "mover/links.h"
#include "rpc/mds_messages.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#define DEPTH_MAX 4096

static struct spot *spot_new(struct link *l, uint64_t dir)
{
	return mem_copy(&(struct spot){.link = l, .dir = dir}, sizeof(struct spot));
}

struct spot *spot_of_root(struct link *l)
{
	return spot_new(l, l->record.root);
}

static void extend(struct buf *out, const struct buf *from, struct slice name)
{
	buf_append(out, from->data, from->len);
	buf_append(out, name.data, name.len);
	buf_append(out, "/", 1);
}

struct spot *spot_below(const struct spot *at, struct slice name, uint64_t dir)
{
	struct spot *s = spot_new(at->link, dir);

	if (at->link)
		extend(&s->prefix, &at->prefix, name);
	extend(&s->path, &at->path, name);
	return s;
}

struct spot *spot_copy(const struct spot *at)
{
	struct spot *s = spot_new(at->link, at->dir);

	buf_append(&s->prefix, at->prefix.data, at->prefix.len);
	buf_append(&s->path, at->path.data, at->path.len);
	s->only = at->only;
	s->subject = at->subject;
	return s;
}

void spot_free(struct spot *at)
{
	if (!at)
		return;
	buf_free(&at->prefix);
	buf_free(&at->path);
	free(at);
}

static void prepend(struct buf *path, struct slice name)
{
	size_t had = path->len;

	buf_extend(path, name.len + 1);
	memmove(path->data + name.len + 1, path->data, had);
	path->data[0] = '/';
	memcpy(path->data + 1, name.data, name.len);
}

/* Leaves in *within how much of the path's end is inside the link. */
static int climb(struct mover *m, uint64_t ino, struct place *p, struct link **l, size_t *within)
{
	struct answer a = {0};
	struct sighting s;
	int rc = 0;

	for (unsigned depth = 0;; depth++, ino = s.inode.attr.ino) {
		buf_append(&p->above, &ino, sizeof(ino));
		if (!*l && (*l = link_at(m, ino)))
			*within = p->path.len;
		if (ino == INO_ROOT ||
		    (rc = errand(m, &(struct errand){.op = ERRAND_NAMES, .ino = ino}, &a)) < 0 ||
		    (rc = !answer_next(&a, &s) ? -ENOENT
			  : depth == DEPTH_MAX ? -ELOOP
					       : 0) < 0)
			break;
		prepend(&p->path, s.name);
		if (depth == 0)
			p->name.len = s.name.len;
	}
	answer_free(&a);
	return rc;
}

int place_find(struct mover *m, uint64_t ino, struct place *out)
{
	struct link *l = NULL;
	size_t within = 0;

	*out = (struct place){0};
	int rc = errand_stat(m, ino, &out->attr);

	if (rc < 0 || (rc = climb(m, ino, out, &l, &within)) < 0)
		return rc;
	bool dir = S_ISDIR(out->attr.mode);
	const uint64_t *above = (const void *)out->above.data;

	if (out->path.len)
		out->name.data = out->path.data + out->path.len - out->name.len;
	out->link_starts = out->path.len - within;
	out->spot = spot_new(l, dir ? ino : above[1]);
	out->spot->subject = !dir;
	out->spot->only = dir ? (struct slice){0} : out->name;
	if (within)
		buf_append(&out->spot->prefix, out->path.data + out->link_starts + 1,
			   within - 1 - (dir ? 0 : out->name.len));
	if (within && dir)
		buf_append(&out->spot->prefix, "/", 1);
	return 0;
}

bool place_below(const struct place *p, uint64_t ino)
{
	const uint64_t *above = (const void *)p->above.data;

	for (size_t i = 0; i < p->above.len / sizeof(*above); i++)
		if (above[i] == ino)
			return true;
	return false;
}

bool place_shown(struct mover *m, const struct place *p, uint64_t top, const struct asker *asker)
{
	const uint64_t *above = (const void *)p->above.data;
	struct attr a;

	for (size_t i = 0; !asker->privileged && i < p->above.len / sizeof(*above) && above[i] != top; i++)
		if (i && (errand_stat(m, above[i], &a) < 0 || !asker_may_read(asker, &a)))
			return false;
	return true;
}

void place_free(struct place *p)
{
	buf_free(&p->path);
	buf_free(&p->above);
	spot_free(p->spot);
	p->spot = NULL;
}

struct visit {
	struct walk *walk;
	struct spot *at;
};

static void run_visit(void *arg)
{
	struct visit *v = arg;
	struct walk *w = v->walk;
	struct mover *m = w->task->mover;

	if (!task_off(w->task))
		w->visit(w, v->at);
	spot_free(v->at);
	free(v);
	lock_take(&m->lock);
	w->visiting--;
	cond_wake_one(&w->stirred);
	lock_drop(&m->lock);
}

void walk_push(struct walk *w, struct spot *at)
{
	lock_take(&w->task->mover->lock);
	list_append(&w->stack, &at->in_walk);
	cond_wake_one(&w->stirred);
	lock_drop(&w->task->mover->lock);
}

void walk_from(struct task *t, const struct spot *start, dir_visitor *visit, void *context)
{
	struct mover *m = t->mover;
	struct walk w = {.task = t, .visit = visit, .context = context};

	list_init(&w.stack);
	cond_init(&w.stirred);
	group_init(&w.group, m, NULL);
	visit(&w, start);
	lock_take(&m->lock);
	while (w.visiting || !list_empty(&w.stack)) {
		struct spot *at = LIST_LAST(&w.stack, struct spot, in_walk);

		if (!at || w.visiting == DIRS_AT_ONCE) {
			cond_wait(&w.stirred, &m->lock);
			continue;
		}
		list_remove(&at->in_walk);
		w.visiting++;
		lock_drop(&m->lock);
		group_run(&w.group, run_visit, mem_copy(&(struct visit){&w, at}, sizeof(struct visit)));
		lock_take(&m->lock);
	}
	lock_drop(&m->lock);
	group_destroy(&w.group);
	cond_destroy(&w.stirred);
}

int pages_each(struct task *t, const struct spot *at, page_visitor *visit, void *context)
{
	struct slice only = at->only;
	struct errand e = {.op = only.len ? ERRAND_LOOK : ERRAND_LIST, .ino = at->dir};
	struct buf names = {0};
	struct wire w = wire_writer(&names);
	struct answer a = {0};
	int rc = 0;

	if (only.len)
		wire_name(&w, &only);
	e.items = buf_slice(&names);
	while (rc == 0 && e.start < COOKIE_END) {
		if ((rc = task_off(t) ? -EINTR : errand(t->mover, &e, &a)) == 0)
			rc = visit(context, &a);
		e.start = only.len ? COOKIE_END : a.reply.number;
	}
	answer_free(&a);
	buf_free(&names);
	return rc == -ENOENT ? 0 : rc; /* it has been removed since it was seen */
}

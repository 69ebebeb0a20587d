/* The model kernel's caches, and the client's calls on them. */
#include "sim/mount.h"

#include <errno.h>

#define REPLY_DELAY (2 * MILLISECOND)
#define STORE_DELAY (300 * MILLISECOND) /* time for another mount to change the file */

void rwlock_take(struct rwlock *l, bool sole)
{
	if (!world.kernel)
		return;
	while (sole ? l->holders != 0 : l->holders < 0)
		fiber_wait(&l->waiters, NEVER);
	l->holders += sole ? -1 : 1;
}

void rwlock_drop(struct rwlock *l)
{
	l->holders = MAX(l->holders - 1, 0);
	fiber_wake_all(&l->waiters);
}

int64_t kernel_await_reply(void)
{
	int64_t answered = clock_now();

	if (one_in(world.preemption))
		clock_sleep(roll_scale(REPLY_DELAY));
	return answered;
}

void kernel_outdate(struct vnode *v)
{
	if (v) {
		v->attr_until = 0;
		v->outdated = clock_now();
	}
}

void kernel_keep_attr(struct vnode *v, const struct client_entry *e, int64_t asked, int64_t answered)
{
	if (asked < v->outdated)
		return;
	v->attr = e->attr;
	v->attr_until = answered + e->attr_timeout;
	v->outdated = clock_now();
}

struct vnode *kernel_enter(struct mount *m, const struct client_entry *e, int64_t asked, int64_t answered)
{
	struct vnode *v = &m->vnodes[e->attr.uid % OBJECTS];
	struct object *o = &objects[v->object];

	if (o->ino && o->ino != e->attr.ino)
		sim_fail("o%u has two inode numbers", v->object);
	o->ino = e->attr.ino;
	v->references++;
	v->users++;
	kernel_keep_attr(v, e, asked, answered);
	return v;
}

void vnode_put(struct vnode *v)
{
	if (v)
		v->users--;
}

struct page *kernel_page(struct vnode *v, size_t index)
{
	if (!v->pages)
		v->pages = mem_zalloc(PAGES_MAX * sizeof(struct page *));
	if (!v->pages[index]) {
		v->pages[index] = mem_zalloc(sizeof(struct page));
		list_init(&v->pages[index]->lock.waiters);
	}
	rwlock_take(&v->pages[index]->lock, true);
	return v->pages[index];
}

void kernel_drop_pages(struct vnode *v, uint64_t offset, uint64_t length)
{
	for (size_t i = offset / PAGE_BYTES; i < PAGES_MAX && (!length || i * PAGE_BYTES < offset + length);
	     i++) {
		if (!v->pages || !v->pages[i])
			continue;
		kernel_page(v, i)->bytes.len = 0;
		rwlock_drop(&v->pages[i]->lock);
	}
}

void kernel_evict(struct mount *m, struct vnode *v)
{
	uint64_t references = v->references;

	if (v->users || !references || v->object == ROOT_OBJECT)
		return;
	for (struct vnode *dir = m->vnodes; dir < m->vnodes + OBJECTS; dir++)
		for (struct dentry *d = dir->dentries; d < dir->dentries + NAMES; d++)
			if (dir == v || d->object == v->object)
				*d = (struct dentry){0};
	for (size_t i = 0; v->pages && i < PAGES_MAX; i++)
		if (v->pages[i])
			v->pages[i]->bytes.len = 0;
	v->references = 0;
	kernel_outdate(v);
	sim_trace("evict o%u", v->object);
	client_forget(m->client, objects[v->object].ino, references);
}

static struct vnode *find(struct mount *m, uint64_t ino)
{
	for (unsigned i = ROOT_OBJECT; i < OBJECTS; i++)
		if (objects[i].ino == ino && m->vnodes[i].references)
			return &m->vnodes[i];
	return NULL;
}

static void forget_name(void *context, uint64_t dir, struct slice name)
{
	kernel_await_reply();
	struct vnode *v = find(context, dir);

	if (!v)
		return;
	rwlock_take(&v->lock, true);
	sim_trace("forget o%u/%c", v->object, name.data[0]);
	v->dentries[name.data[0] - 'a'] = (struct dentry){0};
	rwlock_drop(&v->lock);
}

static int forget_attr(void *context, uint64_t ino)
{
	kernel_await_reply();
	struct vnode *v = find(context, ino);

	if (!v)
		return -ENOENT;
	sim_trace("forget the attributes of o%u", v->object);
	kernel_outdate(v);
	return 0;
}

static void forget_pages(void *context, uint64_t ino, uint64_t offset, uint64_t length)
{
	kernel_await_reply();
	struct vnode *v = find(context, ino);

	if (!v)
		return;
	kernel_outdate(v);
	kernel_drop_pages(v, offset, length);
	sim_trace("forgot pages of o%u", v->object);
}

/* Like Linux, it takes them whatever it has been told to forget meanwhile. */
static void give_pages(void *context, uint64_t ino, const struct iovec *parts, int count)
{
	struct buf bytes = {0};

	clock_sleep(one_in(2) ? roll(STORE_DELAY) : 0);
	struct vnode *v = find(context, ino);

	for (int i = 0; i < count; i++)
		buf_append(&bytes, parts[i].iov_base, parts[i].iov_len);
	for (size_t at = 0; v && at < bytes.len; at += PAGE_BYTES) {
		struct page *p = kernel_page(v, at / PAGE_BYTES);

		p->bytes.len = 0;
		buf_append(&p->bytes, bytes.data + at, MIN(PAGE_BYTES, bytes.len - at));
		rwlock_drop(&p->lock);
		sim_trace("was given a page of o%u", v->object);
	}
	buf_free(&bytes);
}

static void nothing(void *context)
{
	(void)context;
}

/* Only a wait for a lock gives way to this. */
static enum interruption interrupted(void *context)
{
	(void)context;
	return one_in(8) ? CALLER_SIGNALLED : NOT_INTERRUPTED;
}

static void break_lock(struct rwlock *l)
{
	l->holders = 0;
	list_init(&l->waiters);
}

static void forget_effects(struct mount *m, const struct op *op)
{
	if (op->dir)
		m->vnodes[op->dir].dentries[op->name] = (struct dentry){0};
	if (op->to_dir)
		m->vnodes[op->to_dir].dentries[op->to_name] = (struct dentry){0};
	if (op_subject(op))
		kernel_drop_pages(&m->vnodes[op->object], 0, 0);
	for (struct vnode *v = m->vnodes; v < m->vnodes + OBJECTS; v++)
		if (v->object == op->object || op->dir)
			kernel_outdate(v);
}

void kernel_abort_calls(struct mount *m)
{
	for (struct vnode *v = m->vnodes; v < m->vnodes + OBJECTS; v++) {
		v->users = 0;
		break_lock(&v->lock);
		for (size_t i = 0; v->pages && i < PAGES_MAX; i++)
			if (v->pages[i])
				break_lock(&v->pages[i]->lock);
	}
	for (const struct op *op = ops; op < ops + op_count; op++)
		if (op->abandoned && op->mount == m->index && op->last_life == m->life && op_changes(op))
			forget_effects(m, op);
	m->relinking = 0;
}

void kernel_attach(struct mount *m)
{
	for (unsigned i = 0; i < OBJECTS; i++) {
		m->vnodes[i].object = i;
		list_init(&m->vnodes[i].lock.waiters);
	}
	objects[ROOT_OBJECT] = (struct object){.ino = client_root(m->client), .is_dir = true};
	m->vnodes[ROOT_OBJECT].references = 1;
	m->front = (struct client_front){.context = m,
					 .forget_name = forget_name,
					 .forget_attr = forget_attr,
					 .forget_pages = forget_pages,
					 .give_pages = give_pages,
					 .drain = nothing,
					 .blocking = nothing,
					 .interrupted = interrupted};
	if (world.kernel)
		client_set_front(m->client, &m->front);
}

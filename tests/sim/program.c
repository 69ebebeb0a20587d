/* One thread of the workload. Each has a working directory, a few open files, and habits of its own. */
#include "sim/mdts.h"
#include "sim/tuning.h"
#include "sim/workload.h"

#include <stdio.h>

#define HANDLES 2
#define RECORD 1024
#define WALK_DEPTH 3
#define STRIDES 7
/* A file's first mebibyte is packed with others', and the rest is not. */
#define FAR_OFFSET (MIB - 40 * KIB)

struct program {
	struct mount *mount;
	bool (*more)(struct mount *m);
	struct vnode *cwd;
	struct handle *locker; /* which has, or may have, a lock */
	struct op *locked;
	struct handle handles[HANDLES];
};

static uint64_t roll_words(uint64_t limit)
{
	return (uint64_t)roll_scale((int64_t)(limit / WORD_SIZE)) * WORD_SIZE;
}

static uint64_t roll_offset(void)
{
	return (one_in(12) ? FAR_OFFSET : 0) + roll_words(96 * KIB);
}

static bool is_dir(const struct vnode *v)
{
	return objects[v->object].is_dir;
}

static struct vnode *use(struct vnode *v)
{
	v->users++;
	return v;
}

static struct vnode *find_dir(struct program *p)
{
	if (!one_in(world.wandering))
		return use(p->cwd);
	struct vnode *dir = use(&p->mount->vnodes[ROOT_OBJECT]);

	for (unsigned tries = roll(5); tries > 0; tries--) {
		struct vnode *next = sys_lookup(p->mount, dir, roll(world.names));

		vnode_put(next && is_dir(next) ? dir : next);
		if (next && is_dir(next))
			dir = next;
	}
	return dir;
}

static void change_dir(struct program *p, struct vnode *dir)
{
	vnode_put(p->cwd);
	p->cwd = use(dir);
}

static void open_in(struct program *p, struct vnode *dir, struct handle *h)
{
	unsigned name = roll(world.names);
	struct vnode *v = one_in(4) ? NULL : sys_lookup(p->mount, dir, name);

	sys_close(p->mount, h);
	if (!v)
		v = sys_create(p->mount, dir, name, false);
	*h = (struct handle){.writable = !one_in(4), .kept = true};
	h->append = h->writable && one_in(4);
	h->direct = h->append || (h->writable && one_in(2));
	if (v && !is_dir(v))
		sys_open(p->mount, v, h);
	vnode_put(v);
}

/* NULL if no file could be opened. */
static struct handle *some_handle(struct program *p, struct vnode *dir)
{
	struct handle *h = &p->handles[roll(HANDLES)];

	if (!h->vnode)
		open_in(p, dir, h);
	return h->vnode ? h : NULL;
}

static void act_open(struct program *p, struct vnode *dir)
{
	open_in(p, dir, &p->handles[roll(HANDLES)]);
}

static void act_close(struct program *p, struct vnode *dir)
{
	(void)dir;
	sys_close(p->mount, &p->handles[roll(HANDLES)]);
}

static void act_mkdir(struct program *p, struct vnode *dir)
{
	struct vnode *made = sys_create(p->mount, dir, roll(world.names), true);

	if (made && !one_in(3))
		change_dir(p, made);
	vnode_put(made);
}

static void act_chdir(struct program *p, struct vnode *dir)
{
	struct vnode *v = sys_lookup(p->mount, dir, roll(world.names));

	change_dir(p, v && is_dir(v) ? v : one_in(3) ? &p->mount->vnodes[ROOT_OBJECT] : dir);
	vnode_put(v);
}

static void act_remove(struct program *p, struct vnode *dir)
{
	sys_remove(p->mount, dir, roll(world.names), one_in(4));
}

static void act_rename(struct program *p, struct vnode *dir)
{
	struct vnode *to_dir = find_dir(p);
	unsigned name = roll(world.names), to_name = roll(world.names);
	unsigned flags = one_in(8) ? RENAME_EXCHANGE : one_in(8) ? RENAME_NOREPLACE : 0;

	sys_rename(p->mount, dir, name, to_dir, to_name, flags);
	vnode_put(to_dir);
}

static void act_link(struct program *p, struct vnode *dir)
{
	const struct handle *h = some_handle(p, dir);

	if (h)
		sys_link(p->mount, h->vnode, dir, roll(world.names));
}

static void act_on_name(struct program *p, struct vnode *dir)
{
	struct vnode *v = sys_lookup(p->mount, dir, roll(world.names));

	if (v && one_in(4))
		sys_chmod(p->mount, v, 0400 | roll(0400));
	else if (v && !is_dir(v) && one_in(6))
		sys_truncate(p->mount, v, NULL, one_in(2) ? 0 : roll_offset());
	else
		sys_stat(p->mount, v ? v : dir, NULL);
	vnode_put(v);
}

static void act_list(struct program *p, struct vnode *dir)
{
	sys_list(p->mount, dir);
}

/* As grep -r does, which sets the client fetching ahead. */
static void act_walk(struct program *p, struct vnode *dir)
{
	if (one_in(4))
		workload_walk(p->mount, dir, WALK_DEPTH, false);
}

static void act_write(struct program *p, struct vnode *dir)
{
	const struct handle *h = some_handle(p, dir);

	if (!h || !h->writable)
		return;
	if (one_in(4)) {
		/* Every mount has its own records, between the others'. */
		for (uint64_t i = roll(3), end = i + (one_in(4) ? 7 : 3); i < end; i++)
			sys_write(p->mount, h, (i * MOUNTS + p->mount->index) * RECORD, RECORD);
	} else if (one_in(12)) {
		sys_truncate(p->mount, h->vnode, h, roll_offset());
	} else {
		uint64_t offset = roll_offset(), length = one_in(world.cramped || world.mirrored ? 2 : 8)
								  ? 17 * KIB + roll_words(400 * KIB)
								  : WORD_SIZE + roll_words(24 * KIB);

		sys_write(p->mount, h, offset, length);
		if (one_in(6))
			sys_fsync(p->mount, h);
	}
}

/* Enough small writes for the client to rewrite the file once it has been quiet for a while. */
static void act_scatter(struct program *p, struct vnode *dir)
{
	const struct handle *h = one_in(4) ? some_handle(p, dir) : NULL;

	if (!h || !h->writable)
		return;
	sys_write(p->mount, h, 0, 32 * RECORD);
	for (unsigned i = 0; i < 14; i++)
		sys_write(p->mount, h, roll(32) * RECORD, RECORD);
	if (one_in(2))
		clock_sleep(3 * SECOND + roll_scale(SECOND / 2));
}

static void act_allocate(struct program *p, struct vnode *dir)
{
	static const unsigned flags[] = {ALLOCATE_ZERO | ALLOCATE_KEEP_SIZE,
					 ALLOCATE_ZERO | ALLOCATE_KEEP_SIZE, ALLOCATE_ZERO, 0};
	const struct handle *h = some_handle(p, dir);
	uint64_t offset = roll_offset(), length = WORD_SIZE + roll_words(200 * KIB);

	if (h && h->writable)
		sys_allocate(p->mount, h, offset, length, flags[roll(COUNT_OF(flags))]);
}

/* The source's pieces are then often let go, so that only the copy keeps them. */
static void act_clone(struct program *p, struct vnode *dir)
{
	const struct handle *from = some_handle(p, dir), *to = some_handle(p, dir);
	uint64_t from_offset = one_in(2) ? 0 : roll_offset(), offset = roll_offset();

	if (!from || !to || !to->writable || to->append)
		return;
	sys_clone(p->mount, from, from_offset, to, offset, WORD_SIZE + roll_words(400 * KIB));
	if (from->writable && from->vnode != to->vnode && one_in(2))
		sys_truncate(p->mount, from->vnode, from, 0);
}

static void act_on_xattr(struct program *p, struct vnode *dir)
{
	struct vnode *v = one_in(4) ? use(dir) : sys_lookup(p->mount, dir, roll(world.names));
	unsigned name = roll(XATTRS), value = one_in(4) ? 0 : roll(UINT8_MAX + 1);

	if (v && one_in(2))
		sys_set_xattr(p->mount, v, name, value, roll(XATTR_MUST_EXIST + 1));
	else if (v)
		sys_get_xattr(p->mount, v, name);
	vnode_put(v);
}

static void act_read(struct program *p, struct vnode *dir)
{
	const struct handle *h = some_handle(p, dir);
	uint64_t offset = one_in(2) ? 0 : roll_offset();

	if (h && one_in(4))
		sys_stat(p->mount, h->vnode, h);
	else if (h)
		sys_read(p->mount, h, offset, one_in(8) ? 600 * KIB : 64 * KIB);
}

/* Records a fixed distance apart, forwards or backwards, which the client then fetches ahead. */
static void act_stride(struct program *p, struct vnode *dir)
{
	const struct handle *h = some_handle(p, dir);
	uint64_t distance = 12 * KIB + roll_words(40 * KIB);
	bool backwards = one_in(3);

	for (unsigned i = 0; h && i < STRIDES; i++) {
		sys_read_directly(p->mount, h, (backwards ? STRIDES - i : i) * distance, RECORD);
		clock_sleep(roll_scale(world.pause / 4));
	}
}

static void act_tune(struct program *p, struct vnode *dir)
{
	(void)dir;
	if (one_in(6))
		sys_drop_caches(p->mount);
	else
		sys_tune(p->mount);
}

/* The read that follows finds what was brought in, unless the file has changed. */
static void act_advise(struct program *p, struct vnode *dir)
{
	const struct handle *h = p->mount->config.cache_dir ? some_handle(p, dir) : NULL;

	if (!h)
		return;
	sys_advise(p->mount, h, !one_in(3), one_in(2) ? 0 : roll_offset(), 2 * MIB);
	clock_sleep(roll_scale(world.pause));
	sys_read_directly(p->mount, h, 0, 256 * KIB);
}

static void act_sync(struct program *p, struct vnode *dir)
{
	struct handle of_dir = {0}, *h = &p->handles[roll(HANDLES)];

	if (h->vnode && !one_in(3)) {
		sys_fsync(p->mount, h);
	} else if (one_in(3)) {
		sys_sync(p->mount);
	} else if (sys_open(p->mount, dir, &of_dir)) {
		sys_fsync(p->mount, &of_dir);
		sys_close(p->mount, &of_dir);
	}
}

static void act_lock(struct program *p, struct vnode *dir)
{
	struct handle *h = some_handle(p, dir);
	struct file_lock lock = {.family = LOCK_FAMILY_FLOCK, .end = LOCK_END};

	if (one_in(2))
		lock = (struct file_lock){.family = LOCK_FAMILY_RANGE, .start = roll(3), .end = 3};
	lock.mode = one_in(4) ? LOCK_MODE_SHARED : LOCK_MODE_SOLE;
	p->locker = h;
	p->locked = h ? sys_lock(p->mount, h, lock, one_in(2)) : NULL;
	if (p->locked) {
		if (h->writable)
			sys_write(p->mount, h, 0, RECORD);
		clock_sleep(roll_scale(4 * world.pause));
		sys_unlock(p->mount, h, p->locked, one_in(3));
	}
	p->locker = NULL;
	p->locked = NULL;
}

/* How a careful program replaces a file. */
static void act_publish(struct program *p, struct vnode *dir)
{
	unsigned name = roll(NAMES), to_name = roll(world.names);
	struct vnode *v = sys_create(p->mount, dir, name, false);
	struct handle h = {.writable = true, .direct = true}, of_dir = {0};

	if (v && sys_open(p->mount, v, &h)) {
		sys_write(p->mount, &h, 0, WORD_SIZE + roll_words(100 * KIB));
		sys_close(p->mount, &h);
		if (one_in(2))
			sys_rename(p->mount, dir, name, dir, to_name, 0);
	}
	vnode_put(v);
	if (one_in(2) && sys_open(p->mount, dir, &of_dir)) {
		sys_fsync(p->mount, &of_dir);
		sys_close(p->mount, &of_dir);
	}
}

/* File after file, so that a client reserves names in a directory that it shares. */
static void act_churn(struct program *p, struct vnode *dir)
{
	for (unsigned name = 0; name < NAMES; name++)
		if (!one_in(4))
			sys_remove(p->mount, dir, name, false);
	for (unsigned i = 0, first = roll(NAMES); i < NAMES; i++) {
		unsigned name = (first + i) % NAMES;
		struct vnode *v = sys_lookup(p->mount, dir, name);

		vnode_put(v ? v : sys_create(p->mount, dir, name, false));
	}
}

static void act_evict(struct program *p, struct vnode *dir)
{
	(void)dir;
	for (struct vnode *v = p->mount->vnodes; v < p->mount->vnodes + OBJECTS; v++)
		if (v->references && one_in(2))
			kernel_evict(p->mount, v);
}

static void act_spread(struct program *p, struct vnode *dir)
{
	sys_set_spreading(p->mount, dir);
}

static const struct action {
	void (*act)(struct program *p, struct vnode *dir);
	unsigned weight;
} actions[] = {{act_open, 8},	  {act_close, 4},    {act_mkdir, 3}, {act_chdir, 3},  {act_remove, 7},
	       {act_rename, 7},	  {act_link, 2},     {act_list, 3},  {act_write, 16}, {act_read, 14},
	       {act_sync, 3},	  {act_on_name, 10}, {act_lock, 3},  {act_evict, 2},  {act_publish, 2},
	       {act_allocate, 2}, {act_scatter, 1},  {act_churn, 2}, {act_walk, 2},   {act_clone, 5},
	       {act_on_xattr, 4}, {act_stride, 1},   {act_tune, 1},  {act_advise, 2}, {act_spread, 1}};

/* Each seed stresses some actions and all but leaves out others. */
static const struct action *choose(void)
{
	static unsigned weights[COUNT_OF(actions)], total;

	for (size_t i = total ? COUNT_OF(actions) : 0; i < COUNT_OF(actions); i++)
		total += weights[i] = actions[i].weight << roll(3) * 2;
	size_t i = 0;

	for (unsigned left = roll(total); left >= weights[i]; i++)
		left -= weights[i];
	return &actions[i];
}

struct program *program_new(struct mount *m, bool (*more)(struct mount *m))
{
	struct program made = {.mount = m, .more = more, .cwd = use(&m->vnodes[ROOT_OBJECT])};

	return mem_copy(&made, sizeof(made));
}

void program_recover(struct program *p)
{
	use(p->cwd);
}

/* A takeover has interrupted act_lock. The lock is kept until the session is sure to have changed hands. */
static void finish_locking(struct program *p)
{
	if (p->locked && p->locker->vnode) {
		clock_sleep((int64_t)roll(4 * SECOND));
		sys_unlock(p->mount, p->locker, p->locked, true);
	}
	sys_close(p->mount, p->locker);
	p->locker = NULL;
	p->locked = NULL;
}

void program_run(void *program)
{
	struct program *p = program;
	struct mount *m = p->mount;

	if (p->locker)
		finish_locking(p);
	if (world.names > 1 && one_in(2))
		act_mkdir(p, &m->vnodes[ROOT_OBJECT]);
	while (p->more(m)) {
		struct vnode *dir = find_dir(p);

		choose()->act(p, dir);
		vnode_put(dir);
		clock_sleep(one_in(60) ? (int64_t)roll(4 * SECOND) : roll_scale(world.pause));
	}
	for (unsigned i = 0; i < HANDLES; i++)
		sys_close(m, &p->handles[i]);
	change_dir(p, &m->vnodes[ROOT_OBJECT]);
}

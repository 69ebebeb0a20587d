/* System calls on names. */
#include "sim/mount.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>

static struct slice text(unsigned name)
{
	return (struct slice){(const uint8_t *)"abcdefgh" + name, 1};
}

static uint64_t ino(const struct vnode *v)
{
	return objects[v->object].ino;
}

static struct vnode *enter_name(struct mount *m, struct vnode *dir, const struct op *op,
				const struct client_entry *e, int64_t answered)
{
	struct vnode *v = e->attr.ino ? kernel_enter(m, e, op->begin, answered) : NULL;

	dir->dentries[op->name] = (struct dentry){v ? v->object : 0, answered + e->name_timeout};
	return v;
}

static bool lookup_cached(struct mount *m, struct vnode *dir, unsigned name, struct vnode **out)
{
	const struct dentry *d = &dir->dentries[name];
	struct op seen = {.kind = OP_LOOKUP, .dir = dir->object, .name = name, .cached = true};

	if (clock_now() >= d->until)
		return false;
	seen.ino = objects[d->object].ino;
	op_observe(m, clock_now(), seen);
	*out = d->object ? &m->vnodes[d->object] : NULL;
	if (*out)
		(*out)->users++;
	return true;
}

static struct vnode *lookup_locked(struct mount *m, struct vnode *dir, unsigned name)
{
	struct client_entry e = {0};
	struct vnode *v;

	if (lookup_cached(m, dir, name, &v))
		return v;
	struct op *op = op_begin(m, (struct op){.kind = OP_LOOKUP, .dir = dir->object, .name = name});
	int rc = client_lookup(m->client, ino(dir), text(name), &e);

	v = enter_name(m, dir, op, &e, kernel_await_reply());
	op->ino = e.attr.ino;
	op_end(m, op, rc == -ENOENT ? 0 : rc); /* the directory itself has gone */
	require_success(op, NULL);
	if (v)
		observe_attr(m, &e.attr, NULL, op->begin, false);
	return v;
}

struct vnode *sys_lookup(struct mount *m, struct vnode *dir, unsigned name)
{
	struct vnode *v;

	if (lookup_cached(m, dir, name, &v))
		return v;
	rwlock_take(&dir->lock, false);
	v = lookup_locked(m, dir, name);
	rwlock_drop(&dir->lock);
	return v;
}

/* What the kernel finds before it asks for a change. It asks whatever that is, to get more races. */
static struct vnode *look_first(struct mount *m, struct vnode *dir, unsigned name)
{
	return world.kernel ? lookup_locked(m, dir, name) : NULL;
}

static void end_change(struct vnode *dir, struct vnode *touched)
{
	kernel_outdate(dir);
	kernel_outdate(touched);
	vnode_put(touched);
	rwlock_drop(&dir->lock);
}

struct vnode *sys_create(struct mount *m, struct vnode *dir, unsigned name, bool as_dir)
{
	static bool taken[OBJECTS];
	unsigned object = ROOT_OBJECT + 1;
	struct client_entry e = {0};

	while (object < OBJECTS && taken[object])
		object++;
	if (object == OBJECTS)
		return NULL;
	taken[object] = true;
	objects[object].is_dir = as_dir;
	rwlock_take(&dir->lock, true);
	vnode_put(look_first(m, dir, name));
	struct client_new what = {.mode = (as_dir ? S_IFDIR : S_IFREG) | 0700, .uid = object};
	struct op *op = op_begin(
		m,
		(struct op){
			.kind = OP_CREATE, .object = object, .dir = dir->object, .name = name, .mode = 0700});
	int rc = client_create(m->client, ino(dir), text(name), &what, &e);
	struct vnode *v = enter_name(m, dir, op, &e, kernel_await_reply());

	op_end(m, op, rc);
	if (v && v->object != object)
		sim_fail("another's file came of %s", op_describe(op));
	taken[object] = rc != -EEXIST;
	end_change(dir, NULL);
	return v;
}

/* A call that would publish a file fails once if an earlier life has lost writes. */
static void allow_loss_report(const struct mount *m, struct op *op)
{
	op->ignored = op->result == -EIO && !op->unknown && lives[m->first_life].lost;
}

void sys_link(struct mount *m, struct vnode *v, struct vnode *dir, unsigned name)
{
	struct client_entry e = {0};

	rwlock_take(&dir->lock, true);
	vnode_put(look_first(m, dir, name));
	struct op *op = op_begin(
		m, (struct op){.kind = OP_LINK, .object = v->object, .dir = dir->object, .name = name});
	int rc = client_link(m->client, ino(v), ino(dir), text(name), &e);
	struct vnode *linked = enter_name(m, dir, op, &e, kernel_await_reply());

	op_end(m, op, rc);
	allow_loss_report(m, op);
	kernel_outdate(v);
	end_change(dir, linked);
}

void sys_remove(struct mount *m, struct vnode *dir, unsigned name, bool as_dir)
{
	rwlock_take(&dir->lock, true);
	struct vnode *victim = look_first(m, dir, name);

	if (victim || !world.kernel) {
		struct op *op = op_begin(
			m, (struct op){.kind = OP_REMOVE, .dir = dir->object, .name = name, .flags = as_dir});
		int rc = client_remove(m->client, ino(dir), text(name), as_dir);

		kernel_await_reply();
		op_end(m, op, rc);
		dir->dentries[name] = (struct dentry){0};
	}
	end_change(dir, victim);
}

static void rename_locked(struct mount *m, struct vnode *dir, struct vnode *to_dir, struct op call)
{
	struct dentry *from = &dir->dentries[call.name], *to = &to_dir->dentries[call.to_name];
	struct op *op = op_begin(m, call);
	int rc =
		client_rename(m->client, ino(dir), text(op->name), ino(to_dir), text(op->to_name), op->flags);

	kernel_await_reply();
	op_end(m, op, rc);
	allow_loss_report(m, op);
	struct dentry moved = *from;

	*from = rc == 0 && op->flags == RENAME_EXCHANGE ? *to : (struct dentry){0};
	*to = rc == 0 ? moved : (struct dentry){0};
}

void sys_rename(struct mount *m, struct vnode *dir, unsigned name, struct vnode *to_dir, unsigned to_name,
		unsigned flags)
{
	rwlock_take(&MIN(dir, to_dir)->lock, true);
	if (dir != to_dir)
		rwlock_take(&MAX(dir, to_dir)->lock, true);
	struct vnode *moved = look_first(m, dir, name), *victim = look_first(m, to_dir, to_name);

	if (!world.kernel || (moved && moved != victim))
		rename_locked(m, dir, to_dir,
			      (struct op){.kind = OP_RENAME,
					  .dir = dir->object,
					  .name = name,
					  .to_dir = to_dir->object,
					  .to_name = to_name,
					  .flags = flags});
	kernel_outdate(victim);
	vnode_put(victim);
	if (dir != to_dir)
		end_change(to_dir, NULL);
	end_change(dir, moved);
}

static bool note_entry(void *context, const struct client_dirent *entry)
{
	uint64_t *inos = context;

	if (entry->name.data[0] == '.')
		return true;
	if (inos[entry->name.data[0] - 'a'])
		sim_fail("a listing has a name twice");
	inos[entry->name.data[0] - 'a'] = entry->ino;
	return true;
}

void sys_list(struct mount *m, struct vnode *dir)
{
	uint64_t inos[NAMES] = {0};
	struct handle h = {0};

	if (!sys_open(m, dir, &h))
		return;
	rwlock_take(&dir->lock, false);
	struct op *op = op_begin(m, (struct op){.kind = OP_OTHER, .what = "list", .object = dir->object});
	int rc = client_list(m->client, h.file, 0, note_entry, inos);

	op_end(m, op, rc == -ENOENT ? 0 : rc);
	require_success(op, NULL);
	for (unsigned name = 0; name < NAMES && op->result == 0; name++)
		op_observe(
			m, op->begin,
			(struct op){.kind = OP_LOOKUP, .dir = dir->object, .name = name, .ino = inos[name]});
	rwlock_drop(&dir->lock);
	sys_close(m, &h);
}

#include "sim/mdts.h"

#include "sim/workload.h"

#include <errno.h>

#define MIGRATIONS_MAX 12

void sys_set_spreading(struct mount *m, struct vnode *dir)
{
	struct handle h = {0};

	if (world.mdts == 1 || !sys_open(m, dir, &h))
		return;
	(void)client_set_spreading(m->client, objects[dir->object].ino,
				   one_in(2) ? SPREAD_ALL : roll(world.mdts + 1));
	sys_close(m, &h);
}

/* The model has one number for each object, so the past is told as if it had always had the new one. */
static void renumber(unsigned object, uint64_t ino)
{
	for (unsigned i = 0; i < MOUNTS; i++) {
		for (const struct vnode *dir = mounts[i]->vnodes; dir < mounts[i]->vnodes + OBJECTS; dir++)
			for (const struct dentry *d = dir->dentries; d < dir->dentries + NAMES; d++)
				if (d->object == object && clock_now() < d->until)
					sim_fail("c%u still has a name for the old number of o%u", i, object);
		kernel_evict(mounts[i], &mounts[i]->vnodes[object]);
	}
	for (struct op *op = ops; op < ops + op_count; op++)
		op->ino = op->ino == objects[object].ino ? ino : op->ino;
	objects[object].ino = ino;
	tally->count[MIGRATIONS]++;
}

static void migrate(struct mount *m, struct vnode *dir, unsigned name, unsigned object)
{
	struct slice text = {&(uint8_t){'a' + name}, 1};
	uint64_t parent = objects[dir->object].ino;
	unsigned mdt = roll(world.mdts), life = life_of(m);
	struct client_entry e = {0};
	int rc = client_migrate(m->client, parent, text, mdt, 0);

	sim_trace("o%u is asked to move to MDT %u: %d", object, mdt, rc);
	if (rc < 0 && rc != -EMLINK && rc != -EBUSY && rc != -ENOENT && life == life_of(m))
		sim_fail("o%u cannot move: %d", object, rc);
	if (client_lookup(m->client, parent, text, &e) < 0 || !e.attr.ino)
		return;
	client_forget(m->client, e.attr.ino, 1);
	if (rc == 0 && e.attr.uid == object && mdt_of(e.attr.ino) != mdt)
		sim_fail("o%u has not moved", object);
	if (e.attr.uid == object && e.attr.ino != objects[object].ino)
		renumber(object, e.attr.ino);
}

static void migrate_one(void *mount)
{
	struct mount *m = mount;
	struct vnode *dir = &m->vnodes[ROOT_OBJECT];

	for (unsigned tries = 0; tries < 2 * NAMES; tries++) {
		unsigned name = roll(NAMES);
		struct vnode *v = sys_lookup(m, dir, name);

		vnode_put(v);
		if (v && objects[v->object].is_dir && one_in(2)) {
			dir = v;
		} else if (v) {
			migrate(m, dir, name, v->object);
			return;
		}
	}
}

void migrations_run(void)
{
	for (uint64_t left = world.mdts > 1 ? roll(MIGRATIONS_MAX) : 0; left > 0; left--)
		workload_run_on(roll(MOUNTS), migrate_one);
}

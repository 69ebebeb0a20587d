#include "sim/workload.h"

#include "sim/net.h"
#include "sim/servers.h"

#include <stdio.h>

#define THREADS_MAX 4

struct mount *mounts[MOUNTS];

static unsigned begun[MOUNTS];
static struct list progress = {&progress, &progress};

static bool more(struct mount *m)
{
	fiber_wake_all(&progress);
	return begun[m->index] < ACTIONS_PER_MOUNT && ++begun[m->index];
}

static void run_program(void *mount)
{
	program_run(mount, more);
}

static void run_mount(void *arg)
{
	static const char *const names[THREADS_MAX] = {"t0", "t1", "t2", "t3"};
	struct mount *m = arg;
	struct client_config config = {
		.servers = {{MANAGER_HOST, RPC_DEFAULT_PORT}}, .server_count = 1, .label = m->node->name};
	struct thread *threads[THREADS_MAX] = {0};
	struct client *client;
	struct fault f;

	key_derive_client(&world.admin, m->index + 1, &config.key);
	while (client_open(&config, &client, &f) < 0) {
		if (world.calm)
			sim_fail("%s", f.text);
		clock_sleep(SECOND / 2);
	}
	m->client = client;
	m->first_life = life_of(m);
	kernel_attach(m);
	fiber_wake_all(&progress);
	while (world.plotting)
		fiber_wait(&progress, NEVER);
	for (unsigned i = 0; i < world.threads; i++)
		threads[i] = fiber_start(m->node, names[i], run_program, m);
	for (unsigned i = 0; i < world.threads; i++)
		thread_join(threads[i]);
	m->idle = true;
	fiber_wake_all(&progress);
}

void workload_mount(unsigned index)
{
	struct mount *m = mem_zalloc(sizeof(*m));
	char name[16];

	snprintf(name, sizeof(name), "c%u", index);
	m->index = index;
	m->node = node_new(name);
	mounts[index] = m;
	fiber_start(m->node, "main", run_mount, m);
}

struct mount *workload_mounted(unsigned index)
{
	while (!mounts[index]->vnodes[ROOT_OBJECT].references)
		fiber_wait(&progress, NEVER);
	return mounts[index];
}

void workload_begin(void)
{
	world.plotting = false;
	fiber_wake_all(&progress);
}

void workload_kill(unsigned index, bool with_its_machine)
{
	struct mount *m = mounts[index];

	sim_trace("%s is killed", m->node->name);
	if (m->client) {
		unsigned life = life_of(m);

		lives[life].lost = true;
		lives[life].excused_until = NEVER;
		for (struct op *op = ops; op < ops + op_count; op++)
			if (op->end == UNFINISHED && op->mount == index && op->life >= m->first_life)
				op->last_life = life;
	}
	m->client = NULL;
	m->first_life = 0;
	m->node->local = !with_its_machine && one_in(2);
	net_kill(m->node, with_its_machine);
}

void workload_await(unsigned actions)
{
	for (;; fiber_wait(&progress, NEVER)) {
		unsigned total = 0, idle = 0;

		for (unsigned i = 0; i < MOUNTS; i++) {
			total += begun[i];
			idle += mounts[i]->idle;
		}
		if (total >= actions || idle == MOUNTS)
			return;
	}
}

void workload_run_on(unsigned index, void (*job)(void *mount))
{
	thread_join(fiber_start(mounts[index]->node, "last", job, mounts[index]));
}

void workload_walk(struct mount *m, struct vnode *dir, unsigned depth, bool remove)
{
	sys_list(m, dir);
	for (unsigned name = 0; depth && name < NAMES; name++) {
		struct vnode *v = sys_lookup(m, dir, name);
		struct handle h = {0};

		if (!v)
			continue;
		sys_stat(m, v, NULL);
		if (objects[v->object].is_dir) {
			workload_walk(m, v, depth - 1, remove);
		} else if (!remove && sys_open(m, v, &h)) {
			sys_read(m, &h, 0, PAGES_MAX * PAGE_BYTES);
			sys_close(m, &h);
		}
		vnode_put(v);
		if (remove)
			sys_remove(m, dir, name, objects[v->object].is_dir);
	}
}

void workload_read_all(void *mount)
{
	struct mount *m = mount;

	workload_walk(m, &m->vnodes[ROOT_OBJECT], OBJECTS, false);
}

void workload_remove_all(void *mount)
{
	struct mount *m = mount;

	workload_walk(m, &m->vnodes[ROOT_OBJECT], OBJECTS, true);
}

void workload_unmount(void *mount)
{
	struct mount *m = mount;
	struct client *client = m->client;
	unsigned life = life_of(m);

	lives[life].excused_until = NEVER;
	m->client = NULL;
	client_set_front(client, NULL);
	if (client_close(client) < 0 && life == m->first_life)
		sim_fail("a client that lost nothing failed to close");
}

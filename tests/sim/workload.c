#include "sim/workload.h"

#include "client/state.h"
#include "sim/cache_disk.h"
#include "sim/net.h"
#include "sim/servers.h"

#include <stdio.h>
#include <sys/mman.h>

struct mount *mounts[MOUNTS];

static unsigned begun[MOUNTS];
static struct list progress = {&progress, &progress};

static bool more(struct mount *m)
{
	fiber_wake_all(&progress);
	return begun[m->index] < ACTIONS_PER_MOUNT && ++begun[m->index];
}

static void *map_slab(void *context, uint32_t slab)
{
	return slab ? NULL : context;
}

static void open_ledger(struct mount *m)
{
	struct fault f;

	if (ledger_open(map_slab, m->slab, &m->config.ledger, &f) < 0)
		sim_fail("%s", f.text);
}

static void adopt(struct mount *m, struct client *client)
{
	client->shards.mask = 0; /* a file's shard goes by its address, which is not the seed's choice */
	m->client = client;
}

static void run_programs(struct mount *m)
{
	static const char *const names[THREADS_MAX] = {"t0", "t1", "t2"};
	struct thread *threads[THREADS_MAX] = {0};

	m->ready = true;
	fiber_wake_all(&progress);
	while (world.plotting)
		fiber_wait(&progress, NEVER);
	for (unsigned i = 0; i < THREADS_MAX && m->programs[i]; i++)
		threads[i] = fiber_start(m->node, names[i], program_run, m->programs[i]);
	handles_close_strays(m);
	for (unsigned i = 0; i < THREADS_MAX; i++)
		thread_join(threads[i]);
	m->idle = true;
	fiber_wake_all(&progress);
}

static void run_mount(void *arg)
{
	struct mount *m = arg;
	struct client *client;
	struct fault f;

	m->config = (struct client_config){
		.servers = {{MANAGER_HOST, RPC_DEFAULT_PORT}, {STANDBY_HOST, RPC_DEFAULT_PORT}},
		.server_count = 1 + world.shared,
		.label = m->node->name};
	key_derive_client(&world.admin, m->index + 1, &m->config.key);
	cache_disk_attach(m);
	m->slab = mmap(NULL, LEDGER_SLAB_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	for (open_ledger(m); client_open(&m->config, &client, &f) < 0; open_ledger(m)) {
		if (world.calm)
			sim_fail("%s", f.text);
		madvise(m->slab, LEDGER_SLAB_SIZE, MADV_DONTNEED);
		clock_sleep(SECOND / 2);
	}
	adopt(m, client);
	m->first_life = life_of(m);
	kernel_attach(m);
	for (unsigned i = 0; i < world.threads; i++)
		m->programs[i] = program_new(m, more);
	run_programs(m);
}

static void run_successor(void *arg)
{
	struct mount *m = arg;
	struct fault f;

	clock_sleep(roll_scale(SECOND));
	open_ledger(m);
	struct client *client = client_resume(&m->config);

	m->generation = client->generation;
	m->succeeding = true;
	adopt(m, client);
	if (world.kernel)
		client_set_front(client, &m->front);
	handles_recover(m);
	for (unsigned i = 0; i < world.threads; i++)
		program_recover(m->programs[i]);
	if (client_rejoin(client, &f) < 0)
		sim_fail("%s", f.text);
	run_programs(m);
}

void workload_mount(unsigned index)
{
	struct mount *m = mem_zalloc(sizeof(*m));
	char name[16];

	snprintf(name, sizeof(name), "c%u", index);
	m->index = index;
	m->node = node_new(name);
	list_init(&m->handles);
	mounts[index] = m;
	fiber_start(m->node, "main", run_mount, m);
}

struct mount *workload_mounted(unsigned index)
{
	while (!mounts[index]->ready)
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
	if (m->client)
		life_cut_short(m);
	m->client = NULL;
	m->node->local = !with_its_machine && one_in(2);
	net_kill(m->node, with_its_machine);
	if (with_its_machine)
		cache_disk_lose_power(index);
}

void workload_crash(unsigned index)
{
	struct mount *m = workload_mounted(index);

	sim_trace("%s crashes", m->node->name);
	life_cut_short(m);
	m->client = NULL;
	m->ready = m->idle = false;
	net_kill(m->node, false);
	kernel_abort_calls(m);
	m->node = node_new(m->node->name);
	fiber_start(m->node, "main", run_successor, m);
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
	if (client_close(client) < 0 && !lives[m->first_life].lost)
		sim_fail("a client that lost nothing failed to close");
}

#include "sim/plots.h"

#include "base/crew.h"
#include "client/state.h"
#include "sim/faults.h"
#include "sim/servers.h"
#include "sim/workload.h"

#include <stdio.h>

#define LINE 1024
#define LAST_RECORD (10 * LINE)
#define TRUNCATES 1000
#define RACES 60
#define SCATTERED_WRITES 24
#define BACKLOG_CUTS_MAX 25
#define LOG_PAUSE (11 * MILLISECOND) /* long enough to end a batch */

/* Each mount's handle on the one file that a plot uses. */
static struct handle handles[MOUNTS];
static bool appending, shrinking;

static struct vnode *root_of(struct mount *m)
{
	return &m->vnodes[ROOT_OBJECT];
}

static struct handle *handle_of(const struct mount *m)
{
	return &handles[m->index];
}

static struct thread *start_on(unsigned index, void (*job)(void *mount))
{
	return fiber_start(mounts[index]->node, "plot", job, mounts[index]);
}

static void isolate(struct mount *m, int64_t duration)
{
	m->node->isolated_until = lives[life_of(m)].excused_until = clock_now() + duration;
}

static void open_file(void *mount)
{
	struct mount *m = mount;
	struct vnode *v = sys_lookup(m, root_of(m), 0);

	if (!v)
		v = sys_create(m, root_of(m), 0, false);
	*handle_of(m) = (struct handle){.writable = true, .direct = true, .append = appending, .kept = true};
	if (!v || !sys_open(m, v, handle_of(m)))
		sim_fail("a plot cannot open its file");
	vnode_put(v);
}

static void open_on_two(void)
{
	workload_run_on(0, open_file);
	workload_run_on(1, open_file);
}

static void close_file(void *mount)
{
	sys_close(mount, handle_of(mount));
}

static void hold_lock(void *mount)
{
	struct file_lock lock = {.family = LOCK_FAMILY_FLOCK, .mode = LOCK_MODE_SOLE, .end = LOCK_END};
	struct op *locked = NULL;

	while (!locked)
		locked = sys_lock(mount, handle_of(mount), lock, true);
	clock_sleep(2 * LEASE_TERM);
	sys_unlock(mount, handle_of(mount), locked, true);
}

/* A lock's holder is evicted, that commit is lost, and the holder comes back to reclaim the lock. */
static void lose_an_eviction(void)
{
	open_on_two();
	struct thread *holder = start_on(0, hold_lock);

	clock_sleep(SECOND);
	struct thread *waiter = start_on(1, hold_lock);

	world.doomed_eviction = true;
	isolate(mounts[0], LEASE_TERM + SECOND);
	thread_join(holder);
	thread_join(waiter);
	world.doomed_eviction = false;
}

static void append_line(void *mount)
{
	sys_write(mount, handle_of(mount), 0, LINE);
}

/* Each of these sizes is a place at which a write may be divided. */
static void append_across_an_edge(void *mount)
{
	struct mount *m = mount;
	const struct handle *h = handle_of(m);

	if (!world.cramped)
		sys_truncate(m, h->vnode, h, MIB - LINE / 2);
	else
		sys_write(m, h, 0, 64 * KIB - LINE / 2);
	append_line(m);
}

/* An appender dies while its line is on its way, and another adds the next. */
static void kill_an_appender(void)
{
	appending = true;
	open_on_two();
	workload_run_on(0, append_across_an_edge);
	clock_sleep(SECOND / 5 + (int64_t)roll(SECOND * 2 / 3));
	workload_kill(0, false);
	handles[0].vnode = NULL;
	workload_mount(0);
	workload_run_on(1, append_line);
	workload_run_on(1, workload_read_all);
}

static void create_file(void *mount)
{
	vnode_put(sys_create(mount, root_of(mount), 0, false));
}

static void remove_file(void *mount)
{
	struct mount *m = mount;
	struct vnode *v = sys_lookup(m, root_of(m), 0);

	sys_remove(m, root_of(m), 0, false);
	vnode_put(v);
	if (v)
		kernel_evict(m, v);
}

/* A file is made, removed by another and erased, all before its maker has the answer. */
static void outrun_an_answer(void)
{
	world.unanswered = mounts[0]->node;
	struct thread *maker = start_on(0, create_file);

	clock_sleep(SECOND);
	struct thread *remover = start_on(1, remove_file);

	clock_sleep(LEASE_TERM);
	world.unanswered = NULL;
	thread_join(maker);
	thread_join(remover);
}

static void look_up_file(void *mount)
{
	vnode_put(sys_lookup(mount, root_of(mount), 0));
}

static void read_file(void *mount)
{
	sys_read(mount, handle_of(mount), 0, 2 * LINE);
}

static void look_while_cut_off(void *mount)
{
	struct mount *m = mount;
	bool by_name = one_in(2);

	for (; clock_now() < m->node->isolated_until; clock_sleep(SECOND / 4)) {
		if (by_name)
			look_up_file(m);
		else
			read_file(m);
	}
}

/* A client goes on asking its caches after it has been evicted and another has made them wrong. */
static void outstay_a_lease(void)
{
	open_on_two();
	workload_run_on(0, workload_read_all);
	isolate(mounts[0], 3 * LEASE_TERM / 2);
	struct thread *looker = start_on(0, look_while_cut_off);

	workload_run_on(1, append_line);
	workload_run_on(1, remove_file);
	thread_join(looker);
}

static void sync_file(void *mount)
{
	sys_fsync(mount, handle_of(mount));
}

/* A client crashes with a write buffered and a name in its kernel, and another at once removes that name. */
static void crash_with_caches(void)
{
	open_on_two();
	clock_sleep(4 * SECOND); /* names in a directory that has been fought over are not cached */
	workload_run_on(0, append_line);
	workload_run_on(0, look_up_file);
	workload_crash(0);
	workload_mounted(0);
	workload_run_on(1, remove_file);
	workload_run_on(0, look_up_file);
	workload_run_on(0, sync_file);
	workload_run_on(1, read_file);
}

static void stat_often(void *mount)
{
	for (unsigned i = 0; shrinking && i < TRUNCATES; i++) {
		sys_stat(mount, handle_of(mount)->vnode, handle_of(mount));
		clock_sleep(roll_scale(world.latency));
	}
}

static void shrink_often(void *mount)
{
	const struct handle *h = handle_of(mount);

	for (uint64_t words = TRUNCATES; words > 0; words--) {
		sys_truncate(mount, h->vnode, h, words * WORD_SIZE);
		clock_sleep(roll_scale(MILLISECOND));
	}
	shrinking = false;
}

/* On a network so fast that a thread can wake to its answer after another has asked and been answered. */
static void race_stats(void)
{
	world.latency = world.disk_latency = 50 * MICROSECOND;
	world.preemption = 2;
	open_on_two();
	shrinking = true;
	struct thread *shrinker = start_on(1, shrink_often), *first = start_on(0, stat_often);
	struct thread *second = start_on(0, stat_often);

	workload_run_on(0, stat_often);
	thread_join(first);
	thread_join(second);
	thread_join(shrinker);
}

static void log_often(void *mount)
{
	struct mount *m = mount;

	while (clock_now() < m->node->isolated_until) {
		sys_chmod(m, handle_of(m)->vnode, 0400 | roll(0400));
		clock_sleep(LOG_PAUSE);
	}
	world.preemption = 0; /* so that no answer comes until all is sent */
	world.cut = WORST_CUT;
	uint64_t cuts = tally->count[CUTS];

	sys_sync(m);
	if (tally->count[CUTS] > cuts + BACKLOG_CUTS_MAX)
		sim_fail("a backlog took %d connections or more to send", BACKLOG_CUTS_MAX);
}

/* Hundreds of batches of a log must be sent again, on a network that keeps breaking. */
static void resend_a_backlog(void)
{
	struct mount *m = mounts[0];
	unsigned preemption = world.preemption;

	workload_run_on(0, open_file);
	isolate(m, LEASE_TERM * 2 / 3);
	workload_run_on(0, log_often);
	world.preemption = preemption;
}

static void drop_kernel(void *mount)
{
	client_set_front(((struct mount *)mount)->client, NULL);
}

static void make_spare_dir(void *mount)
{
	struct mount *m = mount;

	vnode_put(sys_create(m, root_of(m), 1 + m->index, true));
	sys_list(m, root_of(m));
}

static struct vnode *doomed;

static void fill_doomed_dir(void *mount)
{
	if (!doomed)
		doomed = sys_create(mount, root_of(mount), 0, true);
	if (doomed)
		vnode_put(sys_create(mount, doomed, 0, false));
}

static void empty_doomed_dir(void *mount)
{
	if (doomed)
		sys_remove(mount, doomed, 0, false);
	sys_sync(mount);
}

static void rename_spare(void *mount)
{
	sys_rename(mount, root_of(mount), 1, root_of(mount), 0, 0);
}

/* A client fills a directory that its own rename is replacing. It has lost track of that one's names. */
static void replace_an_owned_dir(void)
{
	world.kernel = false; /* whose locks would make this much rarer */
	for (unsigned i = 0; i < MOUNTS; i++)
		workload_run_on(i, drop_kernel);
	workload_run_on(1, make_spare_dir);
	workload_run_on(0, make_spare_dir);
	workload_run_on(0, fill_doomed_dir);
	clock_sleep(2 * SECOND);
	crowd_cache(mounts[0]);
	workload_run_on(0, empty_doomed_dir);
	struct thread *renamer = start_on(0, rename_spare);

	clock_sleep(roll_scale(world.latency));
	workload_run_on(0, fill_doomed_dir);
	thread_join(renamer);
	vnode_put(doomed);
}

static void create_spare(void *mount)
{
	vnode_put(sys_create(mount, root_of(mount), 1, false));
}

/* A client has yet to hear that its own unlink took a cached file out of its directory's lease, while
 * another, whose rename is waiting to replace that file, writes to it. */
static void write_behind_an_unlink(void)
{
	world.kernel = false; /* which would keep the rename from waiting beside the write */
	for (unsigned i = 0; i < MOUNTS; i++)
		workload_run_on(i, drop_kernel);
	open_on_two();
	workload_run_on(1, create_spare);
	workload_run_on(1, append_line);
	workload_run_on(0, read_file); /* which ends the last write lease */
	workload_run_on(0, look_up_file);
	world.far_off = mounts[0]->node;
	lives[life_of(mounts[0])].excused_until = clock_now() + LEASE_TERM;
	struct thread *renamer = start_on(1, rename_spare);

	clock_sleep(SECOND / 4);
	struct thread *remover = start_on(0, remove_file);

	clock_sleep(SECOND / 4);
	workload_run_on(1, append_line);
	workload_run_on(0, read_file);
	world.far_off = NULL;
	thread_join(renamer);
	thread_join(remover);
}

/* The same, where the answer to the unlink is lost with the server. */
static void write_behind_a_lost_unlink(void)
{
	open_on_two();
	workload_run_on(1, append_line);
	workload_run_on(0, read_file);
	workload_run_on(0, look_up_file);
	world.unanswered = mounts[0]->node;
	lives[life_of(mounts[0])].excused_until = clock_now() + 2 * LEASE_TERM;
	struct thread *remover = start_on(0, remove_file);

	clock_sleep(SECOND / 2);
	server_end(server_active(), KILLED);
	world.unanswered = NULL;
	world.far_off = mounts[0]->node;
	workload_run_on(1, append_line);
	workload_run_on(0, read_file);
	world.far_off = NULL;
	thread_join(remover);
}

static void link_file(void *mount)
{
	sys_link(mount, handle_of(mount)->vnode, root_of(mount), 2);
}

static void rename_spare_over_link(void *mount)
{
	sys_rename(mount, root_of(mount), 1, root_of(mount), 2, 0);
}

static void watch_file(void *mount)
{
	for (int i = 0; i < 60; i++) {
		sys_stat(mount, handle_of(mount)->vnode, handle_of(mount));
		clock_sleep(SECOND / 10);
	}
}

/* A rename replaces a link that was made after the kernel had found that name missing. */
static void replace_an_unseen_link(void)
{
	open_on_two();
	workload_run_on(0, create_spare);
	workload_run_on(1, read_file); /* which ends the maker's write lease */
	workload_run_on(2, look_up_file);
	world.far_off = mounts[2]->node;
	lives[life_of(mounts[2])].excused_until = clock_now() + 2 * LEASE_TERM;
	struct thread *linker = start_on(1, link_file), *watcher = start_on(0, watch_file);

	clock_sleep(SECOND / 2);
	workload_run_on(0, rename_spare_over_link);
	world.far_off = NULL;
	thread_join(linker);
	thread_join(watcher);
}

static struct handle other;

static void close_other(void *mount)
{
	sys_close(mount, &other);
}

static void lock_through_another(void *mount)
{
	struct file_lock lock = {.family = LOCK_FAMILY_RANGE, .mode = LOCK_MODE_SOLE, .end = LOCK_END};

	other = (struct handle){.writable = true, .direct = true, .kept = true};
	if (!sys_open(mount, handle_of(mount)->vnode, &other))
		sim_fail("a plot cannot open its file");
	world.far_off = ((struct mount *)mount)->node;
	sys_lock(mount, &other, lock, false);
}

static void await_range(void *mount)
{
	struct file_lock lock = {.family = LOCK_FAMILY_RANGE, .mode = LOCK_MODE_SOLE, .end = LOCK_END};
	struct op *locked = NULL;

	for (int64_t end = clock_now() + 3 * LEASE_TERM; !locked; clock_sleep(SECOND)) {
		if (clock_now() > end)
			sim_fail("a lock has outlived the descriptor that took it");
		locked = sys_lock(mount, handle_of(mount), lock, false);
	}
	sys_unlock(mount, handle_of(mount), locked, false);
}

/* A client crashes before it hears of a lock, and again while that descriptor is being closed. */
static void crash_twice_over_a_lock(void)
{
	open_on_two();
	start_on(0, lock_through_another);
	clock_sleep(SECOND);
	workload_crash(0);
	world.far_off = NULL;
	isolate(workload_mounted(0), SECOND);
	start_on(0, close_other);
	clock_sleep(SECOND / 2);
	workload_crash(0);
	workload_mounted(0);
	workload_run_on(0, close_other);
	workload_run_on(1, await_range);
}

static struct vnode *private_dir;
static bool racing;

/* Leaves a file open in a directory that the mount owns. */
static void make_private_file(void *mount)
{
	struct mount *m = mount;

	private_dir = sys_create(m, root_of(m), 2, true);
	struct vnode *v = private_dir ? sys_create(m, private_dir, 0, false) : NULL;

	*handle_of(m) = (struct handle){.writable = true, .direct = true, .kept = true};
	if (!v || !sys_open(m, v, handle_of(m)))
		sim_fail("a plot cannot open its file");
	vnode_put(v);
}

static void exchange_private_often(void *mount)
{
	for (unsigned i = 0; i < RACES; i++) {
		vnode_put(sys_lookup(mount, private_dir, 0));
		sys_rename(mount, private_dir, 0, root_of(mount), 0, RENAME_EXCHANGE);
		look_up_file(mount);
		clock_sleep(roll_scale(world.latency));
	}
	racing = false;
}

static void exchange_spare_often(void *mount)
{
	for (unsigned i = 0; racing && i < 4 * RACES; i++) {
		sys_rename(mount, root_of(mount), 1, root_of(mount), 0, RENAME_EXCHANGE);
		clock_sleep(roll_scale(world.latency));
	}
}

/* Its calls hold the kernel's lock on the directory, and so keep notices waiting. */
static void look_often(void *mount)
{
	for (unsigned i = 0; racing && i < 8 * RACES; i++) {
		vnode_put(sys_lookup(mount, root_of(mount), i % 2));
		clock_sleep(roll_scale(MILLISECOND));
	}
}

/* A rename moves a name that the kernel has cached to one that another client has just recalled. */
static void carry_a_name_past_a_recall(void)
{
	world.latency = world.disk_latency = 50 * MICROSECOND;
	world.preemption = 2;
	workload_run_on(1, create_file);
	workload_run_on(1, create_spare);
	workload_run_on(0, make_private_file);
	racing = true;
	struct thread *rival = start_on(1, exchange_spare_often);
	struct thread *near = start_on(0, look_often), *far = start_on(2, look_often);

	workload_run_on(0, exchange_private_often);
	thread_join(rival);
	thread_join(near);
	thread_join(far);
	vnode_put(private_dir);
}

static void scatter_writes(void *mount)
{
	for (unsigned i = SCATTERED_WRITES; i > 0; i--)
		sys_write(mount, handle_of(mount), (uint64_t)i * 4 * KIB, 4 * KIB);
	sync_file(mount);
	close_file(mount);
}

static void list_private_dir(void *mount)
{
	struct vnode *dir = sys_lookup(mount, root_of(mount), 2);

	if (dir)
		sys_list(mount, dir);
	vnode_put(dir);
}

/* A directory is recalled while a closed file in it, which has no lease of its own, is defragmented. */
static void recall_under_a_defragmenter(void)
{
	if (world.cramped)
		return;
	world.latency = 50 * MICROSECOND;
	workload_run_on(0, make_private_file);
	vnode_put(private_dir);
	workload_run_on(0, scatter_writes);
	for (int64_t end = clock_now() + 5 * SECOND;
	     clock_now() < end && !mounts[0]->client->writeback.dirty_bytes;)
		clock_sleep(MILLISECOND);
	workload_run_on(1, list_private_dir);
}

static void add_to_private_dir(void *mount)
{
	struct vnode *dir = sys_lookup(mount, root_of(mount), 2);

	if (dir)
		vnode_put(sys_create(mount, dir, 1, false));
	vnode_put(dir);
}

static void look_in_private_dir(void *mount)
{
	for (unsigned name = 0; name < NAMES; name++)
		vnode_put(sys_lookup(mount, private_dir, name));
}

/* A directory's owner has no room for its names, and must still tell which of them exist. */
static void outgrow_the_cache(void)
{
	workload_run_on(0, make_private_file);
	clock_sleep(2 * SECOND);
	crowd_cache(mounts[0]);
	workload_run_on(0, look_in_private_dir);
	workload_run_on(1, add_to_private_dir);
	crowd_cache(mounts[0]);
	workload_run_on(0, look_in_private_dir);
	vnode_put(private_dir);
}

static void stat_file(void *mount)
{
	sys_stat(mount, handle_of(mount)->vnode, handle_of(mount));
}

static void write_first_line(void *mount)
{
	sys_write(mount, handle_of(mount), 0, LINE);
}

static void store_second_line(void *mount)
{
	sys_write(mount, handle_of(mount), LINE, LINE);
	sync_file(mount);
}

static void empty_file(void *mount)
{
	sys_truncate(mount, handle_of(mount)->vnode, handle_of(mount), 0);
}

static void dawdle(void *unused)
{
	(void)unused;
	clock_sleep(SECOND);
}

static void delay_recalls(void *mount)
{
	struct crew *recallers = ((struct mount *)mount)->client->recallers;

	crew_resize(recallers, 1);
	crew_run(recallers, dawdle, NULL);
}

/* A stat has heard from one writer, and is waiting for another, when that one truncates the file. */
static void truncate_under_a_glimpse(void)
{
	world.latency = world.disk_latency = 50 * MICROSECOND;
	open_on_two();
	workload_run_on(2, open_file);
	workload_run_on(1, store_second_line);
	workload_run_on(0, write_first_line);
	workload_run_on(1, delay_recalls);
	struct thread *looker = start_on(2, stat_file);

	clock_sleep(10 * MILLISECOND);
	workload_run_on(1, empty_file);
	thread_join(looker);
	crew_resize(mounts[1]->client->recallers, RECALLERS);
}

static void write_last_record(void *mount)
{
	sys_write(mount, handle_of(mount), LAST_RECORD, LINE);
}

static void stride_to_last_record(void *mount)
{
	for (uint64_t at = 0; at <= LAST_RECORD; at += 2 * LINE)
		sys_write(mount, handle_of(mount), at, LINE);
	sync_file(mount);
}

static void read_last_record(void *mount)
{
	sync_file(mount);
	sys_read(mount, handle_of(mount), LAST_RECORD, LINE);
}

/* A writer's stride leads to a record that another has written, and has not yet stored. */
static void stride_into_a_lease(void)
{
	world.latency = world.disk_latency = 50 * MICROSECOND;
	open_on_two();
	workload_run_on(0, write_first_line);
	workload_run_on(1, write_last_record);
	workload_run_on(0, stride_to_last_record);
	workload_run_on(1, read_last_record);
}

static void remove_first_of_dir(void *mount)
{
	struct vnode *dir = sys_lookup(mount, root_of(mount), 0);

	clock_sleep(roll_scale(200 * MICROSECOND));
	sys_remove(mount, dir, 0, false);
	vnode_put(dir);
}

static void exchange_and_chmod(void *mount)
{
	struct mount *m = mount;
	struct vnode *dir = sys_create(m, root_of(m), 0, true);

	vnode_put(sys_create(m, dir, 0, false));
	struct vnode *second = sys_create(m, dir, 1, false);

	sys_sync(m);
	struct thread *remover = start_on(m->index, remove_first_of_dir);

	sys_rename(m, dir, 0, dir, 1, RENAME_EXCHANGE);
	sys_chmod(m, second, 0600);
	thread_join(remover);
	vnode_put(second);
	vnode_put(dir);
}

/* A name is removed behind a rename, which gives it to a file that the renamer goes on to change. */
static void remove_behind_a_rename(void)
{
	world.latency = 50 * MICROSECOND;
	world.disk_latency = 50 * MILLISECOND;
	workload_run_on(0, exchange_and_chmod);
}

static void store_a_page(void *mount)
{
	sys_write(mount, handle_of(mount), 0, PAGE_BYTES);
	sync_file(mount);
}

/* The storage servers stall with a write under way, and have no room for it just after. */
static void stall_into_full_disks(void)
{
	int64_t thaw = clock_now() + 2 * LEASE_TERM;

	workload_run_on(0, open_file);
	workload_run_on(0, store_a_page);
	for (unsigned i = 1; i < SERVERS; i++)
		server_node(i)->frozen_until = thaw;
	world.full_until = thaw + SECOND;
	workload_run_on(0, store_a_page);
}

void plot_run(void)
{
	static void (*const plots[])(void) = {lose_an_eviction,
					      kill_an_appender,
					      outrun_an_answer,
					      outstay_a_lease,
					      replace_an_owned_dir,
					      crash_with_caches,
					      race_stats,
					      resend_a_backlog,
					      write_behind_an_unlink,
					      write_behind_a_lost_unlink,
					      replace_an_unseen_link,
					      crash_twice_over_a_lock,
					      carry_a_name_past_a_recall,
					      recall_under_a_defragmenter,
					      outgrow_the_cache,
					      stride_into_a_lease,
					      truncate_under_a_glimpse,
					      remove_behind_a_rename,
					      stall_into_full_disks};
	size_t chosen = roll(COUNT_OF(plots));

	for (unsigned i = 0; i < MOUNTS; i++)
		workload_mounted(i);
	sim_trace("plot %zu begins", chosen);
	plots[chosen]();
	for (unsigned i = 0; i < MOUNTS; i++)
		if (handles[i].vnode)
			workload_run_on(i, close_file);
	sim_trace("the plot ends");
	tally->count[PLOTS]++;
}

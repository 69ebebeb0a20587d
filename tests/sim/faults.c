#include "sim/faults.h"

#include "client/state.h"
#include "sim/disk.h"
#include "sim/engine.h"
#include "sim/net.h"
#include "sim/servers.h"
#include "sim/workload.h"

/* A client that is away for less than this has time left to renew. */
#define HARMLESS_ABSENCE (LEASE_TERM / 3)
#define BALLAST (1ULL << 56)

/* Returns when the absence ends. Some last just long enough for the client to be evicted. */
static int64_t begin_absence(struct mount *m, const char *how)
{
	int64_t length = one_in(3)   ? roll_scale(HARMLESS_ABSENCE)
			 : one_in(2) ? LEASE_TERM + SECOND / 2 + roll_scale(SECOND)
				     : (int64_t)roll(2 * LEASE_TERM);

	sim_trace("%s is %s for %.3f s", m->node->name, how, (double)length / SECOND);
	if (length > HARMLESS_ABSENCE)
		lives[life_of(m)].excused_until = clock_now() + length;
	return clock_now() + length;
}

/* Absences in quick succession would add up to more than a healthy client's. */
static void end_absence(int64_t back_at)
{
	fiber_wait(NULL, back_at + LEASE_TERM / 3);
}

static void freeze_client(struct mount *m)
{
	m->node->frozen_until = begin_absence(m, "frozen");
	end_absence(m->node->frozen_until);
}

static void isolate_client(struct mount *m)
{
	static const char *const peers[] = {NULL, MANAGER_HOST, MANAGER_HOST, "oss0"};

	m->node->isolated_from = peers[roll(COUNT_OF(peers))];
	m->node->isolated_until = begin_absence(m, "cut off");
	end_absence(m->node->isolated_until);
}

static void swallow_messages(struct mount *m)
{
	sim_trace("the connections of %s go silent", m->node->name);
	net_swallow(m->node);
	clock_sleep(LEASE_TERM);
}

static void kill_client(struct mount *m)
{
	workload_kill(m->index, one_in(2));
	clock_sleep(roll_scale(SECOND));
	workload_mount(m->index);
}

void crowd_cache(struct mount *m)
{
	sim_trace("the cache of %s is full", m->node->name);
	m->client->cache_bytes += BALLAST;
	clock_sleep((int64_t)roll(4 * SECOND));
	m->client->cache_bytes -= BALLAST;
}

/* The next fault may come while the successor is still taking over. */
static void crash_client(struct mount *m)
{
	workload_crash(m->index);
	clock_sleep(roll_scale(2 * SECOND));
	if (m->client && one_in(4))
		workload_crash(m->index);
}

static void end_server(struct mount *m)
{
	(void)m;
	server_end(one_in(2) ? server_active() : roll(SERVERS + world.shared), roll(POWERED_OFF + 1));
}

static void freeze_server(struct mount *m)
{
	struct node *n =
		server_node(world.shared && one_in(2) ? server_active() : roll(SERVERS + world.shared));

	(void)m;
	n->frozen_until = clock_now() + roll_scale(3 * LEASE_TERM);
	sim_trace("%s is frozen until %.3f", n->name, (double)n->frozen_until / SECOND);
	fiber_wait(NULL, n->frozen_until);
}

/* Its clients still reach it, and it does not know that it has been deposed. */
static void part_from_engine(struct mount *m)
{
	struct node *n = server_node(server_active());

	(void)m;
	n->isolated_from = ENGINE_HOST;
	n->isolated_until = clock_now() + roll_scale(3 * LEASE_TERM);
	sim_trace("%s is cut off from the engine until %.3f", n->name, (double)n->isolated_until / SECOND);
	fiber_wait(NULL, n->isolated_until);
}

/* Soon after a write, when it matters most. */
static void lose_storage_power(struct mount *m)
{
	(void)m;
	fiber_wait(&sim_disk_watchers, clock_now() + 2 * SECOND);
	clock_sleep(roll_scale(8 * world.disk_latency));
	for (unsigned i = 1; i < SERVERS; i++)
		server_end(i, POWERED_OFF);
}

/* Just as a sync returns. */
static void lose_all_power(struct mount *m)
{
	(void)m;
	fiber_wait(&sync_watchers, clock_now() + 2 * SECOND);
	for (unsigned i = 0; i < SERVERS + (unsigned)world.shared; i++)
		server_end(i, POWERED_OFF);
	for (unsigned i = 0; i < MOUNTS; i++) {
		workload_kill(i, true);
		workload_mount(i);
	}
}

void faults_run(void)
{
	static void (*const faults[])(struct mount *) = {
		freeze_client,	isolate_client,	    isolate_client, swallow_messages, kill_client,
		end_server,	end_server,	    end_server,	    freeze_server,    lose_all_power,
		lose_all_power, lose_storage_power, crowd_cache,    crowd_cache,      crash_client,
		crash_client,	crash_client};
	static void (*const failovers[])(struct mount *) = {end_server, freeze_server, part_from_engine};
	unsigned actions = 0;

	for (unsigned i = 0; i < world.faults; i++) {
		actions += roll(2 * MOUNTS * ACTIONS_PER_MOUNT / (world.faults + 1));
		workload_await(actions);
		clock_sleep(roll_scale(20 * MILLISECOND));
		struct mount *m = mounts[roll(MOUNTS)];

		if (world.shared && one_in(3))
			failovers[roll(COUNT_OF(failovers))](m);
		else if (m->client)
			faults[roll(COUNT_OF(faults))](m);
	}
}

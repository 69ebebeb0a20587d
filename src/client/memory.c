#include "client/memory.h"

#include "base/crew.h"
#include "base/pool.h"
#include "base/usage.h"
#include "client/inodes.h"
#include "client/ledger.h"
#include "client/tuning.h"
#include "client/wait.h"

#include <malloc.h>
#include <string.h>

#define FIXED_COST (32 * MIB) /* code, stacks, connections and the log */
#define DEFAULT_MIN (512 * MIB)
#define DEFAULT_MAX (8 * GIB)

#define DIRTY_MIN (4ULL * FRAME_PAYLOAD_MAX)
#define WRITES_MAX 256
#define BYTES_PER_ARENA (128 * MIB)
#define SHED_PATIENCE (3 * SECOND) /* longer than anything counts as in use */
#define SHED_POLL (20 * MILLISECOND)
#define SHED_REST (30 * SECOND)

/* What keeps one storage server's link busy, though streams meet on some servers and leave others idle. */
#define FRAMES_PER_SERVER 6ULL
#define READAHEAD_PER_SERVER (12 * MIB)
#define SERVERS_MAX 64

/* Percentages of what is not fixed. The rest is for the allocator's waste, and for idle buffers. */
enum share { FOR_METADATA = 30, FOR_DIRTY = 16, FOR_READAHEAD = 14, FOR_REQUESTS = 10, FOR_DISK_CACHE = 12 };

static uint64_t share(const struct client *c, enum share percent)
{
	return (c->tunables.memory - FIXED_COST) / 100 * percent;
}

static uint64_t default_limit(void)
{
	uint64_t machine = usage_memory_max();

	return MIN(MIN(MAX(machine / 16, DEFAULT_MIN), DEFAULT_MAX), machine / 2);
}

static _Atomic uint64_t *tunable(struct tunables *t, enum tunable which)
{
	_Atomic uint64_t *const fields[TUNABLES] = {
		[TUNE_MEMORY] = &t->memory,
		[TUNE_READAHEAD_TOTAL] = &t->readahead_total,
		[TUNE_READAHEAD_PER_FILE] = &t->readahead_per_file,
		[TUNE_READAHEAD_WHOLE] = &t->readahead_whole,
		[TUNE_DIRTY] = &t->dirty,
		[TUNE_WRITES] = &t->writes,
		[TUNE_SYNC_ON_CLOSE] = &t->sync_on_close,
	};

	return fields[which];
}

static void bound_tunables(struct client *c)
{
	struct tunables *t = &c->tunables;

	t->memory = MAX(MIN(t->memory, c->config.memory ? c->config.memory : CLIENT_MEMORY_MAX),
			CLIENT_MEMORY_MIN);
	t->readahead_total = MIN(t->readahead_total, share(c, FOR_READAHEAD) / MIB * MIB);
	/* Turning it off keeps the other sizes, for when it is turned on again. */
	if (t->readahead_total)
		t->readahead_per_file = MIN(t->readahead_per_file, t->readahead_total);
	t->readahead_whole = MIN(t->readahead_whole, t->readahead_per_file);
	t->dirty = MAX(MIN(t->dirty, share(c, FOR_DIRTY)), DIRTY_MIN) / FRAME_PAYLOAD_MAX * FRAME_PAYLOAD_MAX;
	t->writes = MAX(
		MIN(t->writes, (uint64_t)WRITES_MAX * (c->target_count ? c->target_count : TARGETS_MAX)), 1);
	c->memory.request_budget = share(c, FOR_REQUESTS);
	crew_resize(c->writeback.senders, (unsigned)t->writes);
	shards_widen(&c->shards, t->readahead_per_file);
}

static unsigned count_servers(const struct cluster_map *map)
{
	const struct cluster_target *seen[SERVERS_MAX];
	unsigned count = 0;

	for (const struct cluster_target *t = map->targets; t < map->targets + map->count; t++) {
		unsigned i = 0;

		while (i < count && !cluster_same_server(seen[i], t))
			i++;
		if (i == count && count < SERVERS_MAX && t->state == TARGET_ACTIVE)
			seen[count++] = t;
	}
	return count;
}

static void raise_default(struct tunables *t, enum tunable which, uint64_t value)
{
	if (!(t->chosen >> which & 1))
		*tunable(t, which) = MAX(*tunable(t, which), value);
}

void memory_fit_cluster(struct client *c)
{
	struct tunables *t = &c->tunables;
	unsigned servers = count_servers(&c->map);

	if (servers < 2 || c->stopping) /* its crews may have gone */
		return;
	raise_default(t, TUNE_DIRTY, servers * FRAMES_PER_SERVER * FRAME_PAYLOAD_MAX);
	raise_default(t, TUNE_WRITES, servers * FRAMES_PER_SERVER);
	/* Several streams may together hold twice what one does. */
	raise_default(t, TUNE_READAHEAD_TOTAL, 2 * READAHEAD_PER_SERVER * servers);
	bound_tunables(c);
	raise_default(t, TUNE_READAHEAD_PER_FILE,
		      MIN(servers * READAHEAD_PER_SERVER, t->readahead_total / 2));
	bound_tunables(c);
}

void memory_init(struct client *c, const struct client_config *config)
{
	struct diskcache_config disk = {.dir = config->cache_dir, .size = config->cache_size};
	const struct ledger_head *head = config->ledger ? config->ledger->head : NULL;

	c->tunables.memory = config->memory ? config->memory : default_limit();
	c->tunables.memory = MAX(c->tunables.memory, CLIENT_MEMORY_MIN);
	/* Not from a limit that was lowered later, which would cut the cache's file short. */
	disk.memory = share(c, FOR_DISK_CACHE);
	for (enum tunable which = 0; head && head->tuned && which < TUNABLES; which++)
		*tunable(&c->tunables, which) = head->tunables[which];
	c->tunables.chosen = head && head->tuned ? ~0U : 0;
	bound_tunables(c);
	/* What one arena has freed, another cannot use. */
	mallopt(M_ARENA_MAX, (int)MIN(c->tunables.memory / BYTES_PER_ARENA, 64));
	c->config.cache_dir = NULL;
	if (!disk.dir)
		return;
	memcpy(disk.fs_id, config->key.fs_id, FS_ID_SIZE);
	c->diskcache = diskcache_open(&disk);
}

static uint64_t stub_memory(const struct client *c)
{
	return stubs_bytes(&c->stubs) + c->stubs.count * sizeof(struct ledger_row);
}

uint64_t memory_for_cache(const struct client *c)
{
	uint64_t all = share(c, FOR_METADATA);

	return all - MIN(stub_memory(c), all * 3 / 4);
}

bool memory_too_many_stubs(const struct client *c)
{
	return stub_memory(c) > share(c, FOR_METADATA) / 3;
}

static bool well_over(const struct client *c)
{
	return c->cache_bytes > memory_for_cache(c) / 8 * 9;
}

void memory_wait(struct client *c)
{
	if (!well_over(c) || clock_now() < c->memory.wait_after)
		return;
	int64_t patience = clock_now() + SHED_PATIENCE;

	while (inodes_trim(c) && well_over(c) && wait_for(c, SHED_POLL) == 0) {
		if (clock_now() > patience) {
			c->memory.wait_after = clock_now() + SHED_REST; /* programs are using it all */
			return;
		}
	}
}

void client_tidy(struct client *c)
{
	bool tight = usage_resident() > c->tunables.memory / 4 * 3;

	pools_set_tight(tight);
	if (tight && clock_now() > c->memory.trim_after) {
		malloc_trim(0);
		c->memory.trim_after = clock_now() + SECOND;
	}
	if (c->diskcache)
		diskcache_tidy(c->diskcache);
}

uint64_t client_request_budget(const struct client *c)
{
	return c->memory.request_budget;
}

void client_tune(struct client *c, enum tunable which, uint64_t value)
{
	lock_take(&c->lock);
	*tunable(&c->tunables, which) = value;
	c->tunables.chosen |= 1U << which;
	bound_tunables(c);
	if (c->config.ledger) {
		for (enum tunable each = 0; each < TUNABLES; each++)
			c->config.ledger->head->tunables[each] = *tunable(&c->tunables, each);
		c->config.ledger->head->tuned = true;
	}
	note_progress(c);
	lock_drop(&c->lock);
}

void client_tuning(struct client *c, struct client_tuning *out)
{
	*out = (struct client_tuning){.resident = usage_resident()};
	lock_take(&c->lock);
	for (enum tunable which = 0; which < TUNABLES; which++)
		out->values[which] = *tunable(&c->tunables, which);
	out->target_count = c->target_count;
	lock_drop(&c->lock);
	if (c->diskcache)
		diskcache_status(c->diskcache, &out->disk);
}

int client_cache_trouble(struct client *c, struct fault *f)
{
	f->text[0] = '\0';
	return c->diskcache ? diskcache_trouble(c->diskcache, f) : 0;
}

#include "client/shards.h"

#include "base/crew.h"
#include "base/pool.h"
#include "client/slices.h"

#define CORES_PER_SHARD 4
#define FETCHERS_PER_CORE 6
#define FETCHERS_MAX 48U
#define FETCHERS_WIDEST 256U

void shards_init(struct shards *s, unsigned cores)
{
	for (s->mask = 1; s->mask + 1 < MIN(cores / CORES_PER_SHARD, SHARDS_MAX);)
		s->mask = 2 * s->mask + 1;
	s->fetchers_min = MIN(FETCHERS_PER_CORE * MAX(cores, 2U), FETCHERS_MAX);
	for (struct shard *shard = s->all; shard <= s->all + s->mask; shard++) {
		lock_init(&shard->lock);
		cond_init(&shard->fetched);
		for (int purpose = 0; purpose < SLICE_PURPOSES; purpose++)
			list_init(&shard->oldest[purpose]);
		shard->buffers = pool_new(SLICE_SIZE);
		shard->scratch = pool_new(SCRATCH_SIZE);
		shard->fetchers = crew_new("read-ahead", s->fetchers_min);
	}
}

void shards_widen(struct shards *s, uint64_t window)
{
	unsigned slices = (unsigned)MIN(2 * window / (SLICE_BLOCKS * FRAME_BLOCK), FETCHERS_WIDEST);

	for (unsigned i = 0; i <= s->mask; i++)
		crew_resize(s->all[i].fetchers, MAX(s->fetchers_min, slices));
}

void shards_stop(struct shards *s)
{
	for (unsigned i = 0; i <= s->mask; i++)
		crew_free(s->all[i].fetchers);
	for (int purpose = 0; purpose < SLICE_PURPOSES; purpose++)
		slices_expire(s, purpose, NEVER);
}

void shards_free(struct shards *s)
{
	for (struct shard *shard = s->all; shard <= s->all + s->mask; shard++) {
		table_free(&shard->slices);
		pool_free(shard->buffers);
		pool_free(shard->scratch);
		cond_destroy(&shard->fetched);
		lock_destroy(&shard->lock);
	}
}

void shards_trim(struct shards *s)
{
	for (unsigned i = 0; i <= s->mask; i++) {
		pool_trim(s->all[i].scratch);
		pool_trim(s->all[i].buffers);
	}
}

struct read_counts shards_counts(struct shards *s)
{
	struct read_counts sum = {0};

	for (struct shard *shard = s->all; shard <= s->all + s->mask; shard++) {
		lock_take(&shard->lock);
		sum.bytes += shard->counts.bytes;
		sum.bytes_ahead += shard->counts.bytes_ahead;
		sum.misses += shard->counts.misses;
		lock_drop(&shard->lock);
	}
	return sum;
}

/*
 * shards.h: what reading needs, split by file so that readers of different files share nothing.
 *
 * A shard's lock guards its slices and its files' streams. Changing a file's map takes both that and
 * the client's lock, so either is enough to look at the map. The client's lock is taken first.
 */
#pragma once

#include "base/list.h"
#include "base/sys.h"
#include "base/table.h"
#include "base/tree.h"

#define SHARDS_MAX 32

/* Slices are fetched for a file's reader, or for one who is going through a directory. */
enum slice_purpose { FOR_STREAM, FOR_SWEEP, SLICE_PURPOSES };

struct read_counts {
	uint64_t bytes, bytes_ahead;
	uint64_t misses; /* reads that had to ask for blocks themselves */
};

struct shard {
	struct lock lock;
	struct cond fetched;
	struct pool *buffers; /* of large slices */
	struct pool *scratch; /* for reads, which may touch only a page of one */
	struct crew *fetchers;
	struct table slices;
	struct list oldest[SLICE_PURPOSES];
	struct read_counts counts;
	char apart[64]; /* from the next one's cache line */
};

struct shards {
	struct shard all[SHARDS_MAX];
	unsigned mask, fetchers_min;
	_Atomic uint64_t held[SLICE_PURPOSES]; /* bytes of slices */
	_Atomic int64_t round_trip;	       /* of recent small reads */
};

static inline struct shard *shard_of(struct shards *s, const struct tree *map)
{
	return &s->all[((uintptr_t)map * UINT64_C(0x9e3779b97f4a7c15) >> 40) & s->mask];
}

void shards_init(struct shards *s, unsigned cores);
/* Lets two windows of read-ahead, of this many bytes each, be on their way at once. */
void shards_widen(struct shards *s, uint64_t window);
/* Waits for the fetches under way. */
void shards_stop(struct shards *s);
void shards_free(struct shards *s);
/* Gives idle memory back. */
void shards_trim(struct shards *s);
struct read_counts shards_counts(struct shards *s);

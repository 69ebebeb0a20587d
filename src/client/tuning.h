/* tuning.h: a running client's limits and caches, as its user sees and changes them. Thread-safe. */
#pragma once

#include "client/client.h"
#include "client/diskcache.h"

#define CLIENT_MEMORY_MIN (128ULL << 20)
#define CLIENT_MEMORY_MAX (1ULL << 50)

/* All in bytes, but for the last two. See struct tunables. */
enum tunable {
	TUNE_MEMORY,
	TUNE_READAHEAD_TOTAL,
	TUNE_READAHEAD_PER_FILE,
	TUNE_READAHEAD_WHOLE,
	TUNE_DIRTY,
	TUNE_WRITES,
	TUNE_SYNC_ON_CLOSE,
	TUNABLES
};

struct client_tuning {
	uint64_t values[TUNABLES];
	uint64_t resident; /* bytes */
	uint32_t target_count;
	struct diskcache_status disk;
};

/* These never wait for a server. A value is brought within its bounds, and may lower others. */
void client_tuning(struct client *c, struct client_tuning *out);
void client_tune(struct client *c, enum tunable which, uint64_t value);
/* How many bytes of reads and writes the front should have under way at once. Takes no lock. */
uint64_t client_request_budget(const struct client *c);
/* Near the limit, gives the system back all that is idle. One thread calls it, several times a second. */
void client_tidy(struct client *c);
/* As diskcache_trouble. */
int client_cache_trouble(struct client *c, struct fault *f);

/* Stores what is buffered, then forgets all in memory that no program is using, as does the front. */
int client_drop_caches(struct client *c);

enum advice { ADVICE_WILLREAD, ADVICE_DONTNEED, ADVICES };

struct advised_range {
	uint8_t advice;
	bool settle; /* at the end, wait for the cache's disk */
	uint64_t start, end;
};

/* Brings some of an open file's range into the disk cache, or takes it out, and moves start past that.
 * -ENODEV if there is no disk cache in use. */
int client_advise(struct client *c, uint64_t ino, struct advised_range *r);

/*
 * cache.h: rows of a shared engine, and which ranges of keys are known to hold no others. So a
 * missing row, and a seek, need no round trip either. The caller serialises all calls.
 */
#pragma once

#include "engine/engine.h"

struct cache;

/* As the engine's scan. */
typedef int cache_fetch(void *context, struct slice from, size_t limit, struct engine_page *out);

struct cache *cache_new(size_t bytes_max, cache_fetch *fetch, void *context);
/* NULL is allowed. */
void cache_free(struct cache *c);

/* As the engine's get and seek. Slices stay valid until cache_apply or cache_trim. */
int cache_get(struct cache *c, struct slice key, struct slice *value);
int cache_seek(struct cache *c, struct slice from, size_t prefix, struct slice *key, struct slice *value);
/* About so many rows from first to last will be read, in no order. Fetches at most once. */
int cache_expect(struct cache *c, struct slice first, struct slice last, size_t rows);
/* Tells of each write, in the order of their keys, whether its row is known not to exist. May fetch. */
void cache_find_absent(struct cache *c, const struct engine_write *writes, size_t count, bool *absent);
/* The engine has committed these. Until this call, what the cache says of their rows means nothing. */
void cache_apply(struct cache *c, const struct engine_write *writes, size_t count);
/* Forgets what was used longest ago, down to the limit. */
void cache_trim(struct cache *c);
size_t cache_bytes(const struct cache *c);

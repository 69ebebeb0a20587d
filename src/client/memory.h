/* memory.h: dividing the client's memory, and keeping within it. */
#pragma once

#include "client/state.h"

/* Sets the limit, lowers the tunables to fit it, and opens the disk cache if there is to be one. */
void memory_init(struct client *c, const struct client_config *config);
/* Raises the tunables that nobody has chosen to what the map's storage servers need. */
void memory_fit_cluster(struct client *c);
/* What cache_bytes should be brought down to. */
uint64_t memory_for_cache(const struct client *c);
/* Whether stubs take so much that the front should be asked to forget their inodes. */
bool memory_too_many_stubs(const struct client *c);
/* May wait, for a few seconds at most, while the cache is well over its limit. */
void memory_wait(struct client *c);

/* join.h: what a storage server's announcement does to the map. Pure functions. */
#pragma once

#include "rpc/mgs_messages.h"

/* Replaces an empty or wildcard host with the caller's numeric address, or with nothing if that is
 * loopback. */
void join_resolve_host(struct address *a, const char *caller);
/* Fills in join's indexes, and returns whether map changed. After an error map is half edited. */
int join_apply(struct cluster_map *map, struct mgs_join *join, struct fault *f);

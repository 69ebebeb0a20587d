/* join.h: what a storage server's announcement does to the map. Pure functions. */
#pragma once

#include "base/sys.h"
#include "rpc/mgs_messages.h"

#define TENURE_TIME (7 * SECOND) /* in which a storage server that lives joins again */

/* A target's hold on its address. Each time is 0 for never. */
struct tenure {
	int64_t joined_at;
	int64_t challenged_at; /* when it was last claimed from another address */
};

/* Replaces an empty or wildcard host with the caller's numeric address, or with nothing if that is
 * loopback. */
void join_resolve_host(struct address *a, const char *caller);
/* The index that map has for t's id, or map->count. */
uint32_t join_find(const struct cluster_map *map, const struct joining_target *t);
/* Fills in join's indexes, and returns whether map changed. After an error map is half edited. */
int join_apply(struct cluster_map *map, struct mgs_join *join, struct fault *f);
/* Whether a join whose indexes are filled in may move its targets from where map has them. -EAGAIN while the
 * server there may be alive, and -EINVAL once it has proved to be. tenures is by index. */
int join_check_tenure(const struct cluster_map *map, struct tenure *tenures, const struct mgs_join *join,
		      int64_t now, struct fault *f);

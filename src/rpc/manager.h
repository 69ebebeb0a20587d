/* manager.h: calls to the manager. */
#pragma once

#include "rpc/conn.h"

/* Fetches the map over a connection of its own. On 0 the caller frees *out. */
int manager_fetch_map(const struct address *manager, const struct key *key, int64_t timeout,
		      struct cluster_map *out, struct fault *f);

/* edits.h: what an administrator's edit does to the map. A pure function. */
#pragma once

#include "rpc/mgs_messages.h"

/* Returns whether map changed. After an error it may be half edited. */
int edit_apply(struct cluster_map *map, const struct map_edit *e, struct fault *f);

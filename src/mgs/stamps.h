/* stamps.h: the latest stamp of each target, by which the manager knows an old copy. See oss/stamp.h. */
#pragma once

#include "engine/engine.h"
#include "rpc/mgs_messages.h"

/* Fills in latest, by index, for that many targets. */
int stamps_load(struct engine *e, uint32_t count, uint64_t *latest);
/* Stores those of these targets, whose indexes are filled in. */
int stamps_store(struct engine *e, const struct joining_target *targets, uint32_t count);
/* Whether t is a target of map, and behind. If so, gives it its index and the latest stamp. */
bool stamps_refuse(const struct cluster_map *map, const uint64_t *latest, struct joining_target *t);

/* fetch.h: the one way by which the client gets blocks of segments. */
#pragma once

#include "client/state.h"
#include "rpc/targets.h"

/* As targets_read. Called without the lock. */
void fetch_blocks(struct client *c, struct target_read *reads, size_t count);

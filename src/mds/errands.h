/* errands.h: answering the mover. */
#pragma once

#include "mds/channel.h"

/* Runs one MDS_ERRAND on the connection's own thread. Drops the lock while it waits for clients. */
int errand_request(struct mdt *m, struct channel *ch, const struct rpc_header *h, struct slice body);

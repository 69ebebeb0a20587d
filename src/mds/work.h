/* work.h: answering a runner of jobs. */
#pragma once

#include "mds/channel.h"

/* Answers one MDS_WORK. Drops the lock to read. An error ends the connection. */
int work_request(struct mdt *m, struct channel *ch, const struct rpc_header *h, struct slice body);

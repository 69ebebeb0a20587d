/* requests.h: the life of a request: received, run, perhaps parked and run again, answered. */
#pragma once

#include "mds/channel.h"

/* Acts on one message, and may take over body. An error ends the connection. */
int requests_receive(struct mdt *m, struct channel *ch, const struct rpc_header *h, struct buf *body);
/* Runs every request that has stopped waiting. Call it before dropping the lock. */
void requests_run(struct mdt *m);
/* A request of the server's own, which only sends recalls, and is freed once they are answered.
 * The caller must send at least one. */
struct request *request_of_our_own(void);
/* It will get no reply. */
void request_abandon(struct mdt *m, struct request *r);

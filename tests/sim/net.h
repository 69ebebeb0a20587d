/* net.h: rpc/conn.h and rpc/server.h in memory. A host is a node's name, and ports mean nothing. */
#pragma once

#include "rpc/server.h"
#include "sim/fibers.h"

/* Kills n. Its peers are told, unless its whole machine has gone. */
void net_kill(struct node *n, bool silently);
/* From now on n's established connections lose all that is sent, and tell neither end. */
void net_swallow(struct node *n);
/* Traces a message to or from a metadata server. asked is the op of the request that it may answer. */
void trace_message(const char *to, const struct rpc_header *h, struct slice body, uint16_t asked);

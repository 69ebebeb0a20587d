/* targets_internal.h: what the files that implement targets.h share. */
#pragma once

#include "base/sys.h"
#include "rpc/links.h"
#include "rpc/oss_messages.h"

struct targets {
	struct links *links;
	struct lock lock; /* guards the map */
	uint32_t count;
	struct peer **peers; /* by target */
};

/* NULL if the map has no such target. */
struct peer *targets_peer(struct targets *t, uint32_t target);
/* Receives into link->body. -EPROTO unless it is a well-formed reply to this op and id. */
int targets_receive(struct link *link, enum oss_op op, uint64_t id, int64_t wait, struct rpc_header *h);

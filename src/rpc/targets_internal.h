/* targets_internal.h: what the files that implement targets.h share. */
#pragma once

#include "base/sys.h"
#include "rpc/oss_messages.h"
#include "rpc/rails.h"

/* It never changes, and is kept to the end, so that it can be read without a lock. */
struct target_table {
	struct target_table *older;
	uint32_t count;
	struct rails *servers[]; /* by target */
};

struct targets {
	struct links *links;
	struct crew *surveyors;
	struct target_table *_Atomic table;
	struct lock lock; /* guards what follows, and replacing the table */
	struct list servers;
};

/* Its address in the map, or the best one for moving this much. NULL if the map has no such target. */
struct peer *targets_peer(struct targets *t, uint32_t target);
struct peer *targets_route(struct targets *t, uint32_t target, size_t bytes);
/* Sends the request that w has encoded, frees it, and returns the reply's status. Appends the reply's
 * body to reply, unless that is NULL. */
int targets_call(struct targets *t, struct peer *p, enum oss_op op, struct wire *w, const struct iovec *bulk,
		 int bulk_count, struct buf *reply);
/* Receives into link->body. -EPROTO unless it is a well-formed reply to this op and id. */
int targets_receive(struct link *link, enum oss_op op, uint64_t id, int64_t wait, struct rpc_header *h);

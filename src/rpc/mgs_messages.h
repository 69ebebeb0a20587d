/*
 * mgs_messages.h: what is said to the manager.
 *
 * Requests are answered in order, under their own op and id. A reply whose status is not 0 carries
 * the reason, in words.
 */
#pragma once

#include "base/log.h"
#include "format/cluster.h"

enum mgs_op {
	MGS_MAP = 1, /* empty. The reply is a cluster_map. */
	MGS_JOIN = 2 /* mgs_join, with the admin key. The reply is the same, filled in. */
};

#define TARGET_INDEX_NONE UINT32_MAX

struct joining_target {
	uint8_t id[FS_ID_SIZE];
	uint32_t index; /* in a request, TARGET_INDEX_NONE if it has never learnt one */
};

struct mgs_join {
	struct address address; /* where the targets are served */
	int64_t clock;		/* in a reply: the manager's clock_wall() */
	uint32_t count;
	struct joining_target *targets;
};

/* Decoded targets must be freed, even if the reader went bad. */
void wire_mgs_join(struct wire *w, struct mgs_join *m);
void wire_mgs_refusal(struct wire *w, struct fault *reason);

/*
 * sweep.h: freeing the parts of segments that no map uses.
 *
 * What is live is read from one committed view of the engine, so a piece whose removal could still
 * be lost counts as live. Only a sealed segment is taken, and no piece can be added to one.
 */
#pragma once

#include "mds/state.h"

struct sweep {
	/* In: the last poll. Targets that it did not reach are left for later. */
	struct target_usage *usage;
	uint32_t target_count;
	/* Out: some garbage is in a segment that is still being written. */
	bool unsealed;
};

/* Goes once through the queue. Drops the lock for all its reading and freeing. */
void sweep_garbage(struct mdt *m, struct sweep *s);

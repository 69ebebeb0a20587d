/*
 * sweep.h: freeing the parts of segments that no map uses.
 *
 * What is live is read from one committed view of the engine, so a piece whose removal could still
 * be lost counts as live. Only a sealed segment is taken. A new piece can name one only as a clone
 * of a live piece, so what was dead in the view stays dead. But an inode that had no use for the segment
 * may have gained one, so references are dropped only if the segment has not been queued again since.
 */
#pragma once

#include "mds/state.h"

struct sweep {
	/* In: the last poll. Targets that it did not reach are left for later. */
	struct target_usage *usage;
	uint32_t target_count;
	bool pressed; /* In: a writer is waiting for space. */
	/* Out: some garbage is in a segment that is still being written, or has been put off. */
	uint64_t unpinned; /* pins_limit, when last read */
	bool unsealed;
	bool strays_deleted; /* strays_sweep's own */
};

static inline bool sweep_reaches(const struct sweep *s, uint64_t target)
{
	return target < s->target_count && s->usage[target].reachable;
}

/* Goes once through the queue. Drops the lock for all its reading and freeing. */
void sweep_garbage(struct mdt *m, struct sweep *s);

/*
 * strays.h: changing where a segment lives, without leaving a file that nobody knows of.
 *
 * A job claims a target before it writes there, and settles once the bytes are durable. Settling is the one
 * commit that swaps the segment's copies. A copy that is dropped, and a claim that is never settled, remain
 * as strays, which the collector deletes. Only one claim stands at a time, and none outlives its epoch.
 */
#pragma once

#include "mds/sweep.h"

/* Gives a ticket. -ENOENT if the segment has gone, -EBUSY if it is not sealed. */
int strays_claim(struct mdt *m, uint64_t segment, const struct copies *on, uint64_t *ticket);
/* Each of after is one of before, or claimed under the ticket. -ESTALE if anything has changed. */
int strays_settle(struct mdt *m, uint64_t segment, uint64_t ticket, const struct copies *before,
		  const struct copies *after);
/* The target's file of that segment is unwanted, and no write can bring it back after quiet_from. */
void stray_note(struct mdt *m, uint32_t target, uint64_t segment, int64_t quiet_from);
/* Deletes what it can. Drops the lock for that. */
void strays_sweep(struct mdt *m, struct sweep *s);

/*
 * heat.h: which parts of a target's large pieces are often read in small bits. Thread-safe.
 *
 * Caching a block costs more than reading it, and most of a large data set's are not asked for twice. But
 * once small reads keep coming to one region, one read of all of it is cheaper than theirs, and its
 * neighbours follow at their first read. Only a few regions are remembered, so reads scattered over much more
 * than that cache next to nothing.
 */
#pragma once

#include "format/frame.h"

#define HEAT_REGION_BLOCKS 32
#define HEAT_SLOTS 4096

/* Zeroed, it has seen nothing. */
struct heat {
	_Atomic uint32_t slots[HEAT_SLOTS];
};

enum warmth { REGION_COLD, REGION_TURNED_HOT, REGION_HOT };

/* Notes a read that begins at this block of the frame. */
enum warmth heat_note(struct heat *h, const struct frame_ref *frame, uint32_t block);

/* probe.h: reading a target's disk for the sake of timing it. */
#pragma once

#include "oss/buffers.h"
#include "oss/target.h"

/* Reads segments into b, past the page cache, until the deadline. Returns how many bytes, which is
 * above 0 if the target has data, or -EIO. */
int64_t probe_disk(struct target *t, struct buffer b, int64_t deadline);

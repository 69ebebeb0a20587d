/* rehouse.h: choosing where a segment's copies should be, and putting them there. */
#pragma once

#include "jobs/copying.h"

#define NO_TARGET UINT32_MAX

struct wishes {
	uint32_t leaving;      /* a target to get off, or NO_TARGET */
	uint64_t bytes;	       /* that a new copy needs */
	struct copies refused; /* targets that have just failed to take one */
};

/* The copies that it has, but for those on removed targets. */
struct copies copies_left(const struct runner *r, const struct segment_record *s);
/* What they should become: the same, unless the targets that answer allow more of them, or better ones. A
 * copy that is away, or leaving, stays unless it can be replaced. */
struct copies copies_plan(const struct runner *r, const struct segment_record *s, const struct wishes *w);
/* Carries that out, trying other targets if one fails, and counts the outcome in the job. Returns as a
 * segment_visitor does. */
int rehouse(struct runner *r, struct job *j, uint64_t segment, uint32_t leaving);

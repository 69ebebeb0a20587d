/*
 * copying.h: checking a segment's copies, and giving it others.
 *
 * Only the blocks that files use are read or written. Each is taken from whichever copy has it sound, so
 * copies that are damaged in different places still make a whole one. A copy is dropped only once another
 * has just been written or checked in full, and never while some block could be read from none.
 */
#pragma once

#include "jobs/runner.h"

struct live_segment {
	uint64_t id;
	struct segment_record record;
	struct buf spans;
	uint64_t below; /* only files below this directory are listed as casualties */
	/* Why the last call failed. */
	uint32_t culprit;
	bool lossy; /* a file uses blocks that no copy gave */
};

/* Has no spans if it has gone, or no file below that inode uses it. The caller frees them in any case. */
int segment_load(struct runner *r, uint64_t id, uint64_t below, struct live_segment *out);
uint64_t segment_bytes(const struct live_segment *s);

/* Beside job_interrupted errors, these give -EBUSY if the job should wait and load the segment again. */

/* Checks those of its copies, and mends them from all. 0 if they are now sound, or s->lossy is set; or else
 * the culprit's error. */
int segment_scrub(struct runner *r, struct job *j, struct live_segment *s, const struct copies *which);
/* Makes wanted its copies. 0 if they are, or s->lossy is set; or else the culprit's error. With loss, the new
 * copies are added to the old if keep_partial, and otherwise nothing changes. */
int segment_move(struct runner *r, struct job *j, struct live_segment *s, const struct copies *wanted,
		 bool keep_partial);
/* Lists under the job every file that uses it. */
int segment_blame_all(struct runner *r, struct job *j, struct live_segment *s);
/* Counts a lossy segment as missed, and says whether its data is lost or only away. Returns 0. */
int segment_miss_loss(const struct runner *r, struct job *j, const struct live_segment *s);

/*
 * segment.h: the files in which a target keeps frames. Thread-safe.
 *
 * Buffers are page-aligned, and offsets and lengths are whole blocks, except in READ_CACHED.
 * A failing disk is logged here and reported as -EIO; a lack of descriptors is -EHOSTUNREACH.
 */
#pragma once

#include "base/pipes.h"
#include "oss/target.h"
#include "rpc/oss_messages.h"

enum read_path {
	READ_CACHED, /* through the page cache */
	READ_BULK,   /* past it, unless the segment was written through it */
	READ_FRESH   /* from the disk, dropping what was cached */
};

/* Stores the checked frame at bytes, durably. -ENOSPC, or -EKEYEXPIRED if the segment was trimmed
 * after the grant was made. Once a sync has failed, the segment takes no more writes. */
int segment_write(struct target *t, const struct oss_write *m, const uint8_t *bytes);
/* Fills all of into. -ENOENT if there is no such segment, -EBADMSG if it is too short. */
int segment_read(struct target *t, uint64_t segment, enum read_path path, uint8_t *into, size_t len,
		 uint64_t offset);
/* In place of a READ_BULK that would go through the page cache: borrows a pipe, and puts the range's pages
 * in it. If it cannot, for whatever reason, there is no pipe, and segment_read has the answer. */
bool segment_pipe(struct target *t, uint64_t segment, size_t len, uint64_t offset, struct pipe *out);
/* Starts to bring a range that has been written into the page cache. */
void segment_warm(struct target *t, uint64_t segment, uint64_t offset, size_t len);
/* Durable on 0. now is the manager's clock, in seconds. */
int segment_trim(struct target *t, const struct oss_trim *m, int64_t now);
/* Stores a frame's head and some of its blocks, all checked, over whatever is there. Durable on 0. */
int segment_mend(struct target *t, const struct span *spans, size_t count, const uint8_t *bytes);
/* Changes with each mend of that segment, and with those of a few others. */
uint32_t segment_mends(struct target *t, uint64_t segment);
/* Deletes it, durably; or gives -ESTALE if segment_mends is no longer as given. */
int segment_discard(struct target *t, uint64_t segment, uint64_t mends, int64_t now);

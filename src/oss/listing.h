/* listing.h: which segments a target's disk holds, for a check of the file system. Thread-safe. */
#pragma once

#include "oss/target.h"

/* 0, -ENOENT or -EIO. */
int listing_size(struct target *t, uint64_t segment, uint64_t *size);
/* Writes the folder's first SEGMENT_LIST_MAX segments from `from` on, in order. 0 or -EIO. */
int listing_page(struct target *t, uint8_t folder, uint64_t from, struct wire *out);

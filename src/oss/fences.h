/*
 * fences.h: the segments trimmed lately. Only a sealed segment is trimmed, so a write to one under
 * an earlier grant is a straggler, and would leave space that nobody knows to free. Thread-safe.
 */
#pragma once

#include "base/list.h"
#include "base/sys.h"
#include "base/table.h"

struct fences {
	struct lock lock;
	struct table by_segment;
	struct list by_age;
};

void fences_init(struct fences *f);
void fences_destroy(struct fences *f);
/* Bars the grants for segment that were made by now. Times are the manager's, in seconds. */
void fences_raise(struct fences *f, uint64_t segment, int64_t now);
bool fences_bar(struct fences *f, uint64_t segment, int64_t grant_expires);
/* Forgets those whose grants have all expired. */
void fences_expire(struct fences *f, int64_t now);

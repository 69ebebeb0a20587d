/*
 * vitals.h: noticing that a target's disk has failed, hangs or has been emptied while it is served.
 *
 * Asking for free space shows none of these: the kernel answers that from memory.
 */
#pragma once

#include "base/sys.h"

#include <stdatomic.h>

struct target;

struct vitals {
	atomic_bool suspect; /* the disk has given an error since the last check */
	atomic_bool failing; /* it cannot keep a few bytes. What it still gives is served */
	atomic_bool gone;    /* the directory is no longer the target, and is not served */
	struct lock lock;    /* guards what follows */
	unsigned writing;
	int64_t moved_at; /* when a write last ended, or began alone */
	bool hung;
};

void vitals_init(struct vitals *v);
void vitals_destroy(struct vitals *v);
void vitals_write_begins(struct target *t);
void vitals_write_ends(struct target *t);
/* Whether writes are under way, and none has ended for a long time. */
bool vitals_hung(struct target *t);
/* Sets failing and gone. It may write the stamp, and so counts as one of stamp.h's callers. */
void vitals_check(struct target *t);

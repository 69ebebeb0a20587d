/* internal.h: what the files that implement oss.h share. */
#pragma once

#include "oss/buffers.h"
#include "oss/oss.h"
#include "oss/target.h"

#include <stdatomic.h>

struct oss {
	struct key admin;
	uint64_t process; /* see oss_addresses */
	struct target *targets;
	size_t count;
	struct buffers buffers;
	/* Set by the first join, after which the targets' indexes stay as they are. */
	atomic_bool joined;
	_Atomic int64_t clock_offset; /* from clock_now() to the manager's clock_wall() */

	struct thread *keeper;
	struct lock lock; /* guards what follows */
	struct cond closed;
	bool closing;
	struct managers managers;
	struct address self;
};

/* The manager's wall clock, in seconds. Only once joined. */
int64_t oss_clock(struct oss *o);

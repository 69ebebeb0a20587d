/*
 * throttle.h: bounds the memory of the reads and writes that are being served. Thread-safe.
 *
 * A write's bytes are ours as soon as its request is, so the only way is to take no request for a while.
 * That must not last if those under way are stuck, as they may be waiting for one that is queued.
 */
#pragma once

#include "base/sys.h"

#include <stdatomic.h>

struct throttle {
	_Atomic uint64_t held;
	atomic_uint waiting;
	struct lock lock;
	struct cond eased;
	int64_t moved_at; /* when a waiter was last let through, or bytes were given back */
};

void throttle_init(struct throttle *t);
void throttle_destroy(struct throttle *t);
/* Waits until less than budget is held, or nothing has been given back for a moment. */
void throttle_wait(struct throttle *t, uint64_t budget);
void throttle_hold(struct throttle *t, uint64_t bytes);
void throttle_give_back(struct throttle *t, uint64_t bytes);

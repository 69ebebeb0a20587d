/*
 * stamp.h: telling a target's directory from an old copy of it.
 *
 * A stamp is a time in seconds, and only rises. It is durable in the directory before the manager hears of
 * it, so the true directory is never behind the manager. One caller at a time, but for stale.
 */
#pragma once

#include "base/log.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#define STAMP_FILE "stamp"
#define STAMP_ACCEPT_FILE "accept-old"

struct target;

struct stamp {
	uint64_t value;	   /* 0 for none */
	atomic_bool stale; /* the directory is an old copy, and is not served */
	int64_t looked_at;
	uint64_t used, segments; /* when it was set */
};

/* A file that is missing or damaged counts as none. */
void stamp_load(struct target *t);
/* Stores it again as it is, durably, which tries the disk. */
int stamp_rewrite(const struct target *t);
/* Compares it with the latest that the manager knows. Returns true, and fills why, if that has just made the
 * target stale. */
bool stamp_judge(struct target *t, uint64_t latest, struct fault *why);
/* Raises it to now, if forced or if the target has changed and it has stood for a while. Returns whether it
 * did. A disk that takes no writes can still be read, so a failure is only logged. */
bool stamp_renew(struct target *t, uint64_t now, bool force);

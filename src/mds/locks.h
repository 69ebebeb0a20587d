/* locks.h: advisory locks across the cluster. They live in memory, and end with their session. */
#pragma once

#include "mds/state.h"

/* Handles MDS_LOCK. Waiters are served in the order in which they came. */
int locks_request(struct mdt *m, struct request *r);
/* Runs the requests of s that have given way for long enough. */
void locks_end_yielding(struct mdt *m, struct session *s, int64_t now);
/* With no check for conflicts. */
void locks_apply(struct mdt *m, struct session *s, uint64_t ino, struct file_lock lock);
void locks_drop(struct mdt *m, struct session *s, uint64_t ino);

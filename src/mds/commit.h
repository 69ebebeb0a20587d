/* commit.h: steps, and the thread that commits them in groups. */
#pragma once

#include "mds/state.h"

/* Ends a step: keeps its changes if rc is 0, else takes them back. Returns the group that must
 * commit before anyone hears the outcome, or 0. Every step ends before the lock is dropped. */
uint64_t commit_step(struct mdt *m, int rc);
/* Has the group committed soon, even if it is empty. */
void commit_want(struct mdt *m, uint64_t group);
/* Waits, without the lock, for every step so far to commit. False if the MDT is stopping. */
bool commit_wait(struct mdt *m);
/*
 * Claims the next commit for the calling thread, which saves two switches of threads, if it is likely to be
 * quick. If so, commit_claimed must follow before the lock is dropped, and may drop it.
 */
bool commit_claim(struct mdt *m);
void commit_claimed(struct mdt *m);
/* The thread's body; arg is the mdt. Ends when the MDT stops, and stops it if a commit fails. */
void commit_run(void *arg);
/* Wakes every thread that waits on m, to find it stopping. */
void commit_stop(struct mdt *m);

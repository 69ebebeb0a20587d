/* collector.h: the thread that gives space back, and polls the targets for what is left. */
#pragma once

#include "mds/state.h"

/* The thread's body; arg is the mdt. */
void collector_run(void *arg);
/* There may be something new to free. */
void collector_note(struct mdt *m);
/* In a step of its own: erases those of the orphans that nobody holds. The thread finishes long maps. */
void collector_reap(struct mdt *m, const uint64_t *orphans, size_t count);
/* A writer is waiting for room. */
void collector_hurry(struct mdt *m);
/* Whether everything noted has been freed, and the targets of the present map polled since. */
bool collector_current(struct mdt *m);
/* Brings m->targets and m->map up to date, and returns how many targets there are. */
uint32_t collector_count_targets(struct mdt *m);
/* Whether the map has removed it. */
bool collector_target_removed(const struct mdt *m, uint32_t target);
struct target_watch collector_watch(const struct mdt *m, uint32_t target);
/* Once every thread has ended. */
void collector_free(struct mdt *m);

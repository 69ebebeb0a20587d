/* crew.h: threads that start when work waits and end when idle. Thread-safe. */
#pragma once

#include <stdbool.h>

struct crew;

struct crew *crew_new(const char *name, unsigned max_threads);
/* Threads beyond a lower limit end after the job that they have. */
void crew_resize(struct crew *c, unsigned max_threads);
/* Jobs start in order. Never waits for one: beyond max_threads they queue. It does wait while the crew has
 * no thread and none can start. */
void crew_run(struct crew *c, void (*job)(void *), void *arg);
/* For work that can be done without: returns false instead of waiting, and the job will not run. */
bool crew_try_run(struct crew *c, void (*job)(void *), void *arg);
/* Waits for every job, those that jobs add included, then frees c. NULL is allowed. */
void crew_free(struct crew *c);

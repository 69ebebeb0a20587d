/* job.h: what the stages of a run share: its directory, its threads, and its first failure. */
#pragma once

#include "base/log.h"
#include "base/sys.h"

#include <limits.h>
#include <stdatomic.h>

struct job {
	char dir[PATH_MAX - 64];       /* this node's own; the rest is room for the names in it */
	bool direct;		       /* reads use O_DIRECT */
	const atomic_int *interrupted; /* borrowed; may be NULL */
	/* Called now and then, on the thread that waits. May be NULL. */
	void (*tick)(struct job *j);
	int64_t began; /* when the threads of the latest job_parallel were let go */

	atomic_int status; /* of the first failure */
	struct fault why;  /* to be read when no threads run */
};

/* Records a failure, unless there has been one. Thread-safe. Returns false. */
__attribute__((format(printf, 3, 4))) bool job_fail(struct job *j, int rc, const char *format, ...);
/* Whether to go on: nothing has failed, and nobody has interrupted. Thread-safe. */
bool job_ok(struct job *j);
/* Calls run(arg, 0) to run(arg, count - 1) at one moment, each on a thread. Returns the seconds that
 * they took. If a thread cannot be had, the job fails and the others still run. */
double job_parallel(struct job *j, unsigned count, void (*run)(void *arg, unsigned id), void *arg);

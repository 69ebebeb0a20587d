/* unlinking.h: removing a link. Names that only its bucket has data for go, and the rest become ordinary. */
#pragma once

#include "mover/task.h"

/* The work of a JOB_UNLINK. After a failure the link stays, and works. */
void unlinking_run(struct task *t, uint64_t root);

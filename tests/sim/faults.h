/* faults.h: what befalls whole machines. Single messages and commits fail in net.c and engine.c. */
#pragma once

/* Causes world.faults of them while the workload runs, and returns once the last is over. */
void faults_run(void);

struct mount;

/* As if other files had filled it for a few seconds, so that the client lets go of all that it can. */
void crowd_cache(struct mount *m);

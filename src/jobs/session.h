/* session.h: a client of the runner's own, for the jobs that work on files and not on segments. */
#pragma once

#include "client/files.h"
#include "jobs/runner.h"

/* Opens r->client, unless it is open. For the rest of this step, a call that waits for long, or while the
 * runner is stopping, fails with -EINTR. */
int runner_open_client(struct runner *r, struct fault *f);
/* If it is open. A session whose machine dies holds up a failover, so none is kept idle. */
void runner_close_client(struct runner *r);

/* teardown.h: ending the mounts that up made for a directory. The caller has its turn. */
#pragma once

#include "cli/statedir.h"

/* Zeroed at first, but for dir. */
struct teardown {
	struct statedir dir;
	struct buf remembered, live, dead; /* mount points */
	struct fault lost;		   /* empty unless a flush failed */
};

/* Changes nothing. -EBUSY if one is in use. */
int teardown_find_mounts(struct teardown *d, struct fault *f);
/* Says which it has unmounted, and returns once their processes have stored everything and ended. */
int teardown_unmount(struct teardown *d, struct fault *f);
void teardown_free(struct teardown *d);

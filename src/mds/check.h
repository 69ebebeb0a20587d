/* check.h: running a consistency check in the background, one at a time, on the first MDT. checker.h has its
 * insides. */
#pragma once

#include "mds/state.h"

/* Handles ADMIN_CHECK: starts the check with that id, or reports on it. */
int check_request(struct mdt *m, struct request *r);
/* Without the lock, once the MDT is stopping. Leaves abandoned requests to be freed. NULL is allowed. */
void check_free(struct check *k);

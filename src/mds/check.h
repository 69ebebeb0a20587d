/* check.h: running a consistency check in the background, one at a time. checker.h has its insides. */
#pragma once

#include "mds/state.h"

/* Handles ADMIN_CHECK: starts the check with that id, or reports on it. */
int check_request(struct mdt *m, struct request *r);
/* Handles a request of MENDER_SESSION. */
int check_mend(struct mdt *m, struct request *r);
/* Without the lock, once the MDT is stopping. Leaves abandoned requests to be freed. NULL is allowed. */
void check_free(struct check *k);

/* The check makes its repairs as requests of a session that no client has, so every client is recalled. */
#define MENDER_SESSION 0

/* replay.h: applying a client's log, and its account of its leases after a new epoch. */
#pragma once

#include "mds/state.h"

/* Handles MDS_LOG: the position of the first change, then changes. Those already applied are skipped.
 * An error means that the client's view and ours have parted, and the session must end. */
int replay_log(struct mdt *m, struct session *s, struct slice body);
/* Handles MDS_RECLAIM. Errors likewise. */
int replay_reclaim(struct mdt *m, struct session *s, struct slice body);

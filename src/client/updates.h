/* updates.h: taking what a reply says into the cache. */
#pragma once

#include "client/state.h"

/* Sets *outdated if it passed over names that the log has changed since. 0 or -EBADMSG. */
int updates_apply(struct session *s, const struct mds_reply *reply, bool *outdated);

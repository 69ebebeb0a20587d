/* envoys.h: asking other MDTs. The calls drop the lock. Each failure hangs up, and gives -ENOTCONN. */
#pragma once

#include "mds/state.h"

/* Connects if need be, for a step that can begin a conversation. */
int envoy_send(struct mdt *m, struct envoys *e, unsigned to, const struct loan_request *request);
/* Returns the answer's status. Appends its pages to parcel, which may be NULL if none are due. */
int envoy_receive(struct mdt *m, struct envoys *e, unsigned from, int64_t patience, struct buf *parcel);
/* For another thread, once the MDT is stopping: makes waiting calls fail. */
void envoys_shutdown(struct envoys *e);
void envoys_close(struct envoys *e);

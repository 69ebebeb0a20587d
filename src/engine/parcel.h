/* parcel.h: a guarded batch as bytes, so that one server can commit several servers' batches as one. */
#pragma once

#include "engine/engine.h"

/* Appends it. It must have a guard with a value, and no other. */
void parcel_pack(const struct engine_batch *batch, struct buf *out);
/* Commits all of them or none. Empty ones are left out. -EBADMSG if one is malformed or all are empty. */
int parcels_commit(struct engine *e, const struct buf *parcels, size_t count);

/* outbox.h: the messages that wait to go to one MDT. */
#pragma once

#include "client/state.h"

/* Takes over body, and sends nothing. Dropped if there is no connection. */
void outbox_post(struct session *s, enum mds_op op, uint64_t id, struct buf *body);
/* Sends all that is posted, unless another thread is doing so. Drops the lock meanwhile. */
void outbox_flush(struct session *s);
/* Has another thread do that. */
void outbox_flush_soon(struct session *s);
/* Whichever of the two cannot hold up the caller's work for another MDT. May drop the lock. */
void outbox_send(struct session *s);
void outbox_clear(struct session *s);

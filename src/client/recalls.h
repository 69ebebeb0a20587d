/* recalls.h: giving leases back when the server asks. Each recall is handled on a thread of its own. */
#pragma once

#include "client/state.h"

/* For the receiving thread. */
int recall_receive(struct session *s, struct slice body);
/* Stops caching the inode now, and has the front do so soon. Never drops the lock. */
void recall_self(struct client *c, struct inode *inode);

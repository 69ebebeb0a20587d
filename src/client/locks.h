/* locks.h: advisory locks. The server decides; the inode keeps a copy of ours, to reclaim them. */
#pragma once

#include "client/state.h"

/* Each may wait. Drop an owner's range locks on f's file, or all the locks taken through f. */
int locks_drop_owner(struct client *c, struct client_file *f, uint64_t owner);
void locks_drop_handle(struct client *c, struct client_file *f);
/* Drop the locks that belong to no handle: a predecessor ended before their release was sent. */
void locks_drop_orphans(struct client *c, struct inode *inode);

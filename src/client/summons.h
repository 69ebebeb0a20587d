/* summons.h: calls to the mover, which is beside the first MDT. Each may wait, for as long as that is away.
 */
#pragma once

#include "client/state.h"

/* Without the lock. Fills into with bytes of a cold piece. -EREMCHG if the map is out of date. */
int summon_bytes(struct client *c, uint64_t ino, uint64_t edition, uint64_t offset, uint8_t *into,
		 uint32_t length);
/* Has a cold file loaded whole, and learns its attributes again. */
int summon_file(struct client *c, struct inode *inode);
/* For a directory of which the MDT has said -EINPROGRESS. Has it imported, or only name if that is not empty.
 * -ENOENT if the bucket has no such name. */
int summon_names(struct client *c, uint64_t dir, struct slice name);
/* For the receiving thread: takes an MDS_LOADED. */
int summons_receive_loaded(struct session *s, struct slice body);
void summons_free(struct client *c);

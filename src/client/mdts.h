/* mdts.h: which MDT gets a new inode, and changes that concern several. */
#pragma once

#include "client/state.h"

/* May wait: numbers an inode of that mode, which is about to be made in dir. */
int mdts_number(struct client *c, const struct inode *dir, uint32_t mode, uint64_t *out);
/* May wait: has the first MDT make the change. We are recalled as others are, and learn nothing else. */
int mdts_change(struct client *c, const struct change *change);
/* Whether the front asked for the change with that token, and so will see to its names by itself. */
bool mdts_front_is_changing(struct client *c, uint64_t token);

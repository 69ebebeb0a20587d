/* news.h: which names in linked directories have changed since the mover last asked. Kept only in memory. */
#pragma once

#include "mds/state.h"

/* Each does nothing unless the inode has ATTR_LINKED, and the mover has asked in this epoch. */
void news_of_name(struct mdt *m, const struct attr *dir, struct slice name);
void news_of_inode(struct mdt *m, const struct attr *a);
/* Writes some as sightings, and forgets them. Returns whether any were missed. */
bool news_take(struct mdt *m, struct wire *out);
void news_free(struct mdt *m);

/* edits.h: changing an inode's attributes. */
#pragma once

#include "client/state.h"

/* May wait. The inode is pinned. */
int edit_inode(struct client *c, struct inode *inode, const struct attr_edit *edit);

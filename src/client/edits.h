/* edits.h: changing an inode's attributes. */
#pragma once

#include "client/state.h"

/* Those that an unprivileged write takes away. */
static inline uint32_t setid_bits(const struct inode *inode)
{
	return inode->attr.mode & (S_ISUID | (inode->attr.mode & S_IXGRP ? S_ISGID : 0));
}

/* May wait. The inode is pinned. */
int edit_drop_setid(struct client *c, struct inode *inode);

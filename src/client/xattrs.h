/* xattrs.h: the cache of an inode's extended attributes, which lasts as long as the inode is valid. */
#pragma once

#include "client/state.h"

/* Whether inode->xattrs is its whole set. Meaningful while it is valid. */
static inline bool xattrs_known(const struct inode *inode)
{
	return inode->xattrs.len || !(inode->attr.flags & ATTR_XATTRS);
}

/* May wait: asks for the set, which is cached if the inode is valid when it comes. */
int xattrs_fetch(struct client *c, struct inode *inode);
/* Takes over *set. */
void xattrs_keep(struct client *c, struct inode *inode, struct buf *set);
void xattrs_forget(struct client *c, struct inode *inode);

/*
 * shed.h: letting go of inodes that the front still refers to.
 *
 * One that is idle shrinks to a stub, and comes back when it is next named. When stubs are too many,
 * a front that can is asked to forget them.
 */
#pragma once

#include "client/state.h"

/* Leaves a stub for an inode that is about to be freed. Its leases must have lapsed. */
void shed_leave_stub(struct client *c, struct inode *inode);
/* Fills a new inode from its stub, if it has one. */
void shed_restore(struct client *c, struct inode *inode);
/* As inode_find, but brings it back from a stub. */
struct inode *shed_find(struct client *c, uint64_t ino);
/* May wait: fetches the attributes of a pinned inode that came from a stub. */
int shed_refresh(struct client *c, struct inode *inode);
/* For client_forget, of an inode that is not in the cache. */
void shed_forget(struct client *c, uint64_t ino, uint64_t references);
/* Starts asking the front, if that is due. */
void shed_prune_soon(struct client *c);

/* listing.h: pages of a directory, with the attributes and maps of its entries. */
#pragma once

#include "client/state.h"

/* Asks for the page after those that are cached, and does not wait for it. Drops the lock meanwhile. */
void listing_start(struct client *c, struct inode *dir);

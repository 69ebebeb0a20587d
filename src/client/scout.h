/*
 * scout.h: going through directories ahead of the programs that trails.h has noticed.
 *
 * One thread at a time works down a queue of trails, depth first and in listing order. It only
 * starts requests that a program could have made, so what it caches is under the usual leases.
 */
#pragma once

#include "client/slices.h"

void scout_init(struct client *c);
/* Without the lock, once the client is stopping. */
void scout_stop(struct client *c);
/* Has it look for work. */
void scout_wake(struct client *c);
/* A page of dir's listing has come, or has failed. */
void scout_listed(struct client *c, const struct inode *dir, size_t names);

struct slice_order scout_order(struct client *c);
/* Orders the file, if it is one that is worth it. False if memory or credit has run out. */
bool scout_file(struct client *c, struct slice_order *order, const struct inode *file);

/*
 * migrate.h: giving an inode to another MDT, under a new number. Its data stays in the same segments.
 *
 * A directory takes its entries along, and leaves the inodes that they name where they are.
 */
#pragma once

#include "mds/namespace.h"

#define MIGRATE_ROWS_MAX 100000 /* entries or pieces */

/* Adds to the set of MDTs, a bit each, those that have rows to change. -EFBIG if it is too much,
 * -ENOSPC if it might not fit. */
int migrate_survey(struct mdt *m, const struct plan *p, uint32_t *mdts);
int migrate_apply(struct mdt *m, struct plan *p);
/*
 * Reads the rows that the change will need into the cache, for a moment each time, since it is then applied
 * in one step. -EINPROGRESS until they are there; -EFBIG if they do not stay.
 */
int migrate_warm(struct mdt *m, const struct change *c);
/* Whether ino has gone that way: any directory, or one of our files lately and in this epoch. */
bool migrate_has_moved(struct mdt *m, uint64_t ino);

/*
 * migrate.h: giving an inode to another MDT, under a new number. Its data stays in the same segments.
 *
 * A directory takes its entries along, and leaves the inodes that they name where they are.
 */
#pragma once

#include "mds/namespace.h"

#define MIGRATE_ROWS_MAX 100000 /* entries or pieces */

/* Adds to the set of MDTs, a bit each, those that have rows to change. -EFBIG if it is too much. */
int migrate_survey(struct mdt *m, const struct plan *p, uint32_t *mdts);
int migrate_apply(struct mdt *m, struct plan *p);
/* Whether ino has gone that way, lately and in this epoch. */
bool migrate_has_moved(const struct mdt *m, uint64_t ino);

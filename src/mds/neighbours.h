/*
 * neighbours.h: fewer round trips for a listing, where rows are fetched from a database.
 *
 * Files that were made together have adjacent inodes and maps, but a listing meets them in the order of
 * their names' hashes. Left to itself, it would fetch those rows in many small pages that overlap.
 */
#pragma once

#include "mds/state.h"

/* Fetches the runs of such rows for the page that starts at that entry. It is only a hint, so it stops
 * after a run that ends past the deadline, or at a failure, which the listing will meet again. */
void neighbours_fetch(struct mdt *m, struct row_key from, int64_t deadline);

/*
 * loans.h: an MDT's part in a change that concerns several. joint.h has the whole.
 *
 * While an inode is lent, no client caches or can change it, and its rows are committed. The lender applies
 * the change to its own rows, and hands the group that has them over, instead of committing it. Whatever
 * reads those rows waits for that commit as for any other. Each of these may drop the lock.
 */
#pragma once

#include "mds/state.h"

/* A zeroed one has nothing. */
struct loan {
	struct session nobody;	 /* whose request it is, so that every client is recalled */
	struct request *request; /* NULL while nothing is lent */
	struct scope scope;
	unsigned moves_asked;
	uint64_t handed; /* the group whose verdict is due, or 0 */
};

/* Handles LOAN_TAKE. Gives -EINPROGRESS after a moment, and goes on with it meanwhile. */
int loan_take(struct mdt *m, struct loan *l, const struct loan_request *asked);
/* Applies the change, ends the loan and fills the empty parcel. Changes that the caller has made in this
 * step join it. Whatever the result, the MDT may then commit nothing until loan_end. */
int loan_apply(struct mdt *m, struct loan *l, struct buf *parcel);
/* If a parcel was not committed, or is not known to have been, this ends the epoch. */
void loan_end(struct mdt *m, struct loan *l, bool committed);

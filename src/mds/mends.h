/*
 * mends.h: making the repairs that a check has found to be needed.
 *
 * A mend runs under the lock, on the store as it is by then. So it either looks again, or adds a difference
 * that other changes leave alone. No mend discards data that a map names.
 *
 * One whose rows are on several MDTs runs on each in turn, and each keeps only the changes to its own.
 * If that is cut short, the next check finds the other half.
 */
#pragma once

#include "mds/state.h"

/* A mend is a request of a session that no client has, so every client is recalled. */
#define MENDER_SESSION 0

enum mend_kind {
	MEND_ENTRY = 1, /* key: the entry */
	MEND_PARENT,	/* likewise */
	MEND_ADOPT,	/* an inode that has no name. key: one that ends in the name to give it */
	MEND_REVIVE,	/* rows whose inode is missing. args: its type and size */
	MEND_LINKS,
	MEND_TOTALS,	   /* args: what to add to a directory's links, or a file's stored and inline bytes */
	MEND_REFERENCES,   /* args: the range of the file whose pieces may lack them */
	MEND_REFERENCE,	   /* a dead one. args: the segment */
	MEND_SEGMENT,	   /* args: the segment, and a target on which it was seen */
	MEND_USAGE,	   /* key: the count. args: the inodes and bytes to add */
	MEND_NEXT_INO,	   /* args: the last in use */
	MEND_NEXT_SEGMENT, /* likewise */
	MEND_KINDS
};

/* A request's handler: 0, PARKED or an error. f->key's name is also in r->body, for barriers to borrow. */
typedef int mender(struct mdt *m, struct request *r, const struct mend *f);
mender mend_entry, mend_parent, mend_adopt, mend_revive, mend_links, mend_totals, mend_references,
	mend_reference, mend_segment, mend_usage, mend_next_ino, mend_next_segment;

/* Both drop the lock until it is committed: this MDT's part, or that of every MDT that has one. */
int mend_here(struct mdt *m, const struct mend *f);
int mend_everywhere(struct mdt *m, const struct mend *f);
/* Handles a request of MENDER_SESSION. */
int mend_request(struct mdt *m, struct request *r);

/* pg_rows.h: rows as PostgreSQL is sent them, and as it sends them back. No I/O. */
#pragma once

#include "engine/engine.h"

/* The parameters of the procedure that commits, in order. */
enum pg_argument {
	PG_GUARD_KEY,
	PG_GUARD_VALUE,
	PG_GUARD_NEXT, /* what the batch puts in that row */
	PG_FENCE_KEY,
	PG_FENCE,
	/* These are arrays. */
	PG_ALSO_KEYS,
	PG_ALSO_VALUES,
	PG_ERASED,
	PG_NEW_KEYS,
	PG_NEW_VALUES,
	PG_KEYS,
	PG_VALUES,
	PG_ARGUMENTS
};

/* Leaves an argument that is NULL without data. The caller frees each, even after -EINVAL. */
int pg_encode_batch(const struct engine_batch *batch, const struct engine_terms *terms,
		    struct buf arguments[PG_ARGUMENTS]);
/* Checks a stored value, and finds the row's own in it. -EIO if even the key cannot be believed. */
int pg_decode_row(struct slice key, struct slice stored, struct engine_row *out);
/*
 * Copies the answer to a scan, whose rows still hold stored values, up to the first key that is
 * unsound or out of order. -EIO if that is the first of all.
 */
int pg_decode_page(const struct engine_page *stored, struct slice from, struct engine_page *out);

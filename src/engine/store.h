/*
 * store.h: changes applied in memory at once, and committed to an engine in groups.
 *
 * Reads see every change made so far. Groups are numbered from 1, and commit in order. Each is
 * guarded by the owner's row, which holds its epoch and batch number, so a deposed owner changes
 * nothing. The caller serialises all calls with one lock, except store_commit.
 * What others commit to the same engine may stay unseen until the next store_finish. On a shared engine
 * the store caches rows for its whole epoch, so only it may change the rows that it reads.
 * Several stores can share an engine, each with its own owner's row and rows.
 */
#pragma once

#include "engine/owner.h"

struct store;

/* As store_open, but -ESTALE unless the row is still as seen. */
int store_take_over(struct engine *e, struct slice owner_key, const struct store_owner *seen, uint64_t holder,
		    int64_t term, struct store **out);
/* Has the groups sealed from now on leave these in the owner's row. */
void store_set_holder(struct store *s, uint64_t holder, int64_t term);
/* Takes a new epoch, one above the last, in the row owner_key, and commits that. Borrows e. */
int store_open(struct engine *e, struct slice owner_key, struct store **out);
/* Drops whatever is uncommitted. NULL is allowed. */
void store_close(struct store *s);
uint64_t store_epoch(const struct store *s);
/* Whether a read has found the engine away, or another's. Every outcome then needs the open group,
 * which will not commit. */
bool store_failed(const struct store *s);
/* A read beside the store has found so. */
void store_fail(struct store *s);

/* As the engine's get and seek. Slices stay valid until the next store_keep, store_undo or
 * store_finish, even if their row is changed meanwhile. */
int store_get(struct store *s, struct slice key, struct slice *value);
int store_seek(struct store *s, struct slice from, size_t prefix, struct slice *key, struct slice *value);
/* Whether a read may cost a round trip. Only then is it worth a hint, which is as cache_expect. */
bool store_is_distant(const struct store *s);
int store_expect(struct store *s, struct slice first, struct slice last, size_t rows);
/* Both copy their arguments. */
void store_put(struct store *s, struct slice key, struct slice value);
void store_erase(struct store *s, struct slice key);

/* End a step: accept, or take back, the changes made since the last of these two calls. */
void store_keep(struct store *s);
void store_undo(struct store *s);

/* The newest uncommitted group that was written or observed since the last call, or 0. A seek
 * observes the erased rows that it skips. Nobody may learn a result until that group commits.
 * Changes that were undone do not count. */
uint64_t store_take_needs(struct store *s);
/* Has the next such call count group, which may be 0. */
void store_add_needs(struct store *s, uint64_t group);
/* The group that the next change joins, and the bytes of keys and values in it. */
uint64_t store_open_group(const struct store *s);
size_t store_open_bytes(const struct store *s);

/* Between steps: closes the open group, even if empty, and returns its number. */
uint64_t store_seal(struct store *s);
/* Commits the sealed group. Call it without the lock. After a failure, only store_close is allowed. */
int store_commit(struct store *s);
/* In place of that, for another to commit it: appends the sealed group, as parcel.h has it. */
int store_export(struct store *s, struct buf *out);
/* Between steps: lets go of the view, which would keep what others free in the engine from being reused. */
void store_rest(struct store *s);
/* Between steps, after a successful store_commit: forgets the sealed group. */
void store_finish(struct store *s);

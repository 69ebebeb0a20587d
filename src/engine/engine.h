/* engine.h: an ordered key-value store with snapshots and atomic, durable batches. Thread-safe. */
#pragma once

#include "base/log.h"
#include "base/wire.h"

#include <errno.h>

#define ENGINE_KEY_MAX 511

struct engine {
	const struct engine_ops *ops;
};

/* The committed state at one instant. One thread at a time may use it. Keep it briefly. */
struct engine_view {
	struct engine *engine;
};

struct engine_write {
	struct slice key, value;
	bool erase;
};

struct engine_guard {
	struct slice key, value;
};

struct engine_batch {
	/* If guard_key is not empty, the batch applies only while that row holds guard_value
	 * (or is absent, if guard_value is empty), and otherwise fails with -ESTALE. */
	struct slice guard_key, guard_value;
	const struct engine_write *writes;
	size_t count;
	/* More rows that must hold these values, none of which is empty. Only beside guard_key. */
	const struct engine_guard *also;
	size_t also_count;
};

/* Why a commit that has been acknowledged might yet be lost. */
enum engine_hazard { HAZARD_NO_STANDBY = 1, HAZARD_NO_FSYNC = 2 };

struct engine_space {
	uint64_t used, available; /* bytes */
	uint8_t hazards;
};

/* What a shared engine can be told about a batch. Any part may be left zeroed. */
struct engine_terms {
	const bool *absent; /* for each write: its row is known not to exist */
	/* The batch applies only while this row's value begins with fence, and otherwise fails with -ESTALE.
	 */
	struct slice fence_key, fence;
};

struct engine_row {
	struct slice key, value;
	bool damaged; /* the key is sound, but not the value */
};

/* Rows with no other between them. free(rows) frees all that the slices point to. */
struct engine_page {
	struct engine_row *rows;
	size_t count;
	bool last; /* no row follows. Otherwise there is at least one here */
	struct slice witness;
};

/* Keys sort as memcmp does. Slices that a view returns stay valid until it is closed or released.
 * Every value is stored with a checksum over it and its key; a mismatch is -EIO.
 * -ENOTCONN means that the engine is away, and says nothing of any row. It has been logged. */
struct engine_ops {
	int (*view_open)(struct engine *e, struct engine_view **out);
	void (*view_close)(struct engine_view *v);
	/* 0 or -ENOENT. */
	int (*get)(struct engine_view *v, struct slice key, struct slice *value);
	/* The first row at or after from whose key begins with from's first prefix bytes, or -ENOENT. */
	int (*seek)(struct engine_view *v, struct slice from, size_t prefix, struct slice *key,
		    struct slice *value);
	/* On 0 the whole batch survives power loss. After a failure it is wholly there or wholly not. */
	int (*commit)(struct engine *e, const struct engine_batch *batch);
	int (*space)(struct engine *e, struct engine_space *out);
	/* No view may be open. */
	void (*close)(struct engine *e);

	/* The rest are NULL but in a shared engine: one that other servers reach too, a round trip away. */
	void (*view_release)(struct engine_view *v);
	/* Up to limit of the latest rows, at or after from; and, as of the same instant, the value of the
	 * row witness, which is empty if there is none. */
	int (*scan)(struct engine *e, struct slice from, size_t limit, struct slice witness,
		    struct engine_page *out);
	int (*commit_on)(struct engine *e, const struct engine_batch *batch,
			 const struct engine_terms *terms);
};

/* Gives up the slices that v has returned. Whoever reads many rows calls it, to bound the view's memory. */
static inline void engine_view_release(struct engine_view *v)
{
	if (v->engine->ops->view_release)
		v->engine->ops->view_release(v);
}

/* For an engine whose get of a guard's row returned rc and value: 0, -ESTALE or that error. */
static inline int engine_judge_guard(int rc, struct slice value, struct slice wanted)
{
	if (rc == -ENOENT)
		return wanted.len ? -ESTALE : 0;
	return rc < 0 ? rc : wanted.len && slice_compare(value, wanted) == 0 ? 0 : -ESTALE;
}

/* dir must exist. Without create, so must the database in it. On 0 the caller must close *out. */
int engine_lmdb_open(const char *dir, bool create, struct engine **out, struct fault *f);

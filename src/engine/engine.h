/* engine.h: an ordered key-value store with snapshots and atomic, durable batches. Thread-safe. */
#pragma once

#include "base/log.h"
#include "base/wire.h"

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

struct engine_batch {
	/* If guard_key is not empty, the batch applies only while that row holds guard_value
	 * (or is absent, if guard_value is empty), and otherwise fails with -ESTALE. */
	struct slice guard_key, guard_value;
	const struct engine_write *writes;
	size_t count;
};

struct engine_space {
	uint64_t used, available; /* bytes */
};

/* Keys sort as memcmp does. Slices that a view returns stay valid until it is closed.
 * Every value is stored with a checksum over it and its key; a mismatch is -EIO. */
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
};

/* dir must exist. Without create, so must the database in it. On 0 the caller must close *out. */
int engine_lmdb_open(const char *dir, bool create, struct engine **out, struct fault *f);

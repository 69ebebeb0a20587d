/* rows.h: single rows, put and checked as text. */
#pragma once

#include "engine/engine.h"
#include "support/unit.h"

static inline int put_if(struct engine *e, const char *guard_key, const char *guard_value, const char *key,
			 struct slice value)
{
	struct engine_write w = {slice_of(key), value, false};

	return e->ops->commit(
		e, &(struct engine_batch){slice_of(guard_key), slice_of(guard_value), &w, .count = 1});
}

static inline int put(struct engine *e, const char *key, const char *value)
{
	return put_if(e, "", "", key, slice_of(value));
}

/* 0 if the row holds expected, 1 if it holds something else, or an error. */
static inline int check(struct engine *e, const char *key, const char *expected)
{
	struct engine_view *v;
	struct slice value;

	assert_int_equal(e->ops->view_open(e, &v), 0);
	int rc = e->ops->get(v, slice_of(key), &value);
	if (rc == 0)
		rc = slice_compare(value, slice_of(expected)) != 0;
	e->ops->view_close(v);
	return rc;
}

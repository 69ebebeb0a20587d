#include "engine/fenced.h"

#include "base/mem.h"
#include "engine/store.h"

#include <errno.h>

struct fenced {
	struct engine engine, *shared;
	struct buf key, fence;
	uint64_t epoch;
};

static struct fenced *fenced_of(struct engine *e)
{
	return CONTAINER_OF(e, struct fenced, engine);
}

/* The view is the shared engine's own. */
static int view_open(struct engine *e, struct engine_view **out)
{
	struct fenced *f = fenced_of(e);
	struct store_owner owner;
	int rc = f->shared->ops->view_open(f->shared, out);

	if (rc < 0)
		return rc;
	rc = store_read_owner(*out, buf_slice(&f->key), &owner);
	if (rc == 0 && owner.epoch != f->epoch)
		rc = -ESTALE;
	if (rc < 0)
		f->shared->ops->view_close(*out);
	return rc;
}

static int commit(struct engine *e, const struct engine_batch *batch)
{
	struct fenced *f = fenced_of(e);
	struct engine_terms terms = {.fence_key = buf_slice(&f->key), .fence = buf_slice(&f->fence)};

	return f->shared->ops->commit_on(f->shared, batch, &terms);
}

static int space(struct engine *e, struct engine_space *out)
{
	struct engine *shared = fenced_of(e)->shared;

	return shared->ops->space(shared, out);
}

static void view_close(struct engine_view *v)
{
	v->engine->ops->view_close(v);
}

static int get(struct engine_view *v, struct slice key, struct slice *value)
{
	return v->engine->ops->get(v, key, value);
}

static int seek(struct engine_view *v, struct slice from, size_t prefix, struct slice *key,
		struct slice *value)
{
	return v->engine->ops->seek(v, from, prefix, key, value);
}

static void close_engine(struct engine *e)
{
	struct fenced *f = fenced_of(e);

	buf_free(&f->key);
	buf_free(&f->fence);
	free(f);
}

struct engine *engine_fenced(struct engine *shared, struct slice owner_key, uint64_t epoch)
{
	static const struct engine_ops ops = {.view_open = view_open,
					      .view_close = view_close,
					      .get = get,
					      .seek = seek,
					      .commit = commit,
					      .space = space,
					      .close = close_engine};
	struct fenced *f = mem_alloc(sizeof(*f));

	*f = (struct fenced){.engine.ops = &ops, .shared = shared, .epoch = epoch};
	struct wire w = wire_writer(&f->fence);

	wire_u64(&w, &epoch); /* with which the owner's row begins */
	buf_append(&f->key, owner_key.data, owner_key.len);
	return &f->engine;
}

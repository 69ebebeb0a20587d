/* An object that is sent in parts. */
#include "bucket/errand.h"

#include "base/mem.h"

#include <assert.h>
#include <errno.h>

#define PART_LEAST (16 * MIB)

size_t bucket_part_size(const struct bucket *b, uint64_t size)
{
	const struct dialect *d = b->dialect;

	if (size > d->object_max)
		return 0;
	return MAX(ROUND_UP(ROUND_UP(size, d->parts_max) / d->parts_max, MIB), PART_LEAST);
}

struct upload *upload_new(const struct writing *x, size_t part_size)
{
	struct upload *u = mem_zalloc(sizeof(*u));

	assert(part_size > 0);
	u->writing = *x;
	u->part_size = part_size;
	u->count = (unsigned)MAX(ROUND_UP(x->size, part_size) / part_size, 1);
	u->parts = mem_zalloc(u->count * sizeof(*u->parts));
	return u;
}

uint64_t upload_part_length(const struct upload *u, unsigned index)
{
	return MIN(u->part_size, u->writing.size - (uint64_t)index * u->part_size);
}

static void upload_free(struct upload *u)
{
	free(u->parts);
	free(u->id);
	free(u);
}

int upload_begin(struct bucket *b, struct object_write *w, uint64_t size, const struct patience *p,
		 struct upload **out, struct fault *f)
{
	struct writing x;
	int rc = writing_begin(&x, b, w, size, p, f);

	if (rc < 0)
		return rc;
	struct upload *u = upload_new(&x, bucket_part_size(b, size));
	rc = size ? b->dialect->begin(u, p, f) : 0;
	if (rc < 0)
		upload_free(u);
	else
		*out = u;
	return rc;
}

int upload_part(struct upload *u, unsigned index, struct slice body, const struct patience *p,
		struct fault *f)
{
	struct bucket *b = u->writing.b;

	if (index >= u->count || body.len != upload_part_length(u, index))
		return bucket_fault(b, f, -EINVAL, "write", u->writing.key.text,
				    "it has no part %u of %zu bytes", index, body.len);
	int rc = body.len ? b->dialect->part(u, index, body, p, f) : 0;
	u->parts[index].sent = rc == 0;
	return rc;
}

int upload_finish(struct upload *u, const struct patience *p, struct fault *f)
{
	struct writing *x = &u->writing;
	int rc = 0;

	for (unsigned i = 0; i < u->count && x->size && rc == 0; i++)
		if (!u->parts[i].sent)
			rc = bucket_fault(x->b, f, -EINVAL, "write", x->key.text,
					  "its part %u has not been sent", i);
	if (rc == 0)
		rc = x->size ? x->b->dialect->finish(u, p, f)
			     : x->b->dialect->put(x, (struct slice){0}, p, f);
	if (rc < 0)
		upload_abandon(u);
	else
		upload_free(u);
	return rc;
}

void upload_abandon(struct upload *u)
{
	if (!u)
		return;
	if (u->id && u->writing.b->dialect->abandon)
		u->writing.b->dialect->abandon(u);
	upload_free(u);
}

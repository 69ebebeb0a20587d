#include "engine/parcel.h"

#include "base/mem.h"

static void wire_guard(struct wire *w, struct engine_guard *g)
{
	wire_slice(w, &g->key, ENGINE_KEY_MAX);
	wire_slice(w, &g->value, INT32_MAX);
	wire_require(w, g->key.len && g->value.len);
}

static void wire_write(struct wire *w, struct engine_write *write)
{
	wire_slice(w, &write->key, ENGINE_KEY_MAX);
	wire_slice(w, &write->value, INT32_MAX);
	wire_bool(w, &write->erase);
	wire_require(w, write->key.len > 0);
}

void parcel_pack(const struct engine_batch *batch, struct buf *out)
{
	struct wire w = wire_writer(out);

	wire_guard(&w, &(struct engine_guard){batch->guard_key, batch->guard_value});
	for (size_t i = 0; i < batch->count; i++)
		wire_write(&w, (struct engine_write *)&batch->writes[i]);
}

/* Both are arrays, which it appends to. */
static int unpack(struct slice parcel, struct buf *guards, struct buf *writes)
{
	struct wire w = wire_reader(parcel);
	struct engine_guard guard = {0};

	wire_guard(&w, &guard);
	buf_append(guards, &guard, sizeof(guard));
	while (wire_more(&w)) {
		struct engine_write write = {0};

		wire_write(&w, &write);
		buf_append(writes, &write, sizeof(write));
	}
	return wire_end(&w);
}

int parcels_commit(struct engine *e, const struct buf *parcels, size_t count)
{
	struct buf guards = {0}, writes = {0};
	int rc = 0;

	for (size_t i = 0; i < count && rc == 0; i++)
		rc = parcels[i].len ? unpack(buf_slice(&parcels[i]), &guards, &writes) : 0;
	const struct engine_guard *first = (const void *)guards.data;

	if (rc == 0 && first)
		rc = e->ops->commit(e,
				    &(struct engine_batch){.guard_key = first->key,
							   .guard_value = first->value,
							   .writes = (const void *)writes.data,
							   .count = writes.len / sizeof(struct engine_write),
							   .also = first + 1,
							   .also_count = guards.len / sizeof(*first) - 1});
	else
		rc = -EBADMSG;
	buf_free(&guards);
	buf_free(&writes);
	return rc;
}

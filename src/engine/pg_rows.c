/* A stored value is as in LMDB: a checksum of the key, one of the key and the value, and the value. */
#include "engine/pg_rows.h"

#include "base/hash.h"
#include "base/mem.h"

#include <endian.h>
#include <errno.h>
#include <string.h>

#define BYTEA_OID 17
#define BATCH_BYTES_MAX (512 * MIB) /* a message is at most 1 GiB */

struct checksums {
	uint32_t key, row;
};

/* An array's binary form begins so, in big-endian numbers. Each element is a length and its bytes. */
struct array_head {
	uint32_t dimensions, has_nulls, type, count, first_index;
};

static void append_stored(struct buf *out, struct slice key, struct slice value)
{
	struct checksums sums = {.key = hash_crc32c(0, key.data, key.len)};

	sums.row = hash_crc32c(sums.key, value.data, value.len);
	buf_append(out, &sums, sizeof(sums));
	buf_append(out, value.data, value.len);
}

static void begin_element(struct buf *array, size_t len)
{
	struct array_head head = {htobe32(1), 0, htobe32(BYTEA_OID), 0, htobe32(1)};
	uint32_t length = htobe32((uint32_t)len);

	if (array->len == 0)
		buf_extend(array, sizeof(head));
	else
		memcpy(&head, array->data, sizeof(head));
	head.count = htobe32(be32toh(head.count) + 1);
	memcpy(array->data, &head, sizeof(head));
	buf_append(array, &length, sizeof(length));
}

/* values may be NULL. */
static void add_row(struct buf *keys, struct buf *values, struct slice key, struct slice value)
{
	begin_element(keys, key.len);
	buf_append(keys, key.data, key.len);
	if (!values)
		return;
	begin_element(values, sizeof(struct checksums) + value.len);
	append_stored(values, key, value);
}

static void encode_write(const struct engine_write *w, bool absent, struct buf *arguments)
{
	struct buf *keys = &arguments[w->erase ? PG_ERASED : absent ? PG_NEW_KEYS : PG_KEYS];
	struct buf *values = &arguments[absent ? PG_NEW_VALUES : PG_VALUES];

	if (!w->erase || !absent)
		add_row(keys, w->erase ? NULL : values, w->key, w->value);
}

static int compare_writes(const void *a, const void *b, void *writes)
{
	size_t i = *(const size_t *)a, j = *(const size_t *)b;
	const struct engine_write *w = writes;
	int order = slice_compare(w[i].key, w[j].key);

	return order ? order : (i > j) - (i < j);
}

int pg_encode_batch(const struct engine_batch *batch, const struct engine_terms *terms,
		    struct buf arguments[PG_ARGUMENTS])
{
	const struct engine_write *writes = batch->writes;
	bool sorted = true;
	size_t bytes = 0;

	memset(arguments, 0, PG_ARGUMENTS * sizeof(*arguments));
	for (size_t i = 0; i < batch->count; i++) {
		bytes += writes[i].key.len + writes[i].value.len + 2 * sizeof(struct checksums);
		if (writes[i].key.len == 0 || writes[i].key.len > ENGINE_KEY_MAX || bytes > BATCH_BYTES_MAX)
			return -EINVAL;
		sorted = sorted && (i == 0 || slice_compare(writes[i - 1].key, writes[i].key) < 0);
	}
	buf_append(&arguments[PG_GUARD_KEY], batch->guard_key.data, batch->guard_key.len);
	if (batch->guard_value.len)
		append_stored(&arguments[PG_GUARD_VALUE], batch->guard_key, batch->guard_value);
	buf_append(&arguments[PG_FENCE_KEY], terms->fence_key.data, terms->fence_key.len);
	buf_append(&arguments[PG_FENCE], terms->fence.data, terms->fence.len);
	for (const struct engine_guard *g = batch->also; g && g < batch->also + batch->also_count; g++)
		add_row(&arguments[PG_ALSO_KEYS], &arguments[PG_ALSO_VALUES], g->key, g->value);

	size_t *order = mem_resize(NULL, batch->count, sizeof(*order));

	for (size_t i = 0; i < batch->count; i++)
		order[i] = i;
	if (!sorted)
		qsort_r(order, batch->count, sizeof(*order), compare_writes, (void *)writes);
	for (size_t i = 0; i < batch->count; i++) {
		const struct engine_write *w = &writes[order[i]];

		/* One statement cannot change a row twice, and only the last write counts. */
		if (!sorted && i + 1 < batch->count && slice_compare(w->key, writes[order[i + 1]].key) == 0)
			continue;
		if (!w->erase && w->key.len == batch->guard_key.len &&
		    slice_compare(w->key, batch->guard_key) == 0)
			append_stored(&arguments[PG_GUARD_NEXT], w->key, w->value);
		else
			encode_write(w, terms->absent && terms->absent[order[i]], arguments);
	}
	free(order);
	return 0;
}

int pg_decode_row(struct slice key, struct slice stored, struct engine_row *out)
{
	struct checksums sums;

	if (key.len == 0 || key.len > ENGINE_KEY_MAX || stored.len < sizeof(sums))
		return -EIO;
	memcpy(&sums, stored.data, sizeof(sums));
	if (sums.key != hash_crc32c(0, key.data, key.len))
		return -EIO;
	*out = (struct engine_row){key, {stored.data + sizeof(sums), stored.len - sizeof(sums)}, false};
	out->damaged = sums.row != hash_crc32c(sums.key, out->value.data, out->value.len);
	return 0;
}

static struct slice keep(uint8_t **space, struct slice s)
{
	struct slice kept = {*space, s.len};

	if (s.len)
		memcpy(*space, s.data, s.len);
	*space += s.len;
	return kept;
}

int pg_decode_page(const struct engine_page *stored, struct slice from, struct engine_page *out)
{
	size_t bytes = stored->count * sizeof(*out->rows) + stored->witness.len;

	for (size_t i = 0; i < stored->count; i++)
		bytes += stored->rows[i].key.len + stored->rows[i].value.len;
	*out = (struct engine_page){.rows = mem_alloc(bytes)};
	uint8_t *space = (uint8_t *)(out->rows + stored->count);

	out->witness = keep(&space, stored->witness);
	for (struct engine_row row; out->count < stored->count; out->count++) {
		const struct engine_row *next = &stored->rows[out->count];

		if (pg_decode_row(next->key, next->value, &row) < 0 ||
		    (out->count ? slice_compare(row.key, next[-1].key) <= 0
				: slice_compare(row.key, from) < 0))
			break;
		row.key = keep(&space, row.key);
		row.value = keep(&space, row.value);
		out->rows[out->count] = row;
	}
	out->last = stored->last && out->count == stored->count;
	if (out->count > 0 || out->last)
		return 0;
	free(out->rows);
	return -EIO;
}

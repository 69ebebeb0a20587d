#include "mds/pins.h"

#include "base/mem.h"
#include "format/records.h"

#include <errno.h>

static struct row_key key_of(uint64_t id)
{
	return row_key1((enum record_table)PIN_TABLE, id);
}

static int decode(int rc, struct slice key, struct slice value, struct pin *out)
{
	struct wire w = wire_reader(value);

	if (rc < 0)
		return rc;
	wire_pin(&w, out);
	return wire_end(&w) < 0 || out->id != row_key_first(key) || out->id == UINT64_MAX ? -EIO : 0;
}

static int next_in_view(struct engine_view *v, uint64_t from, struct pin *out)
{
	struct row_key first = key_of(from);
	struct slice key = {0}, value = {0};
	int rc = v->engine->ops->seek(v, row_key_slice(&first), PREFIX_TABLE, &key, &value);

	return decode(rc, key, value, out);
}

uint64_t pins_limit(struct engine_view *v, unsigned mdt)
{
	uint64_t limit = 0;
	struct pin p = {0};
	int rc;

	for (uint64_t from = 0; (rc = next_in_view(v, from, &p)) == 0; from = p.id + 1)
		limit = MAX(limit, pin_limit(&p, mdt));
	return rc == -ENOENT ? limit : UINT64_MAX;
}

int pins_find(struct engine_view *v, uint64_t id, struct pin *out)
{
	int rc = next_in_view(v, id, out);

	return rc == 0 && out->id != id ? -ENOENT : rc;
}

int pins_next(struct store *s, uint64_t from, struct pin *out)
{
	struct row_key first = key_of(from);
	struct slice key = {0}, value = {0};
	int rc = store_seek(s, row_key_slice(&first), PREFIX_TABLE, &key, &value);

	return decode(rc, key, value, out);
}

void pins_put(struct store *s, struct pin *p)
{
	struct row_key key = key_of(p->id);
	struct buf value = {0};
	struct wire w = wire_writer(&value);

	wire_pin(&w, p);
	store_put(s, row_key_slice(&key), buf_slice(&value));
	buf_free(&value);
}

void pins_erase(struct store *s, uint64_t id)
{
	struct row_key key = key_of(id);

	store_erase(s, row_key_slice(&key));
}

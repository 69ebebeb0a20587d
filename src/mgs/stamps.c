#include "mgs/stamps.h"

#include "base/mem.h"
#include "mgs/join.h"

#include <errno.h>

struct stamp_row {
	uint8_t key[10], value[8];
};

static struct slice key_of(struct stamp_row *r, uint32_t index)
{
	*r = (struct stamp_row){
		.key = {'F', 's', 't', 'a', 'm', 'p', index >> 24, index >> 16, index >> 8, index}};
	return (struct slice){r->key, sizeof(r->key)};
}

int stamps_load(struct engine *e, uint32_t count, uint64_t *latest)
{
	struct engine_view *v;
	int rc = e->ops->view_open(e, &v);

	if (rc < 0)
		return rc;
	for (uint32_t i = 0; i < count && (rc == 0 || rc == -ENOENT); i++) {
		struct stamp_row row;
		struct slice value;

		if ((rc = e->ops->get(v, key_of(&row, i), &value)) == 0) {
			struct wire w = wire_reader(value);

			wire_u64(&w, &latest[i]);
			latest[i] = wire_end(&w) == 0 ? latest[i] : 0; /* the next join replaces it */
		}
	}
	e->ops->view_close(v);
	return rc == -ENOENT ? 0 : rc;
}

int stamps_store(struct engine *e, const struct joining_target *targets, uint32_t count)
{
	struct stamp_row *rows = mem_zalloc(count * sizeof(*rows));
	struct engine_write *writes = mem_zalloc(count * sizeof(*writes));

	for (uint32_t i = 0; i < count; i++) {
		struct buf value = buf_over(rows[i].value, sizeof(rows[i].value));
		struct wire w = wire_writer(&value);

		writes[i].key = key_of(&rows[i], targets[i].index);
		wire_u64(&w, &(uint64_t){targets[i].stamp});
		writes[i].value = buf_slice(&value);
	}
	int rc = e->ops->commit(e, &(struct engine_batch){.writes = writes, .count = count});

	free(writes);
	free(rows);
	return rc;
}

bool stamps_refuse(const struct cluster_map *map, const uint64_t *latest, struct joining_target *t)
{
	uint32_t index = join_find(map, t);

	if (index == map->count || (t->index != index && t->index != TARGET_INDEX_NONE) ||
	    t->stamp >= latest[index])
		return false;
	t->index = index;
	t->stamp = latest[index];
	return true;
}

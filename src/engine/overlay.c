#include "engine/overlay.h"

#include "base/mem.h"

#include <string.h>

/* The tree holds the latest version of each key. */
struct version {
	struct tree_node node;
	struct version *older;
	uint64_t batch;
	struct engine_write row;
	uint8_t bytes[];
};

static struct version *version_of(const struct tree_node *node)
{
	return CONTAINER_OF(node, struct version, node);
}

static int compare(const void *key, const struct tree_node *node)
{
	return slice_compare(*(const struct slice *)key, version_of(node)->row.key);
}

struct overlay *overlay_new(void)
{
	return mem_copy(&(struct overlay){.holds = 1}, sizeof(struct overlay));
}

void overlay_drop(struct overlay *o)
{
	if (--o->holds)
		return;
	for (struct tree_node *node; (node = tree_first(&o->rows));) {
		tree_remove(&o->rows, node);
		for (struct version *v = version_of(node), *older; v; v = older) {
			older = v->older;
			free(v);
		}
	}
	free(o);
}

static void add_row(struct overlay *o, const struct engine_write *w)
{
	size_t length = w->erase ? 0 : w->value.len;
	struct version *v = mem_alloc(sizeof(*v) + w->key.len + length);

	*v = (struct version){.batch = o->batches,
			      .row = {{v->bytes, w->key.len}, {v->bytes + w->key.len, length}, w->erase}};
	memcpy(v->bytes, w->key.data, w->key.len);
	if (length)
		memcpy(v->bytes + w->key.len, w->value.data, length);
	struct tree_node *taken = tree_add(&o->rows, &v->node, &w->key, compare);

	if (taken) {
		v->older = version_of(taken);
		tree_replace(&o->rows, taken, &v->node);
	}
}

void overlay_add(struct overlay *o, const struct engine_write *writes, size_t count)
{
	o->batches++;
	for (size_t i = 0; i < count; i++)
		add_row(o, &writes[i]);
}

bool overlay_seek(const struct overlay *o, uint64_t batches, struct slice from, struct engine_write *out)
{
	for (struct tree_node *node = tree_seek(&o->rows, &from, compare); node; node = tree_next(node)) {
		const struct version *v = version_of(node);

		while (v && v->batch > batches)
			v = v->older;
		if (v) {
			*out = v->row;
			return true;
		}
	}
	return false;
}

void overlay_list(const struct overlay *o, struct engine_write *out)
{
	for (struct tree_node *node = tree_first(&o->rows); node; node = tree_next(node))
		*out++ = version_of(node)->row;
}

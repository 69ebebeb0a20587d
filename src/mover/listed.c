#include "mover/listed.h"

#include "base/hash.h"

#include <stdlib.h>
#include <string.h>

struct item {
	uint64_t name, version;
};

static struct item item_of(struct slice name, bool dir, const char *version)
{
	return (struct item){hash_keyed(dir, name.data, name.len), hash_keyed(0, version, strlen(version))};
}

static int compare(const void *left, const void *right)
{
	const struct item *a = left, *b = right;

	return (a->name > b->name) - (a->name < b->name);
}

void listed_add(struct listed *l, struct slice name, bool dir, const char *version)
{
	struct item item = item_of(name, dir, version);

	buf_append(&l->items, &item, sizeof(item));
	l->sorted = false;
}

static const struct item *find(struct listed *l, const struct item *key)
{
	size_t count = l->items.len / sizeof(*key);

	if (count && !l->sorted)
		qsort(l->items.data, count, sizeof(*key), compare);
	l->sorted = true;
	return count ? bsearch(key, l->items.data, count, sizeof(*key), compare) : NULL;
}

bool listed_has(struct listed *l, struct slice name, bool dir)
{
	struct item key = item_of(name, dir, "");

	return find(l, &key) != NULL;
}

bool listed_has_version(struct listed *l, struct slice name, const char *version)
{
	struct item key = item_of(name, false, version);
	const struct item *found = find(l, &key);

	return found && found->version == key.version;
}

void listed_free(struct listed *l)
{
	buf_free(&l->items);
}

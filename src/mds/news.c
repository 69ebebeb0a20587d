#include "mds/news.h"

#include "base/hash.h"
#include "mds/rows.h"
#include "rpc/errand_messages.h"

#include <string.h>

#define KEPT_MAX 131072
#define PAGE_BYTES (1 * MIB)
#define NAMES_MAX 1024 /* of one file. With more, the mover has to look at everything */

struct item {
	struct table_link link;
	struct list in_order;
	uint64_t ino; /* the name's directory, if there is a name */
	size_t length;
	uint8_t name[];
};

struct news {
	struct table items;
	struct list order;
	bool missed;
};

static void add(struct mdt *m, const struct attr *a, struct slice name)
{
	struct news *n = m->news;

	if (!n || !(a->flags & ATTR_LINKED))
		return;
	uint64_t key = name.len ? hash_keyed(m->record.hash_key ^ a->ino, name.data, name.len) : a->ino;

	for (struct table_link *l = table_find(&n->items, key); l; l = table_find_next(l)) {
		const struct item *known = CONTAINER_OF(l, struct item, link);

		if (known->ino == a->ino &&
		    slice_compare((struct slice){known->name, known->length}, name) == 0)
			return;
	}
	if (n->items.count >= KEPT_MAX) {
		n->missed = true;
		return;
	}
	struct item *item = mem_alloc(sizeof(*item) + name.len);

	*item = (struct item){.ino = a->ino, .length = name.len};
	if (name.len)
		memcpy(item->name, name.data, name.len);
	table_add(&n->items, &item->link, key);
	list_append(&n->order, &item->in_order);
}

void news_of_name(struct mdt *m, const struct attr *dir, struct slice name)
{
	if (name.len)
		add(m, dir, name);
}

void news_of_inode(struct mdt *m, const struct attr *a)
{
	add(m, a, (struct slice){0});
}

static void tell(struct wire *out, uint64_t dir, struct slice name)
{
	wire_sighting(out, &(struct sighting){.name = name, .inode.attr.ino = dir});
}

static void tell_names(struct mdt *m, uint64_t ino, struct wire *out)
{
	struct row_key from = row_key1(TABLE_PARENT, ino);
	struct slice key;
	struct record row;

	for (unsigned n = 0; row_seek(m, from, PREFIX_FIRST, &key, &row) == 0; from = row_key_after(key)) {
		if (n++ == NAMES_MAX) {
			m->news->missed = true;
			return;
		}
		tell(out, row_key_second(key), row_key_name(key));
	}
}

bool news_take(struct mdt *m, struct wire *out)
{
	if (!m->news) {
		m->news = mem_copy(&(struct news){.missed = true}, sizeof(struct news));
		list_init(&m->news->order);
	}
	struct news *n = m->news;

	for (struct item *item;
	     out->out->len < PAGE_BYTES && (item = LIST_POP(&n->order, struct item, in_order));) {
		if (item->length)
			tell(out, item->ino, (struct slice){item->name, item->length});
		else
			tell_names(m, item->ino, out);
		table_remove(&n->items, &item->link);
		free(item);
	}
	bool missed = n->missed;

	n->missed = false;
	return missed;
}

void news_free(struct mdt *m)
{
	if (!m->news)
		return;
	LIST_EACH(item, &m->news->order, struct item, in_order)
		free(item);
	table_free(&m->news->items);
	free(m->news);
}

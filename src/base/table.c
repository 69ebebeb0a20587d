#include "base/table.h"

#include "base/mem.h"

#include <assert.h>

#define BUCKETS_MIN 8

/* Keys are often sequential or strided. Every bit of one reaches the top bits of this product. */
static struct table_link **bucket_of(const struct table *t, uint64_t key)
{
	uint64_t mixed = (key ^ key >> 32) * UINT64_C(0x9e3779b97f4a7c15);

	return &t->buckets[mixed >> (64 - __builtin_ctzll(t->size))];
}

static void push(struct table *t, struct table_link *link)
{
	struct table_link **bucket = bucket_of(t, link->key);

	link->next = *bucket;
	*bucket = link;
}

static void resize(struct table *t, size_t size)
{
	struct table old = *t;

	t->buckets = mem_zalloc(size * sizeof(struct table_link *));
	t->size = size;
	for (size_t i = 0; i < old.size; i++) {
		for (struct table_link *link = old.buckets[i], *next; link; link = next) {
			next = link->next;
			push(t, link);
		}
	}
	free(old.buckets);
}

void table_add(struct table *t, struct table_link *link, uint64_t key)
{
	if (t->count == t->size)
		resize(t, MAX(2 * t->size, BUCKETS_MIN));
	link->key = key;
	push(t, link);
	t->count++;
}

void table_remove(struct table *t, struct table_link *link)
{
	struct table_link **at = bucket_of(t, link->key);

	while (*at != link) {
		assert(*at);
		at = &(*at)->next;
	}
	*at = link->next;
	t->count--;
	if (t->size > BUCKETS_MIN && t->count < t->size / 8)
		resize(t, t->size / 2);
}

static struct table_link *first_match(struct table_link *link, uint64_t key)
{
	while (link && link->key != key)
		link = link->next;
	return link;
}

struct table_link *table_find(const struct table *t, uint64_t key)
{
	return t->count ? first_match(*bucket_of(t, key), key) : NULL;
}

struct table_link *table_find_next(const struct table_link *link)
{
	return first_match(link->next, link->key);
}

void table_free(struct table *t)
{
	free(t->buckets);
	*t = (struct table){0};
}

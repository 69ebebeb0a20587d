/*
 * table.h: an intrusive hash table keyed by a 64-bit number. It grows and shrinks by itself.
 * Keys may repeat, so a caller with longer keys stores their hash and compares the rest.
 * A zeroed table is empty. Not thread-safe.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct table_link {
	struct table_link *next;
	uint64_t key;
};

struct table {
	struct table_link **buckets;
	size_t size, count;
};

void table_add(struct table *t, struct table_link *link, uint64_t key);
/* This and table_add may reorder links that share a key: start a search afresh after either. */
void table_remove(struct table *t, struct table_link *link);
/* The first link with this key, or NULL. */
struct table_link *table_find(const struct table *t, uint64_t key);
/* The next link with link's key, or NULL. */
struct table_link *table_find_next(const struct table_link *link);
/* Frees the buckets, not the entries, and leaves t empty. */
void table_free(struct table *t);

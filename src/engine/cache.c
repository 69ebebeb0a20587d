/*
 * An entry is a row, or a key that has none. It is *joined* if no row lies between it and the next entry,
 * or, for the last, anywhere beyond it. So the entry at or before a key tells all that is known of it.
 */
#include "engine/cache.h"

#include "base/list.h"
#include "base/tree.h"

#include <errno.h>
#include <string.h>

#define PAGE_ROWS_MIN 32
#define PAGE_ROWS_MAX 1024
#define PAGE_BYTES (256 * KIB)
#define TAIL_ROWS 16
#define ALLOCATION_OVERHEAD 16
/* So many writes into one unknown gap cost the engine more than a look at it does. */
#define WRITES_WORTH_A_FETCH 16

enum state { ABSENT, PRESENT, DAMAGED };

struct entry {
	struct tree_node node;
	struct list in_lru;
	uint32_t value_len;
	uint16_t key_len;
	uint8_t state : 2;
	bool joined : 1;
	bool in_tail : 1; /* among the last of its page, and not read since */
	uint8_t bytes[];  /* the key, then the value */
};

/* How the keys that share a first byte were last fetched. Pages grow while they follow each other, and
 * each is read nearly to its end. */
struct pace {
	uintptr_t edge; /* the page's last entry, which may be gone */
	uint32_t rows, row_bytes;
	bool tail_read;
};

struct cache {
	struct tree entries;
	struct list lru;
	size_t bytes, bytes_max;
	cache_fetch *fetch;
	void *context;
	struct pace paces[UINT8_MAX + 1];
};

static struct entry *entry_of(const struct tree_node *node)
{
	return node ? CONTAINER_OF(node, struct entry, node) : NULL;
}

static struct slice key_of(const struct entry *e)
{
	return (struct slice){e->bytes, e->key_len};
}

static bool is_at(const struct entry *e, struct slice key)
{
	return e && e->key_len == key.len && slice_compare(key_of(e), key) == 0;
}

static size_t size_of(const struct entry *e)
{
	return sizeof(*e) + e->key_len + e->value_len + ALLOCATION_OVERHEAD;
}

static int compare(const void *key, const struct tree_node *node)
{
	return slice_compare(*(const struct slice *)key, key_of(CONTAINER_OF(node, struct entry, node)));
}

static struct entry *at_or_before(const struct cache *c, struct slice key)
{
	const struct tree_node *best = NULL;

	for (const struct tree_node *node = c->entries.root; node;) {
		int order = compare(&key, node);

		if (order == 0)
			return entry_of(node);
		if (order > 0)
			best = node;
		node = node->child[order > 0];
	}
	return entry_of(best);
}

static struct entry *after(const struct entry *e)
{
	return entry_of(tree_next(&e->node));
}

static struct entry *before(const struct entry *e)
{
	const struct tree_node *node = e->node.child[0];

	if (node) {
		while (node->child[1])
			node = node->child[1];
		return entry_of(node);
	}
	for (node = &e->node; node->parent && node->parent->child[0] == node;)
		node = node->parent;
	return entry_of(node->parent);
}

static struct entry *new_entry(struct cache *c, struct slice key, struct slice value, enum state state)
{
	struct entry *e = mem_alloc(sizeof(*e) + key.len + value.len);

	*e = (struct entry){.key_len = (uint16_t)key.len, .value_len = (uint32_t)value.len, .state = state};
	if (key.len)
		memcpy(e->bytes, key.data, key.len);
	if (value.len)
		memcpy(e->bytes + key.len, value.data, value.len);
	list_append(&c->lru, &e->in_lru);
	c->bytes += size_of(e);
	return e;
}

static void free_entry(struct cache *c, struct entry *e)
{
	list_remove(&e->in_lru);
	c->bytes -= size_of(e);
	free(e);
}

/* Splits the gap after previous, which may be NULL. */
static struct entry *add(struct cache *c, const struct entry *previous, struct slice key, struct slice value,
			 enum state state)
{
	struct entry *e = new_entry(c, key, value, state);

	e->joined = previous && previous->joined;
	tree_add(&c->entries, &e->node, &key, compare);
	return e;
}

static void forget(struct cache *c, struct entry *e)
{
	struct entry *previous = before(e);

	if (previous && (e->state != ABSENT || !e->joined))
		previous->joined = false;
	tree_remove(&c->entries, &e->node);
	free_entry(c, e);
}

/* Whether no key can lie between e's and this one. */
static bool adjoins(const struct entry *e, struct slice key)
{
	return e && key.len == e->key_len + 1U && key.data[e->key_len] == 0 &&
	       memcmp(key.data, e->bytes, e->key_len) == 0;
}

/* Entries that are there stay as they are, since somebody may hold a slice of one. */
static struct entry *take_page(struct cache *c, struct entry *e, struct slice from,
			       const struct engine_page *page)
{
	const struct engine_row *row = page->rows, *end = row + page->count;

	if (!is_at(e, from) && !adjoins(e, from)) {
		if (row < end && slice_compare(row->key, from) == 0)
			e = add(c, e, from, row->value, row->damaged ? DAMAGED : PRESENT);
		else
			e = add(c, e, from, (struct slice){0}, ABSENT);
	}
	for (; row < end; row++) {
		for (struct entry *next; (next = after(e)) && slice_compare(key_of(next), row->key) <= 0;
		     e = next)
			e->joined = true;
		if (is_at(e, row->key))
			continue;
		struct entry *added = add(c, e, row->key, row->value, row->damaged ? DAMAGED : PRESENT);

		e->joined = true;
		e = added;
	}
	for (struct entry *rest = e; page->last && rest; rest = after(rest))
		rest->joined = true;
	return e;
}

static struct pace *pace_of(struct cache *c, struct slice key)
{
	return &c->paces[key.len ? key.data[0] : 0];
}

/* e is the entry at or before from. Afterwards that is from's own, or is joined. */
static int fill(struct cache *c, struct entry *e, struct slice from, size_t expected)
{
	struct pace *pace = pace_of(c, from);
	bool follows = e && (uintptr_t)e == pace->edge && pace->tail_read;
	size_t wanted = expected ?: follows ? 2 * (size_t)pace->rows : 0;
	size_t most = MIN(PAGE_ROWS_MAX, PAGE_BYTES / MAX(pace->row_bytes, 1)), bytes = 0;
	struct engine_page page;

	pace->rows = (uint32_t)MAX(2, MIN(MAX(wanted, PAGE_ROWS_MIN), most));
	pace->tail_read = false;
	int rc = c->fetch(c->context, from, pace->rows, &page);

	if (rc < 0)
		return rc;
	for (size_t i = 0; i < page.count; i++)
		bytes += page.rows[i].value.len;
	pace->row_bytes = (uint32_t)(bytes / MAX(page.count, 1));
	e = take_page(c, e, from, &page);
	pace->edge = expected ? 0 : (uintptr_t)e;
	for (size_t i = 0; e && i < MIN(TAIL_ROWS, (page.count + 1) / 2); i++, e = before(e))
		e->in_tail = true;
	free(page.rows);
	return 0;
}

static int fill_after(struct cache *c, struct entry *e, size_t expected)
{
	uint8_t beyond[ENGINE_KEY_MAX + 2] = {0};

	memcpy(beyond, e->bytes, e->key_len);
	return fill(c, e, (struct slice){beyond, e->key_len + 1U}, expected);
}

static void touch(struct cache *c, struct entry *e)
{
	pace_of(c, key_of(e))->tail_read |= e->in_tail;
	e->in_tail = false;
	list_move(&c->lru, &e->in_lru);
}

static bool speaks_for(const struct entry *e, struct slice key)
{
	return e && (e->joined || is_at(e, key));
}

/* Finds the entry that speaks for key: its own, or the joined one before it. */
static int locate(struct cache *c, struct slice key, struct entry **out)
{
	struct entry *e = at_or_before(c, key);

	if (!speaks_for(e, key)) {
		int rc = fill(c, e, key, 0);

		if (rc < 0)
			return rc;
		e = at_or_before(c, key);
	}
	touch(c, e);
	*out = e;
	return 0;
}

static int value_of(const struct entry *e, struct slice *value)
{
	if (e->state != PRESENT)
		return e->state == ABSENT ? -ENOENT : -EIO;
	*value = (struct slice){e->bytes + e->key_len, e->value_len};
	return 0;
}

int cache_get(struct cache *c, struct slice key, struct slice *value)
{
	struct entry *e;
	int rc = locate(c, key, &e);

	if (rc < 0)
		return rc;
	return is_at(e, key) ? value_of(e, value) : -ENOENT;
}

int cache_seek(struct cache *c, struct slice from, size_t prefix, struct slice *key, struct slice *value)
{
	struct entry *e;
	int rc = locate(c, from, &e);

	if (rc < 0)
		return rc;
	for (bool found = is_at(e, from) && e->state != ABSENT; !found; found = e->state != ABSENT) {
		if (!e->joined && (rc = fill_after(c, e, 0)) < 0)
			return rc;
		e = after(e);
		if (!e || e->key_len < prefix || (prefix && memcmp(e->bytes, from.data, prefix) != 0))
			return -ENOENT;
		touch(c, e);
	}
	*key = key_of(e);
	return value_of(e, value);
}

int cache_expect(struct cache *c, struct slice first, struct slice last, size_t rows)
{
	struct entry *e = at_or_before(c, first);

	if (!speaks_for(e, first))
		return fill(c, e, first, rows);
	for (; e && rows && slice_compare(key_of(e), last) < 0; e = after(e), rows--)
		if (!e->joined)
			return fill_after(c, e, rows);
	return 0;
}

/* How many of the writes lie between e, which may be NULL, and the entry after it. The first does. */
static size_t count_in_gap(const struct cache *c, const struct entry *e, const struct engine_write *writes,
			   size_t count)
{
	const struct entry *next = e ? after(e) : entry_of(tree_first(&c->entries));
	size_t n = 1;

	while (n < count && (!next || slice_compare(writes[n].key, key_of(next)) < 0))
		n++;
	return n;
}

void cache_find_absent(struct cache *c, const struct engine_write *writes, size_t count, bool *absent)
{
	int looked_in = -1; /* once a table, since the gap may be full of rows */

	for (size_t i = 0; i < count;) {
		struct slice key = writes[i].key;
		struct entry *e = at_or_before(c, key);

		if (is_at(e, key)) {
			absent[i++] = e->state == ABSENT;
			continue;
		}
		size_t n = count_in_gap(c, e, writes + i, count - i);
		bool known = e && e->joined;

		if (!known && n >= WRITES_WORTH_A_FETCH && !writes[i].erase && looked_in != key.data[0]) {
			looked_in = key.data[0];
			if (fill(c, e, key, 0) == 0)
				continue;
		}
		while (n--)
			absent[i++] = known;
	}
}

static void apply(struct cache *c, const struct engine_write *w)
{
	struct entry *e = at_or_before(c, w->key);

	if (!is_at(e, w->key)) {
		if (!w->erase)
			add(c, e, w->key, w->value, PRESENT);
		return;
	}
	struct entry *previous = w->erase ? before(e) : NULL;

	if (previous && previous->joined && e->joined) {
		e->state = ABSENT;
		forget(c, e);
		return;
	}
	struct entry *heir = w->erase ? new_entry(c, w->key, (struct slice){0}, ABSENT)
				      : new_entry(c, w->key, w->value, PRESENT);

	heir->joined = e->joined;
	tree_replace(&c->entries, &e->node, &heir->node);
	free_entry(c, e);
	/* Otherwise a seek would have to step over all that had ever been erased after it. */
	struct entry *next = w->erase && heir->joined ? after(heir) : NULL;

	if (next && next->state == ABSENT && next->joined)
		forget(c, next);
}

void cache_apply(struct cache *c, const struct engine_write *writes, size_t count)
{
	for (size_t i = 0; i < count; i++)
		apply(c, &writes[i]);
}

void cache_trim(struct cache *c)
{
	while (c->bytes > c->bytes_max)
		forget(c, LIST_FIRST(&c->lru, struct entry, in_lru));
}

size_t cache_bytes(const struct cache *c)
{
	return c->bytes;
}

struct cache *cache_new(size_t bytes_max, cache_fetch *fetch, void *context)
{
	struct cache *c = mem_zalloc(sizeof(*c));

	c->bytes_max = bytes_max;
	c->fetch = fetch;
	c->context = context;
	list_init(&c->lru);
	return c;
}

void cache_free(struct cache *c)
{
	if (!c)
		return;
	LIST_EACH(e, &c->lru, struct entry, in_lru)
		free(e);
	free(c);
}

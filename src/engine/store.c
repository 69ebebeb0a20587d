/*
 * Three layers answer a read, newest first: the open group, the sealed group, and a view of the engine.
 * The view may or may not hold the sealed group; it does not matter, since that group hides its rows.
 *
 * A row never changes. A write puts a new row in the old one's place, and the step's journal keeps the
 * old one, both to restore it and because the caller may still hold a slice of it.
 * Nothing changes the sealed group, so store_commit reads it without the lock.
 */
#include "engine/store.h"

#include "base/hash.h"
#include "base/mem.h"
#include "base/sys.h"
#include "base/table.h"
#include "base/tree.h"

#include <assert.h>
#include <errno.h>
#include <string.h>

#define OWNER_SIZE 16
/* Each lost race means that the last owner committed once more. */
#define TAKEOVER_ATTEMPTS 100

struct row {
	struct table_link link;
	struct tree_node node;
	uint64_t step;
	uint32_t value_len;
	uint16_t key_len;
	bool erased;
	uint8_t bytes[]; /* the key, then the value */
};

struct group {
	uint64_t number; /* 0 if there is no such group */
	size_t bytes;
	struct tree ordered;
	struct table hashed;
};

struct change {
	struct row *now, *before;
};

struct owner {
	uint64_t epoch, batch;
};

struct store {
	struct engine *engine;
	struct engine_view *view; /* opened by the first read after store_finish */
	struct buf owner_key;
	uint64_t epoch, hash_key;
	struct group open, sealed;

	uint64_t step;
	struct change *journal;
	size_t changes, journal_capacity;

	uint64_t needs;
	bool needs_step; /* this step's own changes count only if it is not undone */
};

static struct slice key_of(const struct row *r)
{
	return (struct slice){r->bytes, r->key_len};
}

static struct slice value_of(const struct row *r)
{
	return (struct slice){r->bytes + r->key_len, r->value_len};
}

static struct row *row_of(const struct tree_node *node)
{
	return node ? CONTAINER_OF(node, struct row, node) : NULL;
}

static int compare_row(const void *key, const struct tree_node *node)
{
	return slice_compare(*(const struct slice *)key, key_of(CONTAINER_OF(node, struct row, node)));
}

static struct row *group_find(const struct group *g, struct slice key, uint64_t hash)
{
	for (struct table_link *link = table_find(&g->hashed, hash); link; link = table_find_next(link)) {
		struct row *r = CONTAINER_OF(link, struct row, link);

		if (slice_compare(key_of(r), key) == 0)
			return r;
	}
	return NULL;
}

/* Takes out one row and puts in another with the same key. Either may be NULL. */
static void group_swap(struct group *g, struct row *out, struct row *in)
{
	if (out) {
		g->bytes -= out->key_len + out->value_len;
		if (in)
			tree_replace(&g->ordered, &out->node, &in->node);
		else
			tree_remove(&g->ordered, &out->node);
		table_remove(&g->hashed, &out->link);
	}
	if (in) {
		struct slice key = key_of(in);

		g->bytes += in->key_len + in->value_len;
		if (!out)
			tree_add(&g->ordered, &in->node, &key, compare_row);
		table_add(&g->hashed, &in->link, in->link.key);
	}
}

static void free_rows(struct tree_node *node)
{
	/* Turning left children into parents flattens the tree as it goes, so no stack is needed. */
	while (node) {
		struct tree_node *next = node->child[0];

		if (next) {
			node->child[0] = next->child[1];
			next->child[1] = node;
		} else {
			next = node->child[1];
			free(row_of(node));
		}
		node = next;
	}
}

static void group_clear(struct group *g)
{
	free_rows(g->ordered.root);
	table_free(&g->hashed);
	*g = (struct group){0};
}

static int open_view(struct store *s)
{
	return s->view ? 0 : s->engine->ops->view_open(s->engine, &s->view);
}

static void close_view(struct store *s)
{
	if (s->view)
		s->engine->ops->view_close(s->view);
	s->view = NULL;
}

static void observe(struct store *s, const struct group *g, const struct row *r)
{
	if (r->step == s->step)
		s->needs_step = true;
	else
		s->needs = MAX(s->needs, g->number);
}

int store_get(struct store *s, struct slice key, struct slice *value)
{
	uint64_t hash = hash_keyed(s->hash_key, key.data, key.len);
	const struct row *in_open = group_find(&s->open, key, hash);
	const struct row *r = in_open ? in_open : group_find(&s->sealed, key, hash);

	if (r) {
		observe(s, in_open ? &s->open : &s->sealed, r);
		if (r->erased)
			return -ENOENT;
		*value = value_of(r);
		return 0;
	}
	int rc = open_view(s);
	return rc < 0 ? rc : s->engine->ops->get(s->view, key, value);
}

/* A seek's place in each layer. */
struct merge {
	struct slice prefix;
	const struct row *open, *sealed;
	bool stored; /* whether the engine has a row left, which is key and value */
	struct slice key, value;
};

static const struct row *within(const struct merge *m, const struct tree_node *node)
{
	const struct row *r = row_of(node);

	if (!r || r->key_len < m->prefix.len)
		return NULL;
	return slice_compare((struct slice){r->bytes, m->prefix.len}, m->prefix) == 0 ? r : NULL;
}

static int seek_stored(struct store *s, struct merge *m, struct slice from)
{
	int rc = s->engine->ops->seek(s->view, from, m->prefix.len, &m->key, &m->value);

	m->stored = rc == 0;
	return rc == -ENOENT ? 0 : rc;
}

/* Moves every layer past an erased key. */
static int skip(struct store *s, struct merge *m, struct slice key)
{
	uint8_t after[ENGINE_KEY_MAX + 1];

	if (m->open && slice_compare(key_of(m->open), key) == 0)
		m->open = within(m, tree_next(&m->open->node));
	if (m->sealed && slice_compare(key_of(m->sealed), key) == 0)
		m->sealed = within(m, tree_next(&m->sealed->node));
	if (!m->stored || slice_compare(m->key, key) != 0)
		return 0;
	memcpy(after, key.data, key.len);
	after[key.len] = 0;
	return seek_stored(s, m, (struct slice){after, key.len + 1});
}

int store_seek(struct store *s, struct slice from, size_t prefix, struct slice *key, struct slice *value)
{
	struct merge m = {.prefix = {from.data, prefix}};
	int rc = open_view(s);

	if (rc < 0)
		return rc;
	m.open = within(&m, tree_seek(&s->open.ordered, &from, compare_row));
	m.sealed = within(&m, tree_seek(&s->sealed.ordered, &from, compare_row));
	rc = seek_stored(s, &m, from);
	while (rc == 0) {
		bool from_open =
			m.open && (!m.sealed || slice_compare(key_of(m.open), key_of(m.sealed)) <= 0);
		const struct row *r = from_open ? m.open : m.sealed;

		if (m.stored && (!r || slice_compare(m.key, key_of(r)) < 0)) {
			*key = m.key;
			*value = m.value;
			return 0;
		}
		if (!r)
			return -ENOENT;
		observe(s, from_open ? &s->open : &s->sealed, r);
		if (!r->erased) {
			*key = key_of(r);
			*value = value_of(r);
			return 0;
		}
		rc = skip(s, &m, key_of(r));
	}
	return rc;
}

static struct change write_row(struct store *s, struct slice key, struct slice value, bool erased)
{
	assert(key.len > 0 && key.len <= ENGINE_KEY_MAX && value.len <= INT32_MAX);
	struct row *r = mem_alloc(sizeof(*r) + key.len + value.len);

	r->link.key = hash_keyed(s->hash_key, key.data, key.len);
	r->step = s->step;
	r->key_len = (uint16_t)key.len;
	r->value_len = (uint32_t)value.len;
	r->erased = erased;
	memcpy(r->bytes, key.data, key.len);
	if (value.len)
		memcpy(r->bytes + key.len, value.data, value.len);

	struct change c = {.now = r, .before = group_find(&s->open, key, r->link.key)};
	group_swap(&s->open, c.before, c.now);
	return c;
}

static void record(struct store *s, struct change c)
{
	if (s->changes == s->journal_capacity) {
		s->journal_capacity = MAX(2 * s->journal_capacity, 64);
		s->journal = mem_resize(s->journal, s->journal_capacity, sizeof(*s->journal));
	}
	s->journal[s->changes++] = c;
	s->needs_step = true;
}

void store_put(struct store *s, struct slice key, struct slice value)
{
	record(s, write_row(s, key, value, false));
}

void store_erase(struct store *s, struct slice key)
{
	record(s, write_row(s, key, (struct slice){0}, true));
}

void store_keep(struct store *s)
{
	while (s->changes > 0)
		free(s->journal[--s->changes].before);
	if (s->needs_step)
		s->needs = s->open.number;
	s->needs_step = false;
	s->step++;
}

void store_undo(struct store *s)
{
	for (size_t i = s->changes; i-- > 0;) {
		group_swap(&s->open, s->journal[i].now, s->journal[i].before);
		free(s->journal[i].now);
	}
	s->changes = 0;
	s->needs_step = false;
}

uint64_t store_take_needs(struct store *s)
{
	uint64_t needs = s->needs_step ? s->open.number : s->needs;

	s->needs = 0;
	s->needs_step = false;
	return needs;
}

void store_add_needs(struct store *s, uint64_t group)
{
	s->needs = MAX(s->needs, group);
}

uint64_t store_open_group(const struct store *s)
{
	return s->open.number;
}

size_t store_open_bytes(const struct store *s)
{
	return s->open.bytes;
}

uint64_t store_epoch(const struct store *s)
{
	return s->epoch;
}

static void wire_owner(struct wire *w, struct owner *o)
{
	wire_u64(w, &o->epoch);
	wire_u64(w, &o->batch);
}

static struct slice encode_owner(struct owner o, uint8_t storage[OWNER_SIZE])
{
	struct buf out = buf_over(storage, OWNER_SIZE);
	struct wire w = wire_writer(&out);

	wire_owner(&w, &o);
	return buf_slice(&out);
}

uint64_t store_seal(struct store *s)
{
	uint8_t storage[OWNER_SIZE];
	struct slice owner = encode_owner((struct owner){s->epoch, s->open.number}, storage);

	assert(s->changes == 0 && s->sealed.number == 0);
	free(write_row(s, buf_slice(&s->owner_key), owner, false).before);
	s->step++;
	s->sealed = s->open;
	s->open = (struct group){.number = s->sealed.number + 1};
	return s->sealed.number;
}

int store_commit(struct store *s)
{
	const struct group *g = &s->sealed;
	struct engine_write *writes = mem_resize(NULL, g->ordered.count, sizeof(*writes));
	uint8_t storage[OWNER_SIZE];
	struct engine_batch batch = {
		.guard_key = buf_slice(&s->owner_key),
		.guard_value = encode_owner((struct owner){s->epoch, g->number - 1}, storage),
		.writes = writes,
	};

	assert(g->number > 0);
	for (const struct row *r = row_of(tree_first(&g->ordered)); r; r = row_of(tree_next(&r->node)))
		writes[batch.count++] = (struct engine_write){key_of(r), value_of(r), r->erased};
	int rc = s->engine->ops->commit(s->engine, &batch);
	free(writes);
	return rc;
}

void store_finish(struct store *s)
{
	assert(s->changes == 0 && s->sealed.number > 0);
	if (s->needs == s->sealed.number)
		s->needs = 0;
	close_view(s);
	group_clear(&s->sealed);
}

static int take_epoch(struct store *s)
{
	uint8_t before[OWNER_SIZE], after[OWNER_SIZE];
	struct engine_write write = {.key = buf_slice(&s->owner_key)};
	struct engine_batch batch = {.guard_key = write.key, .writes = &write, .count = 1};
	struct owner last = {0};
	struct slice stored;

	int rc = store_get(s, write.key, &stored);
	if (rc == 0) {
		struct wire w = wire_reader(stored);

		wire_owner(&w, &last);
		rc = wire_end(&w) < 0 ? -EIO : 0;
		batch.guard_value = encode_owner(last, before);
	}
	close_view(s);
	if (rc < 0 && rc != -ENOENT)
		return rc;
	s->epoch = last.epoch + 1;
	write.value = encode_owner((struct owner){s->epoch, 0}, after);
	return s->engine->ops->commit(s->engine, &batch);
}

int store_open(struct engine *e, struct slice owner_key, struct store **out)
{
	struct store *s = mem_alloc(sizeof(*s));
	int rc = -ESTALE;

	*s = (struct store){.engine = e, .hash_key = random_u64(), .open.number = 1};
	buf_append(&s->owner_key, owner_key.data, owner_key.len);
	for (int i = 0; i < TAKEOVER_ATTEMPTS && rc == -ESTALE; i++)
		rc = take_epoch(s);
	if (rc < 0) {
		store_close(s);
		return rc;
	}
	*out = s;
	return 0;
}

void store_close(struct store *s)
{
	if (!s)
		return;
	store_undo(s);
	close_view(s);
	group_clear(&s->open);
	group_clear(&s->sealed);
	buf_free(&s->owner_key);
	free(s->journal);
	free(s);
}

/*
 * Three layers answer a read, newest first: the open group, the sealed group, and a view of the engine.
 * Where the engine is shared, a cache takes the view's place, and each group joins it once committed.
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
#include "engine/cache.h"
#include "engine/parcel.h"

#include <assert.h>
#include <errno.h>
#include <string.h>

#define CACHE_BYTES (240 * MIB) /* with which a server of one MDT stays within 256 MiB */
/* Each lost race means that the last owner committed once more. */
#define TAKEOVER_ATTEMPTS 100
#define GAP_ROWS_MIN 32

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

/*
 * The last long run of erased rows that a seek passed over. Later seeks jump it, or else writing many rows
 * where many have just been erased would take quadratic time.
 */
struct gap {
	struct buf first, last; /* no row has a key in this range. With no gap, last is empty */
	uint64_t needs;		/* of its rows from before step */
	uint64_t step;
	bool has_step; /* some of its rows are from that step */
};

struct store {
	struct engine *engine;
	struct engine_view *view; /* opened by the first read after store_finish */
	struct cache *cache;
	bool failed;
	struct buf owner_key;
	/* The owner's row: as committed, as the sealed group has it, and as the next group will. */
	struct store_owner stored, sealed_owner, owner;
	uint64_t hash_key;
	struct group open, sealed;
	struct gap gap;
	/* With a cache, from store_seal on: the sealed group's writes, and which are of new rows. */
	struct engine_write *writes;
	bool *absent;
	size_t write_count;
	bool doomed; /* the store had failed by then */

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
	return s->view || s->cache ? 0 : s->engine->ops->view_open(s->engine, &s->view);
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
	if (s->cache)
		return cache_get(s->cache, key, value);
	int rc = open_view(s);
	return rc < 0 ? rc : s->engine->ops->get(s->view, key, value);
}

/* A seek's place in each layer. */
struct merge {
	struct slice prefix;
	const struct row *open, *sealed;
	bool stored; /* whether the engine has a row left, which is key and value */
	struct slice key, value;
	/* The erased rows that it has passed. */
	size_t erased;
	const struct row *last_erased;
	uint64_t erased_needs;
	bool erased_in_step;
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
	int rc = s->cache ? cache_seek(s->cache, from, m->prefix.len, &m->key, &m->value)
			  : s->engine->ops->seek(s->view, from, m->prefix.len, &m->key, &m->value);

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

static void set_key(struct buf *b, struct slice key)
{
	b->len = 0;
	buf_append(b, key.data, key.len);
}

static bool in_gap(const struct gap *g, struct slice key)
{
	return g->last.len > 0 && slice_compare(key, buf_slice(&g->first)) >= 0 &&
	       slice_compare(key, buf_slice(&g->last)) <= 0;
}

/* Returns where a seek from there may start instead. */
static struct slice jump_gap(struct store *s, struct slice from, size_t prefix)
{
	const struct gap *g = &s->gap;

	if (!in_gap(g, from) || g->last.len < prefix || memcmp(g->last.data, from.data, prefix) != 0)
		return from;
	s->needs = MAX(s->needs, g->has_step && g->step != s->step ? s->open.number : g->needs);
	s->needs_step |= g->has_step && g->step == s->step;
	return buf_slice(&g->last);
}

static void pass_erased(struct store *s, struct merge *m, const struct group *g, const struct row *r)
{
	m->erased++;
	m->last_erased = r;
	if (r->step == s->step)
		m->erased_in_step = true;
	else
		m->erased_needs = MAX(m->erased_needs, g->number);
}

static int merge_layers(struct store *s, struct merge *m, struct slice from, struct slice *key,
			struct slice *value)
{
	int rc = seek_stored(s, m, from);

	m->open = within(m, tree_seek(&s->open.ordered, &from, compare_row));
	m->sealed = within(m, tree_seek(&s->sealed.ordered, &from, compare_row));
	while (rc == 0) {
		bool from_open =
			m->open && (!m->sealed || slice_compare(key_of(m->open), key_of(m->sealed)) <= 0);
		const struct row *r = from_open ? m->open : m->sealed;

		if (m->stored && (!r || slice_compare(m->key, key_of(r)) < 0)) {
			*key = m->key;
			*value = m->value;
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
		pass_erased(s, m, from_open ? &s->open : &s->sealed, r);
		rc = skip(s, m, key_of(r));
	}
	return rc;
}

int store_seek(struct store *s, struct slice from, size_t prefix, struct slice *key, struct slice *value)
{
	struct merge m = {.prefix = {from.data, prefix}};
	int rc = open_view(s);

	if (rc < 0)
		return rc;
	from = jump_gap(s, from, prefix);
	rc = merge_layers(s, &m, from, key, value);
	if (m.erased >= GAP_ROWS_MIN) {
		struct buf first = {0}; /* from may lie in the old gap */

		set_key(&first, from);
		buf_free(&s->gap.first);
		s->gap = (struct gap){first, s->gap.last, m.erased_needs, s->step, m.erased_in_step};
		set_key(&s->gap.last, key_of(m.last_erased));
	}
	return rc;
}

bool store_is_distant(const struct store *s)
{
	return s->cache;
}

int store_expect(struct store *s, struct slice first, struct slice last, size_t rows)
{
	return s->cache ? cache_expect(s->cache, first, last, rows) : 0;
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
	if (!erased && in_gap(&s->gap, key)) {
		set_key(&s->gap.first, key);
		buf_append(&s->gap.first, "", 1);
	}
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
	if (s->cache)
		cache_trim(s->cache);
}

void store_undo(struct store *s)
{
	if (s->changes > 0)
		s->gap.last.len = 0;
	for (size_t i = s->changes; i-- > 0;) {
		group_swap(&s->open, s->journal[i].now, s->journal[i].before);
		free(s->journal[i].now);
	}
	s->changes = 0;
	s->needs_step = false;
	if (s->cache)
		cache_trim(s->cache);
}

uint64_t store_take_needs(struct store *s)
{
	uint64_t needs = s->needs_step || s->failed ? s->open.number : s->needs;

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
	return s->owner.epoch;
}

bool store_failed(const struct store *s)
{
	return s->failed;
}

void store_fail(struct store *s)
{
	s->failed = true;
}

void store_set_holder(struct store *s, uint64_t holder, int64_t term)
{
	s->owner.holder = holder;
	s->owner.term = term;
}

static struct engine_write *list_writes(const struct group *g)
{
	struct engine_write *writes = mem_resize(NULL, g->ordered.count, sizeof(*writes)), *next = writes;

	for (const struct row *r = row_of(tree_first(&g->ordered)); r; r = row_of(tree_next(&r->node)))
		*next++ = (struct engine_write){key_of(r), value_of(r), r->erased};
	return writes;
}

uint64_t store_seal(struct store *s)
{
	uint8_t storage[OWNER_SIZE];

	assert(s->changes == 0 && s->sealed.number == 0);
	s->owner.batch = s->open.number;
	s->sealed_owner = s->owner;
	free(write_row(s, buf_slice(&s->owner_key), owner_encode(s->owner, storage), false).before);
	s->step++;
	s->gap.last.len = 0;
	s->sealed = s->open;
	s->open = (struct group){.number = s->sealed.number + 1};
	s->write_count = s->sealed.ordered.count;
	if (s->cache) {
		s->writes = list_writes(&s->sealed);
		s->absent = mem_resize(NULL, s->write_count, sizeof(*s->absent));
		cache_find_absent(s->cache, s->writes, s->write_count, s->absent);
	}
	s->doomed = s->failed;
	return s->sealed.number;
}

int store_commit(struct store *s)
{
	uint8_t storage[OWNER_SIZE];
	struct engine_batch batch = {
		.guard_key = buf_slice(&s->owner_key),
		.guard_value = owner_encode(s->stored, storage),
		.writes = s->writes,
		.count = s->write_count,
	};

	assert(s->sealed.number > 0);
	if (s->doomed)
		return -ENOTCONN;
	if (s->cache)
		return s->engine->ops->commit_on(s->engine, &batch,
						 &(struct engine_terms){.absent = s->absent});
	struct engine_write *writes = list_writes(&s->sealed);

	batch.writes = writes;
	int rc = s->engine->ops->commit(s->engine, &batch);
	free(writes);
	return rc;
}

int store_export(struct store *s, struct buf *out)
{
	uint8_t storage[OWNER_SIZE];
	struct engine_write *writes = list_writes(&s->sealed);

	parcel_pack(&(struct engine_batch){.guard_key = buf_slice(&s->owner_key),
					   .guard_value = owner_encode(s->stored, storage),
					   .writes = writes,
					   .count = s->write_count},
		    out);
	free(writes);
	return s->doomed ? -ENOTCONN : 0;
}

void store_rest(struct store *s)
{
	assert(s->changes == 0);
	close_view(s);
}

static void forget_sealed(struct store *s)
{
	free(s->writes);
	free(s->absent);
	s->writes = NULL;
	s->absent = NULL;
	group_clear(&s->sealed);
}

void store_finish(struct store *s)
{
	assert(s->changes == 0 && s->sealed.number > 0);
	if (s->needs == s->sealed.number)
		s->needs = 0;
	s->stored = s->sealed_owner;
	s->gap.last.len = 0;
	close_view(s);
	if (s->cache) {
		cache_apply(s->cache, s->writes, s->write_count);
		cache_trim(s->cache);
	}
	forget_sealed(s);
}

/* The owner's row shows that the page is neither a successor's nor from a copy that has fallen behind. */
static int fetch(void *context, struct slice from, size_t limit, struct engine_page *out)
{
	struct store *s = context;
	struct store_owner seen;

	if (s->failed)
		return -ENOTCONN;
	int rc = s->engine->ops->scan(s->engine, from, limit, buf_slice(&s->owner_key), out);

	if (rc == -EIO)
		return rc;
	if (rc == 0 && owner_decode(out->witness, &seen) == 0 && seen.epoch == s->stored.epoch &&
	    seen.batch >= s->stored.batch)
		return 0;
	if (rc == 0)
		free(out->rows);
	s->failed = true;
	return -ENOTCONN;
}

int store_take_over(struct engine *e, struct slice owner_key, const struct store_owner *seen, uint64_t holder,
		    int64_t term, struct store **out)
{
	uint8_t before[OWNER_SIZE], after[OWNER_SIZE];
	struct store_owner owner = {.epoch = seen->epoch + 1, .holder = holder, .term = term};
	struct engine_write write = {.key = owner_key, .value = owner_encode(owner, after)};
	int rc = e->ops->commit(
		e, &(struct engine_batch){owner_key, owner_encode(*seen, before), &write, .count = 1});

	if (rc < 0)
		return rc;
	struct store *s = mem_alloc(sizeof(*s));

	*s = (struct store){
		.engine = e, .stored = owner, .owner = owner, .hash_key = random_u64(), .open.number = 1};
	buf_append(&s->owner_key, owner_key.data, owner_key.len);
	if (e->ops->scan)
		s->cache = cache_new(CACHE_BYTES, fetch, s);
	*out = s;
	return 0;
}

int store_open(struct engine *e, struct slice owner_key, struct store **out)
{
	int rc = -ESTALE;

	for (int i = 0; i < TAKEOVER_ATTEMPTS && rc == -ESTALE; i++) {
		struct store_owner seen;
		struct engine_view *v;

		if ((rc = e->ops->view_open(e, &v)) < 0)
			break;
		rc = store_read_owner(v, owner_key, &seen);
		e->ops->view_close(v);
		if (rc == 0)
			rc = store_take_over(e, owner_key, &seen, 0, seen.term, out);
	}
	return rc;
}

void store_close(struct store *s)
{
	if (!s)
		return;
	store_undo(s);
	close_view(s);
	cache_free(s->cache);
	group_clear(&s->open);
	forget_sealed(s);
	buf_free(&s->owner_key);
	buf_free(&s->gap.first);
	buf_free(&s->gap.last);
	free(s->journal);
	free(s);
}

#include "client/names.h"

#include "client/memory.h"
#include "client/trails.h"

#include <string.h>

#define SIEVE_BYTES_MAX GIB

struct name_key {
	uint64_t hash;
	struct slice text;
};

static struct name *name_of(const struct tree_node *node)
{
	return node ? CONTAINER_OF(node, struct name, node) : NULL;
}

static int compare(const void *key, const struct tree_node *node)
{
	const struct name_key *k = key;
	const struct name *n = name_of(node);

	return k->hash != n->hash ? (k->hash > n->hash ? 1 : -1) : slice_compare(k->text, name_text(n));
}

static struct name_key key_of(const struct client *c, struct slice text)
{
	return (struct name_key){name_hash(c->hash_key, text), text};
}

/* A directory's tree is only for the order of a listing: each level of a large one costs a cache miss. */
static struct name *find(struct client *c, const struct inode *dir, const struct name_key *key)
{
	for (struct table_link *l = table_find(&c->names, key->hash ^ ino_of(dir)); l;
	     l = table_find_next(l)) {
		struct name *n = CONTAINER_OF(l, struct name, link);

		if (n->dir == dir && slice_compare(key->text, name_text(n)) == 0) {
			list_move(&c->name_lru, &n->in_lru);
			return n;
		}
	}
	return NULL;
}

struct name *name_find(struct client *c, const struct inode *dir, struct slice text)
{
	struct name_key key = key_of(c, text);

	return find(c, dir, &key);
}

uint64_t name_last_logged(struct client *c, const struct inode *dir, struct slice text)
{
	const struct name *n = name_find(c, dir, text);

	return MAX(n ? n->logged : 0, dir->freed_names_logged);
}

static bool missing_unless_kept(const struct inode *dir, uint64_t hash)
{
	return hash < dir->listed || (dir->evicted.count && !sieve_may_have(&dir->evicted, hash));
}

static void free_sieve(struct client *c, struct inode *dir)
{
	c->cache_bytes -= sieve_bytes(&dir->evicted);
	sieve_free(&dir->evicted);
}

/* The name may exist, and is no longer known. */
static void lose_track(struct client *c, struct inode *dir, uint64_t hash, bool begin_sieve)
{
	dir->listed = MIN(dir->listed, hash);
	if (!begin_sieve && !dir->evicted.count)
		return;
	c->cache_bytes -= sieve_bytes(&dir->evicted);
	sieve_add(&dir->evicted, hash);
	c->cache_bytes += sieve_bytes(&dir->evicted);
	if (sieve_bytes(&dir->evicted) > MIN(memory_for_cache(c) / 2, SIEVE_BYTES_MAX))
		free_sieve(c, dir);
}

struct name *name_get(struct client *c, struct inode *dir, struct slice text)
{
	struct name_key key = key_of(c, text);
	struct name *n = find(c, dir, &key);

	if (n)
		return n;
	n = mem_alloc(sizeof(*n) + text.len);
	*n = (struct name){.dir = dir,
			   .hash = key.hash,
			   .known = missing_unless_kept(dir, key.hash),
			   .length = (uint8_t)text.len};
	memcpy(n->text, text.data, text.len);
	tree_add(&dir->names, &n->node, &key, compare);
	table_add(&c->names, &n->link, key.hash ^ ino_of(dir));
	list_append(&c->name_lru, &n->in_lru);
	c->cache_bytes += sizeof(*n) + text.len;
	return n;
}

bool name_resolve(struct client *c, const struct inode *dir, struct slice text, struct entry_record *out)
{
	struct name_key key = key_of(c, text);
	const struct name *n = find(c, dir, &key);

	*out = n && n->known ? n->entry : (struct entry_record){0};
	return n ? n->known : missing_unless_kept(dir, key.hash);
}

struct name *name_set(struct client *c, struct inode *dir, struct slice text, struct entry_record entry)
{
	struct name *n = name_get(c, dir, text);

	n->entry = entry;
	n->known = true;
	return n;
}

void name_unset(struct client *c, struct inode *dir, struct slice text)
{
	struct name_key key = key_of(c, text);
	struct name *n = find(c, dir, &key);

	lose_track(c, dir, key.hash, false);
	trails_note_change(c, dir);
	if (!n)
		return;
	n->known = false;
	list_remove(&n->in_lru);
	list_append(c->name_lru.next, &n->in_lru); /* first, for names_expire */
}

static void name_free(struct client *c, struct name *n)
{
	n->dir->freed_names_logged = MAX(n->dir->freed_names_logged, n->logged);
	tree_remove(&n->dir->names, &n->node);
	table_remove(&c->names, &n->link);
	n->dir->thinned &= n->dir->names.count > 0;
	list_remove(&n->in_lru);
	c->cache_bytes -= sizeof(*n) + n->length;
	free(n);
}

void names_expire(struct client *c, int64_t now)
{
	LIST_EACH(n, &c->name_lru, struct name, in_lru) {
		if (n->known)
			break;
		if (now > n->front_until + FRONT_TIMEOUT)
			name_free(c, n);
	}
}

/* With a sieve, a directory's owner goes on creating files without asking, after it has outgrown the cache.
 */
void name_evict(struct client *c, struct name *n)
{
	struct inode *dir = n->dir;

	if (n->known && n->entry.ino) {
		lose_track(c, dir, n->hash, dir->listed == COOKIE_END && (dir->leases & LEASE_OWN));
		dir->thinned = true;
		dir->misses = 0;
	}
	name_free(c, n);
}

void names_forget_listing(struct client *c, struct inode *dir)
{
	if (dir->listed) {
		dir->listed = 0;
		trails_note_change(c, dir);
	}
	free_sieve(c, dir);
}

void names_clear(struct client *c, struct inode *dir)
{
	names_forget_listing(c, dir);
	for (struct name *n; (n = name_of(tree_first(&dir->names)));)
		name_free(c, n);
}

struct name *name_from(const struct inode *dir, uint64_t hash)
{
	return name_of(tree_seek(&dir->names, &(struct name_key){.hash = hash}, compare));
}

struct name *name_next(const struct name *n)
{
	return name_of(tree_next(&n->node));
}

bool names_none(const struct inode *dir)
{
	if (dir->listed < COOKIE_END)
		return false;
	for (const struct name *n = name_from(dir, 0); n; n = name_next(n))
		if (n->known && n->entry.ino)
			return false;
	return true;
}

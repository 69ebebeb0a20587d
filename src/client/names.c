#include "client/names.h"

#include <string.h>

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

static struct name *find(struct client *c, const struct inode *dir, const struct name_key *key)
{
	struct name *n = name_of(tree_find(&dir->names, key, compare));

	if (n)
		list_move(&c->name_lru, &n->in_lru);
	return n;
}

struct name *name_find(struct client *c, const struct inode *dir, struct slice text)
{
	struct name_key key = key_of(c, text);

	return find(c, dir, &key);
}

struct name *name_get(struct client *c, struct inode *dir, struct slice text)
{
	struct name_key key = key_of(c, text);
	struct name *n = find(c, dir, &key);

	if (n)
		return n;
	n = mem_alloc(sizeof(*n) + text.len);
	*n = (struct name){
		.dir = dir, .hash = key.hash, .known = key.hash < dir->listed, .length = (uint8_t)text.len};
	memcpy(n->text, text.data, text.len);
	tree_add(&dir->names, &n->node, &key, compare);
	list_append(&c->name_lru, &n->in_lru);
	c->cache_bytes += sizeof(*n) + text.len;
	return n;
}

bool name_resolve(struct client *c, const struct inode *dir, struct slice text, struct entry_record *out)
{
	struct name_key key = key_of(c, text);
	const struct name *n = find(c, dir, &key);

	*out = n && n->known ? n->entry : (struct entry_record){0};
	return n ? n->known : key.hash < dir->listed;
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

	dir->listed = MIN(dir->listed, key.hash);
	if (!n)
		return;
	n->known = false;
	list_remove(&n->in_lru);
	list_append(c->name_lru.next, &n->in_lru); /* first, for names_expire */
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

void name_free(struct client *c, struct name *n)
{
	if (n->known && n->entry.ino)
		n->dir->listed = MIN(n->dir->listed, n->hash);
	tree_remove(&n->dir->names, &n->node);
	list_remove(&n->in_lru);
	c->cache_bytes -= sizeof(*n) + n->length;
	free(n);
}

void names_clear(struct client *c, struct inode *dir)
{
	dir->listed = 0;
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

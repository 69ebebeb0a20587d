#include "client/whereabouts.h"

#include "base/hash.h"
#include "client/front.h"
#include "client/inodes.h"
#include "client/shed.h"

#include <string.h>

/* A rename back to the old parent holds that until its lookup is answered. The notice then gets its turn
 * before the kernel's second attempt. */
#define VACATE_PATIENCE (100 * MILLISECOND)
#define PLACES_MAX 8

/* One of the places where the front may have it, the latest first. */
struct whereabouts {
	struct table_link link;
	struct whereabouts *next;
	struct inode *inode;
	uint64_t dir;
	size_t length;
	uint8_t name[];
};

static struct slice name_of(const struct whereabouts *w)
{
	return (struct slice){w->name, w->length};
}

static struct whereabouts *find(const struct client *c, uint64_t key, uint64_t dir, struct slice name)
{
	for (struct table_link *l = table_find(&c->whereabouts, key); l; l = table_find_next(l)) {
		struct whereabouts *w = CONTAINER_OF(l, struct whereabouts, link);

		if (w->dir == dir && slice_compare(name_of(w), name) == 0)
			return w;
	}
	return NULL;
}

static void drop(struct client *c, struct whereabouts **at)
{
	struct whereabouts *w = *at;

	*at = w->next;
	table_remove(&c->whereabouts, &w->link);
	c->cache_bytes -= sizeof(*w) + w->length;
	free(w);
}

static struct whereabouts **link_to(const struct whereabouts *w)
{
	struct whereabouts **at = &w->inode->whereabouts;

	while (*at != w)
		at = &(*at)->next;
	return at;
}

static void keep_latest(struct client *c, struct inode *inode, unsigned count)
{
	struct whereabouts **at = &inode->whereabouts;

	for (; *at && count; count--)
		at = &(*at)->next;
	while (*at)
		drop(c, at);
}

static void add(struct client *c, struct inode *inode, const struct inode *dir, struct slice name,
		unsigned keep)
{
	if (!c->front || !inode || !is_dir(inode) || ino_tagged(ino_of(inode)))
		return;
	uint64_t key = hash_keyed(c->hash_key ^ ino_of(dir), name.data, name.len);
	struct whereabouts *w = find(c, key, ino_of(dir), name);

	if (!w || w != inode->whereabouts) {
		/* If it is another's, vacating that would take this one's entry. */
		if (w)
			drop(c, link_to(w));
		w = mem_alloc(sizeof(*w) + name.len);
		*w = (struct whereabouts){
			.next = inode->whereabouts, .inode = inode, .dir = ino_of(dir), .length = name.len};
		memcpy(w->name, name.data, name.len);
		table_add(&c->whereabouts, &w->link, key);
		inode->whereabouts = w;
		c->cache_bytes += sizeof(*w) + w->length;
	}
	keep_latest(c, inode, keep);
}

void whereabouts_note(struct client *c, struct inode *inode, const struct inode *dir, struct slice name)
{
	add(c, inode, dir, name, 1);
}

void whereabouts_suspect(struct client *c, struct inode *inode, const struct inode *dir, struct slice name)
{
	add(c, inode, dir, name, PLACES_MAX);
}

void whereabouts_forget(struct client *c, struct inode *inode)
{
	keep_latest(c, inode, 0);
}

/* The nth place that is not in dir, or NULL. */
static const struct whereabouts *elsewhere(const struct inode *inode, const struct inode *dir, unsigned nth)
{
	for (const struct whereabouts *w = inode->whereabouts; w; w = w->next)
		if (w->dir != ino_of(dir) && nth-- == 0)
			return w;
	return NULL;
}

bool whereabouts_differ(const struct inode *inode, const struct inode *dir)
{
	return inode && inode->references && elsewhere(inode, dir, 0);
}

void whereabouts_vacate(struct client *c, const struct inode *inode, const struct inode *dir)
{
	const struct whereabouts *w;

	/* They may change during each wait. */
	for (unsigned nth = 0; (w = elsewhere(inode, dir, nth)); nth++) {
		struct inode *parent = shed_find(c, w->dir);

		if (parent)
			front_try_revoke_name(c, parent, name_of(w), VACATE_PATIENCE);
	}
}

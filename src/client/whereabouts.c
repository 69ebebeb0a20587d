#include "client/whereabouts.h"

#include "base/hash.h"
#include "client/front.h"
#include "client/inodes.h"
#include "client/shed.h"

#include <string.h>

/* A rename back to the old parent holds that until its lookup is answered. The notice then gets its turn
 * before the kernel's second attempt. */
#define VACATE_PATIENCE (100 * MILLISECOND)

struct whereabouts {
	struct table_link link;
	struct inode *inode;
	uint64_t dir;
	size_t length;
	uint8_t name[];
};

static struct slice name_of(const struct whereabouts *w)
{
	return (struct slice){w->name, w->length};
}

static struct inode *holder_of(const struct client *c, uint64_t key, uint64_t dir, struct slice name)
{
	for (struct table_link *l = table_find(&c->whereabouts, key); l; l = table_find_next(l)) {
		const struct whereabouts *w = CONTAINER_OF(l, struct whereabouts, link);

		if (w->dir == dir && slice_compare(name_of(w), name) == 0)
			return w->inode;
	}
	return NULL;
}

void whereabouts_note(struct client *c, struct inode *inode, const struct inode *dir, struct slice name)
{
	if (!c->front || !inode || !is_dir(inode) || ino_tagged(ino_of(inode)))
		return;
	uint64_t key = hash_keyed(c->hash_key ^ ino_of(dir), name.data, name.len);
	struct inode *former = holder_of(c, key, ino_of(dir), name);

	if (former == inode)
		return;
	/* Or vacating that would take this one's entry. */
	if (former)
		whereabouts_forget(c, former);
	whereabouts_forget(c, inode);
	struct whereabouts *w = mem_alloc(sizeof(*w) + name.len);

	*w = (struct whereabouts){.inode = inode, .dir = ino_of(dir), .length = name.len};
	memcpy(w->name, name.data, name.len);
	table_add(&c->whereabouts, &w->link, key);
	inode->whereabouts = w;
	c->cache_bytes += sizeof(*w) + w->length;
}

void whereabouts_forget(struct client *c, struct inode *inode)
{
	struct whereabouts *w = inode->whereabouts;

	if (!w)
		return;
	table_remove(&c->whereabouts, &w->link);
	c->cache_bytes -= sizeof(*w) + w->length;
	inode->whereabouts = NULL;
	free(w);
}

bool whereabouts_differ(const struct inode *inode, const struct inode *dir)
{
	return inode && inode->whereabouts && inode->references && inode->whereabouts->dir != ino_of(dir);
}

void whereabouts_vacate(struct client *c, const struct inode *inode)
{
	struct inode *dir = inode->whereabouts ? shed_find(c, inode->whereabouts->dir) : NULL;

	if (dir)
		front_try_revoke_name(c, dir, name_of(inode->whereabouts), VACATE_PATIENCE);
}

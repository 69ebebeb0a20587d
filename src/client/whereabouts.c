#include "client/whereabouts.h"

#include "client/front.h"
#include "client/inodes.h"
#include "client/names.h"
#include "client/shed.h"

#include <string.h>

/* A rename back to the old parent holds that until its lookup is answered. The notice then gets its turn
 * before the kernel's second attempt. */
#define VACATE_PATIENCE (100 * MILLISECOND)

struct whereabouts {
	uint64_t dir;
	size_t length;
	uint8_t name[];
};

static struct slice name_of(const struct whereabouts *w)
{
	return (struct slice){w->name, w->length};
}

static bool is_at(const struct inode *inode, uint64_t dir, struct slice name)
{
	const struct whereabouts *w = inode->whereabouts;

	return w && w->dir == dir && slice_compare(name_of(w), name) == 0;
}

void whereabouts_note(struct client *c, struct inode *inode, const struct inode *dir, struct slice name)
{
	if (!c->front || !is_dir(inode) || ino_tagged(ino_of(inode)) || is_at(inode, ino_of(dir), name))
		return;
	struct whereabouts *w = mem_alloc(sizeof(*w) + name.len);

	*w = (struct whereabouts){ino_of(dir), name.len};
	memcpy(w->name, name.data, name.len);
	whereabouts_forget(c, inode);
	inode->whereabouts = w;
	c->cache_bytes += sizeof(*w) + w->length;
}

void whereabouts_forget(struct client *c, struct inode *inode)
{
	if (inode->whereabouts)
		c->cache_bytes -= sizeof(*inode->whereabouts) + inode->whereabouts->length;
	free(inode->whereabouts);
	inode->whereabouts = NULL;
}

bool whereabouts_differ(const struct inode *inode, const struct inode *dir)
{
	return inode->whereabouts && inode->references && inode->whereabouts->dir != ino_of(dir);
}

/* Dropping another directory's entry would detach whatever is mounted on it. */
static bool has_successor(struct client *c, const struct inode *dir, struct slice name)
{
	struct entry_record entry;
	const struct inode *there =
		name_resolve(c, dir, name, &entry) && entry.ino ? inode_find(c, entry.ino) : NULL;

	return there && there->references && is_at(there, ino_of(dir), name);
}

void whereabouts_vacate(struct client *c, struct inode *inode)
{
	uint8_t text[NAME_LENGTH_MAX];
	struct slice name = {text, inode->whereabouts->length};
	struct inode *dir = shed_find(c, inode->whereabouts->dir);

	memcpy(text, inode->whereabouts->name, name.len);
	whereabouts_forget(c, inode);
	if (dir && !has_successor(c, dir, name))
		front_revoke_name_within(c, dir, name, VACATE_PATIENCE);
}

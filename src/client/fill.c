/*
 * A small file whose bytes are already here is given to the front as it is opened, which saves the
 * program the round trip of its read.
 *
 * The front takes such pages whatever it has been told since, and locks them to do so. So they are
 * given only through the file's one handle, while opens, writes and recalls wait.
 */
#include "client/front.h"
#include "client/inodes.h"
#include "client/wait.h"

#define FILL_MAX (64 * KIB)

static bool undisturbed(const struct client *c, const struct inode *inode)
{
	return inode->valid && inode->files.next == inode->files.prev && !inode_has_writes(inode) &&
	       !inode->recalling && !inode->yielding && !inode->invalidating && clock_now() < c->valid_until;
}

static void give(struct client *c, struct inode *inode, const struct client_data *data)
{
	const struct client_front *front = c->front; /* which outlives its own call */
	uint64_t turn = inode->turns;

	inode->filling = inode->recalling = inode->yielding = true;
	lock_drop(&c->lock);
	front->give_pages(front->context, ino_of(inode), data->parts, data->count);
	lock_take(&c->lock);
	/* The end of a session waits for nobody, nor does a move of our own that ends the lease. */
	if (inode->turns != turn || !inode->has_pages) {
		inode->has_pages = true;
		front_revoke_inode(c, inode);
	}
	inode->filling = inode->recalling = inode->yielding = false;
	note_progress(c);
}

void client_fill(struct client *c, struct client_file *f)
{
	struct inode *inode = f->inode;
	struct client_data data;

	if (!f->at_hand)
		return;
	lock_take(&c->lock);
	uint64_t turn = inode->turns, size = inode->attr.size;
	bool wanted = size <= FILL_MAX && !inode->has_pages && undisturbed(c, inode);

	lock_drop(&c->lock);
	ssize_t got = wanted ? client_read(c, f, 0, size, &data) : -1;

	if (got < 0)
		return;
	lock_take(&c->lock);
	if (inode->turns == turn && inode->has_pages && undisturbed(c, inode))
		give(c, inode, &data);
	lock_drop(&c->lock);
	client_read_done(c, &data);
}

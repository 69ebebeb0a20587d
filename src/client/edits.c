#include "client/edits.h"

#include "client/calls.h"
#include "client/cluster.h"
#include "client/extents.h"
#include "client/front.h"
#include "client/inodes.h"
#include "client/log.h"
#include "client/lookup.h"
#include "client/runs.h"
#include "client/write.h"
#include "format/layout.h"

#include <errno.h>

static void log_edit(struct client *c, struct inode *inode, struct change *change)
{
	const struct attr_edit *edit = &change->edit;

	attr_apply_edit(&inode->attr, edit, change->when);
	if (edit->fields & SET_SIZE)
		extents_put_hole(c, &inode->map, edit->size, FILE_SIZE_MAX);
	if (edit->fields & SET_LAYOUT)
		inode_set_extra(inode, edit->layout);
	inode->edited = log_add(c, inode, change);
}

static int edit_dir(struct client *c, struct inode *dir, struct change *change)
{
	/* Every client must hear of a new default for the root, and only a request tells them. */
	bool announce = ino_of(dir) == INO_ROOT && (change->edit.fields & SET_LAYOUT);
	int rc = change->edit.fields & SET_SIZE ? -EISDIR : log_wait_room(c);

	if (rc < 0)
		return rc;
	if (inode_owned(dir) && !announce) {
		log_edit(c, dir, change);
		return 0;
	}
	struct call *call = call_new(c, MDS_CHANGE, &(struct mds_request){.change = *change});

	call_involve(c, call, dir);
	rc = call_run(c, call, NEVER);
	call_free(c, call);
	return rc;
}

static int check_file_edit(const struct inode *inode, const struct attr_edit *edit)
{
	if ((edit->fields & (SET_SIZE | SET_LAYOUT)) && !S_ISREG(inode->attr.mode))
		return -EINVAL;
	if ((edit->fields & SET_LAYOUT) && (inode->attr.size || (inode->attr.flags & ATTR_LAYOUT_CHOSEN)))
		return -EEXIST;
	return 0;
}

static int edit_file(struct client *c, struct inode *inode, struct change *change)
{
	int rc = write_begin(c, inode, 0, 0);

	if (rc < 0)
		return rc;
	rc = check_file_edit(inode, &change->edit);
	/* Earlier writes must not come after the cut, in the log or in our map. */
	if (rc == 0 && (change->edit.fields & SET_SIZE))
		rc = runs_flush(c, inode, RUNS_COMMITTED);
	if (rc == 0 && !inode->valid)
		rc = -EIO; /* those writes, or the session, were lost */
	change->when = stamp_now();
	if (rc == 0)
		log_edit(c, inode, change);
	write_end(c, inode);
	return rc;
}

int edit_drop_setid(struct client *c, struct inode *inode)
{
	int rc = write_begin(c, inode, 0, 0);

	if (rc < 0)
		return rc;
	struct attr_edit edit = {.fields = SET_MODE, .mode = inode->attr.mode & ~setid_bits(inode)};

	log_edit(c, inode,
		 &(struct change){
			 .kind = CHANGE_EDIT, .ino = ino_of(inode), .edit = edit, .when = stamp_now()});
	write_end(c, inode);
	front_revoke_attr(c, inode);
	return 0;
}

static int edit_inode(struct client *c, struct inode *inode, const struct attr_edit *edit)
{
	struct change change = {
		.kind = CHANGE_EDIT, .ino = ino_of(inode), .edit = *edit, .when = stamp_now()};
	struct layout layout;

	if (c->config.read_only)
		return -EROFS;
	if ((edit->fields & SET_SIZE) && edit->size > FILE_SIZE_MAX)
		return -EFBIG;
	if ((edit->fields & ~SET_ALL) || edit->atime.nsec >= SECOND || edit->mtime.nsec >= SECOND ||
	    (edit->layout.len && layout_decode(edit->layout, &layout) < 0))
		return -EINVAL;
	return is_dir(inode) ? edit_dir(c, inode, &change) : edit_file(c, inode, &change);
}

int client_edit(struct client *c, uint64_t ino, const struct attr_edit *edit, struct client_entry *out)
{
	struct inode *inode;

	lock_take(&c->lock);
	int rc = lookup_referenced(c, ino, &inode);

	if (rc == 0 && (rc = edit_inode(c, inode, edit)) == 0) {
		front_hand_attr(c, inode, out);
		front_withhold_attr(out);
	}
	inode_unpin(c, inode);
	lock_drop(&c->lock);
	return rc;
}

int client_set_layout(struct client *c, uint64_t ino, struct slice layout)
{
	struct inode *inode;

	lock_take(&c->lock);
	int rc = lookup_referenced(c, ino, &inode);

	if (rc == 0 &&
	    (rc = edit_inode(c, inode, &(struct attr_edit){.fields = SET_LAYOUT, .layout = layout})) == 0)
		rc = log_wait(c, inode->edited);
	inode_unpin(c, inode);
	lock_drop(&c->lock);
	return rc;
}

int client_get_layout(struct client *c, uint64_t ino, struct client_layout *out)
{
	struct inode *inode;

	*out = (struct client_layout){0};
	lock_take(&c->lock);
	(void)cluster_refresh(c, NULL); /* the count that we have will do */
	int rc = lookup_referenced(c, ino, &inode);

	if (rc == 0 && (rc = lookup_attr(c, inode, NEVER)) == 0) {
		out->attr = inode->attr;
		out->target_count = c->target_count;
		if (!S_ISLNK(inode->attr.mode))
			buf_append(&out->own, inode->extra.data, inode->extra.len);
		buf_append(&out->fs_default, c->root_layout.data, c->root_layout.len);
	}
	inode_unpin(c, inode);
	lock_drop(&c->lock);
	return rc;
}

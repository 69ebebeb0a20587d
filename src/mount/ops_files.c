/* Requests on open files. */
#include "client/activity.h"
#include "client/takeover.h"
#include "mount/loop.h"
#include "mount/meter.h"
#include "mount/pacing.h"
#include "mount/serving.h"
#include "mount/squashed.h"

#include <errno.h>
#include <unistd.h>

#define CREATE_RACES_MAX 64

static int open_handle(struct client *c, uint64_t ino, struct fuse_file_info *fi)
{
	int access = fi->flags & O_ACCMODE;
	/* The page cache would only slow a writer down, and would split an append. */
	bool uncached = access == O_WRONLY || (access == O_RDWR && (fi->flags & O_APPEND));
	struct client_file *f;
	unsigned flags = (access != O_RDONLY ? OPEN_WRITE : 0) | (uncached ? OPEN_UNCACHED : 0) |
			 (fi->flags & O_DSYNC ? OPEN_SYNC : 0) | (fi->flags & O_ASYNC ? OPEN_ASIDE : 0);
	int rc = client_file_open(c, ino, flags, &f);

	if (rc < 0)
		return rc;
	fi->fh = client_file_publish(f, loop_request_id());
	meter_note_dir(client_file_dir(f));
	fi->direct_io = uncached;
	fi->keep_cache = true;
#if FUSE_MAJOR_VERSION > 3 || FUSE_MINOR_VERSION >= 11
	fi->noflush = access == O_RDONLY && !client_file_needs_flush(c, f) && !pacing_caps_bytes(c);
#endif
	return 0;
}

static void op_open(fuse_req_t req, fuse_ino_t node, struct fuse_file_info *fi)
{
	struct client *c = serving(req);
	int rc = squashed_may_open(req, node, fi->flags) ?: open_handle(c, ino_of_node(req, node), fi);

	if (rc == 0 && !(fi->flags & (O_DIRECT | O_TRUNC)) && !pacing_caps_bytes(c))
		client_fill(c, file_of(fi));
	if (rc < 0)
		reply_status(req, rc);
	else if (fuse_reply_open(answering(req), fi) < 0)
		client_file_close(c, file_of(fi));
}

/* Supplementary groups are unknown here, and ACLs are left to the kernel, so this errs towards no. */
static bool surely_permitted(const struct attr *a, const struct client_new *who, int flags)
{
	int access = flags & O_ACCMODE;
	uint32_t wanted = (access != O_WRONLY ? 4 : 0) | (access != O_RDONLY || (flags & O_TRUNC) ? 2 : 0);
	uint32_t given = who->uid == a->uid   ? a->mode >> 6
			 : who->gid == a->gid ? a->mode >> 3
					      : a->mode & a->mode >> 3;

	return who->uid == 0 ||
	       ((given & wanted) == wanted && (who->uid == a->uid || !(a->flags & ATTR_ACL)));
}

/*
 * Another client made the name after the kernel found it missing. The kernel checks nothing about a
 * file that it thinks it has created, so anything doubtful gets ESTALE, which has it look again.
 */
static int take_existing(struct client *c, uint64_t dir, struct slice name, const struct client_new *who,
			 int flags, struct client_entry *e)
{
	int rc = client_lookup(c, dir, name, e);

	if (rc < 0 || !e->attr.ino)
		return rc < 0 ? rc : -EEXIST;
	uint64_t ino = e->attr.ino;
	uint32_t drops = EDIT_DROP_CAPABILITY | (loop_drops_setid() ? EDIT_DROP_SETID : 0);

	e->attr_timeout = 0; /* the kernel would take these even after an invalidation */
	if (!S_ISREG(e->attr.mode) || !surely_permitted(&e->attr, who, flags))
		rc = -ESTALE;
	else if (flags & O_TRUNC)
		rc = client_edit(c, ino, &(struct attr_edit){.fields = SET_SIZE | drops}, e);
	if (rc < 0)
		client_forget(c, ino, 1);
	return rc;
}

static void op_create(fuse_req_t req, fuse_ino_t parent, const char *name, mode_t mode,
		      struct fuse_file_info *fi)
{
	struct client_new what = {.mode = S_IFREG | (mode & 07777), .umask = fuse_req_ctx(req)->umask};
	struct client *c = serving(req);
	uint64_t dir = ino_of_node(req, parent);
	struct client_entry e;
	int rc = squashed_may_create(req, parent, &what) ?: client_create(c, dir, slice_of(name), &what, &e);

	for (int race = 0; rc == -EEXIST && !(fi->flags & O_EXCL); race++) {
		rc = race < CREATE_RACES_MAX ? take_existing(c, dir, slice_of(name), &what, fi->flags, &e)
					     : -ESTALE;
		if (rc == -EEXIST)
			rc = client_create(c, dir, slice_of(name), &what, &e);
	}
	if (rc == 0 && (rc = open_handle(c, e.attr.ino, fi)) < 0)
		client_forget(c, e.attr.ino, 1);
	if (rc != 0) {
		reply_status(req, rc);
		return;
	}
	struct fuse_entry_param param = entry_param(req, &e);

	if (fuse_reply_create(answering(req), &param, fi) < 0) {
		client_file_close(c, file_of(fi));
		client_forget(c, e.attr.ino, 1);
	}
}

/*
 * sendfile and mappings do not ask for the size, so after another mount's truncation the kernel reads
 * ahead past the end. It takes the first short answer for the end, even an empty one from far beyond, and
 * shows zeros up to there. Refused, it asks again for just a page that is wanted.
 */
static bool reads_ahead(size_t size, const struct fuse_file_info *fi)
{
	return size > (size_t)getpagesize() && !fi->lock_owner && !(fi->flags & O_DIRECT);
}

static void op_read(fuse_req_t req, fuse_ino_t node, size_t size, off_t offset, struct fuse_file_info *fi)
{
	struct client *c = serving_watched(req);
	struct client_data data;
	/* A short answer would be taken for the end of the file. */
	ssize_t rc = size > CLIENT_IO_MAX ? -EIO : client_read(c, file_of(fi), (uint64_t)offset, size, &data);

	(void)node;
	if (rc < 0) {
		reply_status(req, (int)rc);
		return;
	}
	meter_note_bytes((size_t)rc);
	if (rc == 0 && reads_ahead(size, fi))
		reply_status(req, -ENODATA);
	else
		fuse_reply_iov(answering(req), data.parts, data.count);
	client_read_done(c, &data);
}

static void op_write(fuse_req_t req, fuse_ino_t node, const char *bytes, size_t size, off_t offset,
		     struct fuse_file_info *fi)
{
	unsigned flags = fi->flags & O_APPEND ? WRITE_APPEND : 0;

	(void)node;
	if (fi->writepage)
		flags = WRITE_FROM_MAPPING;
	else if (loop_drops_setid() || identity_of(req).squashed)
		flags |= WRITE_DROP_SETID;
	/* A mapping's pages outlive the process that happens to be writing them back, and are not
	 * offered again after a failure. */
	struct client *c = fi->writepage ? serving_patiently(req) : serving_watched(req);
	ssize_t rc = client_write(c, file_of(fi), (uint64_t)offset,
				  (struct slice){(const uint8_t *)bytes, size}, flags);
	/* The kernel syncs only what went through its cache. Other writes name a lock owner. */
	int synced = rc > 0 && (fi->flags & O_DSYNC) && fi->lock_owner ? client_fsync(c, file_of(fi)) : 0;

	meter_note_bytes(rc > 0 ? (size_t)rc : 0);
	if (synced < 0)
		rc = synced;
	if (rc < 0)
		reply_status(req, (int)rc);
	else
		fuse_reply_write(answering(req), (size_t)rc);
}

static void op_flush(fuse_req_t req, fuse_ino_t node, struct fuse_file_info *fi)
{
	(void)node;
	reply_status(req, client_file_flush(serving_watched(req), file_of(fi), fi->lock_owner));
}

static void op_release(fuse_req_t req, fuse_ino_t node, struct fuse_file_info *fi)
{
	(void)node;
	client_file_publish(file_of(fi), 0);
	client_file_close(serving(req), file_of(fi));
	reply_status(req, 0);
}

static void op_fsync(fuse_req_t req, fuse_ino_t node, int data_only, struct fuse_file_info *fi)
{
	(void)node, (void)data_only;
	reply_status(req, client_fsync(serving(req), file_of(fi)));
}

void ops_add_files(struct fuse_lowlevel_ops *ops)
{
	ops->open = ops->opendir = op_open;
	ops->create = op_create;
	ops->read = op_read;
	ops->write = op_write;
	ops->flush = op_flush;
	ops->release = ops->releasedir = op_release;
	ops->fsync = ops->fsyncdir = op_fsync;
}

#include "mount/resent.h"

#include "client/takeover.h"

#include <errno.h>
#include <unistd.h>

#define NOTIFY_RESEND 7

bool resent_ask(int device)
{
	const struct fuse_out_header notice = {.len = sizeof(notice), .error = NOTIFY_RESEND};

	return write(device, &notice, sizeof(notice)) == sizeof(notice);
}

/* Any other may have made its change, and must not make it twice. */
static bool repeatable(const struct fuse_in_header *in)
{
	switch (in->opcode) {
	case FUSE_LOOKUP:
	case FUSE_GETATTR:
	case FUSE_READLINK:
	case FUSE_GETXATTR:
	case FUSE_LISTXATTR:
	case FUSE_STATFS:
	case FUSE_OPEN:
	case FUSE_OPENDIR:
	case FUSE_READ:
	case FUSE_READDIR:
	case FUSE_READDIRPLUS:
	case FUSE_LSEEK:
	case FUSE_POLL:
	case FUSE_GETLK:
	case FUSE_SETLK:
	case FUSE_SETLKW:
	case FUSE_INTERRUPT:
		return true;
	case FUSE_WRITE: /* a mapping's page, which may be written back any number of times */
		return ((const struct fuse_write_in *)(in + 1))->write_flags & FUSE_WRITE_CACHE;
	default:
		return false;
	}
}

bool resent_admit(struct client *c, const struct fuse_in_header *in, int *status)
{
	*status = 0;
	if (in->opcode == FUSE_RELEASE || in->opcode == FUSE_RELEASEDIR)
		return client_file_is_published(c, ((const struct fuse_release_in *)(in + 1))->fh);
	if (in->opcode == FUSE_OPEN || in->opcode == FUSE_OPENDIR || in->opcode == FUSE_CREATE)
		client_close_undelivered(c, in->unique & ~REQUEST_RESENT);
	*status = -EIO;
	if (in->opcode == FUSE_FSYNC || in->opcode == FUSE_FSYNCDIR)
		return !client_file_was_told(c, ((const struct fuse_fsync_in *)(in + 1))->fh);
	if (in->opcode == FUSE_FLUSH) /* which syncs, with sync_on_close; RELEASE drops its locks too */
		return !client_file_was_told(c, ((const struct fuse_flush_in *)(in + 1))->fh);
	return repeatable(in);
}

/* Requests for advisory locks. With localflock the kernel keeps these to itself. */
#include "mount/loop.h"
#include "mount/serving.h"

#include <errno.h>
#include <sys/file.h>

static bool refused(fuse_req_t req)
{
	const struct mount_session *s = fuse_req_userdata(req);

	if (s->features.locks == MOUNT_NOFLOCK)
		reply_status(req, -ENOSYS);
	return s->features.locks == MOUNT_NOFLOCK;
}

static struct file_lock range_lock(const struct fuse_file_info *fi, const struct flock *l)
{
	return (struct file_lock){
		.family = LOCK_FAMILY_RANGE,
		.owner = fi->lock_owner,
		.pid = (uint32_t)l->l_pid,
		.start = (uint64_t)l->l_start,
		.end = l->l_len ? (uint64_t)l->l_start + (uint64_t)l->l_len : LOCK_END,
		.mode = l->l_type == F_WRLCK   ? LOCK_MODE_SOLE
			: l->l_type == F_RDLCK ? LOCK_MODE_SHARED
					       : LOCK_MODE_NONE,
	};
}

static void op_getlk(fuse_req_t req, fuse_ino_t node, struct fuse_file_info *fi, struct flock *l)
{
	static const short types[] = {
		[LOCK_MODE_NONE] = F_UNLCK, [LOCK_MODE_SHARED] = F_RDLCK, [LOCK_MODE_SOLE] = F_WRLCK};
	struct file_lock lock = range_lock(fi, l);

	(void)node;
	if (refused(req))
		return;
	int rc = client_test_lock(serving(req), file_of(fi), &lock);

	if (rc < 0) {
		reply_status(req, rc);
		return;
	}
	l->l_type = types[lock.mode];
	l->l_start = (off_t)lock.start;
	l->l_len = lock.end == LOCK_END ? 0 : (off_t)(lock.end - lock.start);
	l->l_pid = (pid_t)lock.pid;
	fuse_reply_lock(answering(req), l);
}

/* A wait that ends with no signal was withdrawn for an upgrade, which may since have been called off. */
static void take(fuse_req_t req, struct fuse_file_info *fi, const struct file_lock *lock, bool wait)
{
	const struct mount_session *s = fuse_req_userdata(req);
	int rc;

	while ((rc = client_lock(serving(req), file_of(fi), lock, wait)) == -EINTR && wait &&
	       !fuse_req_interrupted(req) && !s->stopping) {
		if (loop_park()) {
			fuse_reply_none(answering(req));
			return;
		}
	}
	reply_status(req, rc);
}

static void op_setlk(fuse_req_t req, fuse_ino_t node, struct fuse_file_info *fi, struct flock *l, int wait)
{
	struct file_lock lock = range_lock(fi, l);

	(void)node;
	if (!refused(req))
		take(req, fi, &lock, wait);
}

static void op_flock(fuse_req_t req, fuse_ino_t node, struct fuse_file_info *fi, int how)
{
	struct file_lock lock = {
		.family = LOCK_FAMILY_FLOCK,
		.owner = fi->lock_owner,
		.pid = (uint32_t)fuse_req_ctx(req)->pid,
		.end = LOCK_END,
		.mode = how & LOCK_EX	? LOCK_MODE_SOLE
			: how & LOCK_SH ? LOCK_MODE_SHARED
					: LOCK_MODE_NONE,
	};

	(void)node;
	if (!refused(req))
		take(req, fi, &lock, !(how & LOCK_NB));
}

void ops_add_locks(struct fuse_lowlevel_ops *ops)
{
	ops->getlk = op_getlk;
	ops->setlk = op_setlk;
	ops->flock = op_flock;
}

#include "oss/disk.h"

#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/statvfs.h>
#include <unistd.h>

static int system_open(struct disk *d, int dirfd, const char *path, int flags)
{
	int fd = openat(dirfd, path, flags | O_CLOEXEC, 0600);

	(void)d;
	return fd < 0 ? -errno : fd;
}

static ssize_t system_read(struct disk *d, int fd, void *into, size_t len, uint64_t offset)
{
	(void)d;
	return file_pread_all(fd, into, len, offset);
}

static ssize_t system_splice(struct disk *d, int fd, int pipe_fd, size_t len, uint64_t offset)
{
	ssize_t n = splice(fd, &(off64_t){(off64_t)offset}, pipe_fd, NULL, len, SPLICE_F_NONBLOCK);

	(void)d;
	return n < 0 ? -errno : n;
}

static int system_write(struct disk *d, int fd, const void *data, size_t len, uint64_t offset)
{
	(void)d;
	return file_pwrite_all(fd, data, len, offset);
}

/* Not fdatasync, which need not cover a punch or a directory, and saves nothing on an append. */
static int system_sync(struct disk *d, int fd)
{
	(void)d;
	return fsync(fd) < 0 ? -errno : 0;
}

static int system_allocate(struct disk *d, int fd, int mode, uint64_t offset, uint64_t len)
{
	(void)d;
	while (fallocate(fd, mode, (off_t)offset, (off_t)len) < 0) {
		if (errno != EINTR)
			return -errno;
	}
	return 0;
}

static int system_space(struct disk *d, int fd, uint64_t *size, uint64_t *available)
{
	struct statvfs s;

	(void)d;
	if (fstatvfs(fd, &s) < 0)
		return -errno;
	*size = (uint64_t)s.f_blocks * s.f_frsize;
	*available = (uint64_t)s.f_bavail * s.f_frsize;
	return 0;
}

struct disk *disk_system(void)
{
	static const struct disk_ops ops = {
		.open = system_open,
		.read = system_read,
		.splice = system_splice,
		.write = system_write,
		.sync = system_sync,
		.allocate = system_allocate,
		.space = system_space,
	};
	static struct disk system = {&ops};

	return &system;
}

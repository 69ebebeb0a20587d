/* The disk cache's one file. Its pages never stay in memory, since the kernel has them as the files'. */
#include "base/file.h"
#include "client/diskcache_state.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define FILE_NAME "sheen.cache"

static int open_in(const char *dir)
{
	/* Not its parents, or a disk that is not mounted would have its cache put on the one beneath. */
	if (mkdir(dir, 0700) < 0 && errno != EEXIST)
		return -errno;
	int dirfd = open(dir, O_PATH | O_DIRECTORY | O_CLOEXEC);

	if (dirfd < 0)
		return -errno;
	int fd = openat(dirfd, FILE_NAME, O_RDWR | O_CREAT | O_NOFOLLOW | O_NOCTTY | O_CLOEXEC, 0600);

	int rc = fd < 0 ? -errno : fd;

	close(dirfd);
	return rc;
}

static int cannot_use(const struct diskcache *d, int rc, struct fault *f)
{
	return fault_set(f, rc, "cannot use %s/" FILE_NAME " as a disk cache: %s; check cache_dir",
			 d->config.dir, strerror(-rc));
}

static int take_over(struct diskcache *d, int fd, struct fault *f)
{
	uint64_t capacity = (uint64_t)d->zone_count * ZONE_SIZE;
	struct stat st;

	if (fstat(fd, &st) < 0)
		return cannot_use(d, -errno, f);
	/* Whoever else can write it could plant data, and may have it open already. */
	if (!S_ISREG(st.st_mode) || st.st_uid != geteuid() || st.st_nlink != 1 || (st.st_mode & 077))
		return fault_set(f, -EPERM,
				 "%s/" FILE_NAME
				 " is not private to this user; remove it, or change cache_dir",
				 d->config.dir);
	if (flock(fd, LOCK_EX | LOCK_NB) < 0)
		return errno != EWOULDBLOCK
			       ? cannot_use(d, -errno, f)
			       : fault_set(
					 f, -EWOULDBLOCK,
					 "another mount is using the disk cache in %s, so this one has none "
					 "until that ends; give each its own cache_dir",
					 d->config.dir);
	if (fstat(fd, &st) < 0 || ((uint64_t)st.st_size > capacity && ftruncate(fd, (off_t)capacity) < 0))
		return cannot_use(d, -errno, f);
	d->direct = fcntl(fd, F_SETFL, O_DIRECT) == 0;
	if (!d->direct)
		posix_fadvise(fd, 0, 0, POSIX_FADV_RANDOM);
	d->fd = fd;
	return (int)(ROUND_UP(MIN((uint64_t)st.st_size, capacity), ZONE_SIZE) / ZONE_SIZE);
}

int cache_file_open(struct diskcache *d, struct fault *f)
{
	int fd = open_in(d->config.dir);

	if (fd < 0)
		return cannot_use(d, fd, f);
	int rc = take_over(d, fd, f);

	if (rc < 0)
		close(fd);
	return rc;
}

static int transfer(struct diskcache *d, uint64_t offset, void *bytes, size_t length, bool write)
{
	ssize_t done;

	if (d->config.transfer)
		done = d->config.transfer(d->fd, bytes, length, offset, write);
	else if (!write)
		done = file_pread_all(d->fd, bytes, length, offset);
	else if ((done = file_pwrite_all(d->fd, bytes, length, offset)) == 0)
		done = (ssize_t)length;
	if (!d->direct) {
		if (write && done > 0 && fdatasync(d->fd) < 0)
			done = -errno;
		posix_fadvise(d->fd, (off_t)offset, (off_t)length, POSIX_FADV_DONTNEED);
	}
	return done < 0 ? (int)done : (size_t)done < length ? -ENODATA : 0;
}

int cache_file_read(struct diskcache *d, uint32_t zone, uint32_t offset, void *into, size_t length)
{
	return transfer(d, (uint64_t)zone * ZONE_SIZE + offset, into, length, false);
}

int cache_file_write(struct diskcache *d, uint32_t zone, uint32_t offset, void *from, size_t length)
{
	return transfer(d, (uint64_t)zone * ZONE_SIZE + offset, from, length, true);
}

/* A direct write that had to allocate would lock readers out of the file until it was done. */
int cache_file_reserve(struct diskcache *d, uint32_t zone)
{
	return fallocate(d->fd, 0, (off_t)zone * ZONE_SIZE, ZONE_SIZE) < 0 && errno != EOPNOTSUPP ? -errno
												  : 0;
}

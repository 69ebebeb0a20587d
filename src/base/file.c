#include "base/file.h"

#include "base/failpoint.h"
#include "base/mem.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* A NULL offset means the descriptor's own position. */
static int write_fully(int fd, const uint8_t *data, size_t len, const uint64_t *offset)
{
	size_t done = 0;

	while (done < len) {
		ssize_t n = offset ? pwrite(fd, data + done, len - done, (off_t)(*offset + done))
				   : write(fd, data + done, len - done);

		if (n > 0)
			done += (size_t)n;
		else if (n == 0)
			return -EIO;
		else if (errno != EINTR)
			return -errno;
	}
	return 0;
}

static ssize_t read_fully(int fd, uint8_t *into, size_t len, const uint64_t *offset)
{
	size_t done = 0;

	while (done < len) {
		ssize_t n = offset ? pread(fd, into + done, len - done, (off_t)(*offset + done))
				   : read(fd, into + done, len - done);

		if (n > 0)
			done += (size_t)n;
		else if (n == 0)
			break;
		else if (errno != EINTR)
			return -errno;
	}
	return (ssize_t)done;
}

int file_write_all(int fd, const void *data, size_t len)
{
	return write_fully(fd, data, len, NULL);
}

int file_pwrite_all(int fd, const void *data, size_t len, uint64_t offset)
{
	return write_fully(fd, data, len, &offset);
}

ssize_t file_read_all(int fd, void *into, size_t len)
{
	return read_fully(fd, into, len, NULL);
}

ssize_t file_pread_all(int fd, void *into, size_t len, uint64_t offset)
{
	return read_fully(fd, into, len, &offset);
}

int file_load_fd(int fd, size_t limit, struct buf *out)
{
	const size_t step = 4096;

	/* Files in /proc and pipes have no size to ask for. */
	out->len = 0;
	for (;;) {
		ssize_t n = file_read_all(fd, buf_extend(out, step), step);

		out->len -= step - (size_t)MAX(n, 0);
		if (n < 0)
			return (int)n;
		if (out->len > limit)
			return -EFBIG;
		if ((size_t)n < step) {
			out->data[out->len] = '\0';
			return 0;
		}
	}
}

int file_load(int dirfd, const char *path, size_t limit, struct buf *out)
{
	int fd = openat(dirfd, path, O_RDONLY | O_CLOEXEC | O_NOCTTY);

	if (fd < 0)
		return -errno;
	int rc = file_load_fd(fd, limit, out);
	close(fd);
	return rc;
}

int file_sync_dir(int dirfd, const char *path)
{
	int fd = openat(dirfd, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (fd < 0)
		return -errno;
	int rc = fsync(fd) < 0 ? -errno : 0;
	close(fd);
	return rc;
}

static int sync_parent(int dirfd, const char *path)
{
	char *copy = mem_strdup(path);
	int rc = file_sync_dir(dirfd, dirname(copy));

	free(copy);
	return rc;
}

int file_replace(int dirfd, const char *path, const void *data, size_t len, mode_t mode)
{
	char draft[PATH_MAX];

	if (snprintf(draft, sizeof(draft), "%s.new", path) >= (int)sizeof(draft))
		return -ENAMETOOLONG;
	/* A leftover is never reused: it may be a link, or open to a reader who must not see this. */
	unlinkat(dirfd, draft, 0);
	int fd = openat(dirfd, draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (fd < 0)
		return -errno;
	int rc = file_write_all(fd, data, len);
	failpoint_before(STEP_REPLACE_FILE);
	if (rc == 0 && (fchmod(fd, mode) < 0 || fsync(fd) < 0 || renameat(dirfd, draft, dirfd, path) < 0))
		rc = -errno;
	failpoint_after(STEP_REPLACE_FILE);
	close(fd);
	if (rc < 0) {
		unlinkat(dirfd, draft, 0);
		return rc;
	}
	return sync_parent(dirfd, path);
}

static int make_dir(int dirfd, const char *path, mode_t mode)
{
	struct stat st;

	failpoint_before(STEP_MAKE_DIRECTORY);
	if (mkdirat(dirfd, path, mode) == 0) {
		failpoint_after(STEP_MAKE_DIRECTORY);
		return sync_parent(dirfd, path);
	}
	int rc = -errno;
	if (fstatat(dirfd, path, &st, 0) < 0)
		return rc;
	return S_ISDIR(st.st_mode) ? 0 : -ENOTDIR;
}

int file_make_dirs(int dirfd, const char *path, mode_t mode)
{
	char *copy = mem_strdup(path);
	int rc = 0;

	for (char *slash = copy + strspn(copy, "/"); rc == 0 && (slash = strchr(slash, '/')); slash++) {
		if (slash[strspn(slash, "/")] == '\0')
			break;
		*slash = '\0';
		rc = make_dir(dirfd, copy, 0755);
		*slash = '/';
	}
	free(copy);
	return rc < 0 ? rc : make_dir(dirfd, path, mode);
}

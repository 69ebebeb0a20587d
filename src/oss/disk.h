/* disk.h: the system calls by which segments are stored, so that a test can make them fail. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

struct disk {
	const struct disk_ops *ops;
};

/* All are thread-safe, and fail with a negative errno. */
struct disk_ops {
	/* As openat. Returns the descriptor, which the caller closes. */
	int (*open)(struct disk *d, int dirfd, const char *path, int flags);
	/* Returns the bytes read, which fall short only at the end of the file. */
	ssize_t (*read)(struct disk *d, int fd, void *into, size_t len, uint64_t offset);
	/* Optional. Puts the range's pages of the page cache in an empty pipe. Returns how many bytes. */
	ssize_t (*splice)(struct disk *d, int fd, int pipe_fd, size_t len, uint64_t offset);
	/* After a failure the range may be partly written. */
	int (*write)(struct disk *d, int fd, const void *data, size_t len, uint64_t offset);
	/* On 0, a file's finished writes and punches, or a directory's entries, survive power loss. */
	int (*sync)(struct disk *d, int fd);
	/* As fallocate. */
	int (*allocate)(struct disk *d, int fd, int mode, uint64_t offset, uint64_t len);
	/* The size of fd's file system, and how much of it anyone may still use, in bytes. */
	int (*space)(struct disk *d, int fd, uint64_t *size, uint64_t *available);
};

/* The kernel's own. */
struct disk *disk_system(void);

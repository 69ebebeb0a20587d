/* file.h: whole reads and writes of local files, and changes that survive power loss. */
#pragma once

#include "base/wire.h"

#include <sys/types.h>

/* Both return 0 once every byte is written. After a failure some may have been. */
int file_write_all(int fd, const void *data, size_t len);
int file_pwrite_all(int fd, const void *data, size_t len, uint64_t offset);
/* Both return the bytes read, which fall short only at the end of the file. */
ssize_t file_read_all(int fd, void *into, size_t len);
ssize_t file_pread_all(int fd, void *into, size_t len, uint64_t offset);

/*
 * Both replace out's contents with the rest of the file, or fail with -EFBIG if that exceeds limit.
 * On 0 a NUL follows the contents, outside out->len. The caller frees out even after a failure.
 * Here and below, dirfd may be AT_FDCWD and path may hold slashes.
 */
int file_load(int dirfd, const char *path, size_t limit, struct buf *out);
int file_load_fd(int fd, size_t limit, struct buf *out);

/*
 * A crash leaves the old contents or the new, and on 0 the new are durable. mode is exact, whatever
 * the umask. Works through "PATH.new", so one caller per path at a time.
 */
int file_replace(int dirfd, const char *path, const void *data, size_t len, mode_t mode);
/* As mkdir -p. The last directory gets mode and missing parents 0755. What it creates is durable. */
int file_make_dirs(int dirfd, const char *path, mode_t mode);
/* Makes the directory's entries durable. */
int file_sync_dir(int dirfd, const char *path);

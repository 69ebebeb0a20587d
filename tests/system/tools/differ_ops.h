/*
 * differ_ops.h: the operations of the differential test.
 *
 * Each runs twice with one step: in the local directory, then through a mount. It returns a count, or -1
 * with errno set, and adds to c->seen whatever else must be the same. To add one, write its function
 * and give it a row in the table at the end.
 */
#pragma once

#include "check.h"

#include <dirent.h>
#include <limits.h>
#include <stdarg.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/xattr.h>

#define KIB 1024L
#define MIB (1024 * KIB)
#define COUNT_OF(array) (sizeof(array) / sizeof(*(array)))
#define LENGTH_MAX (5 * MIB)
#define MAPPING_SIZE (16 * MIB)
#define PLANTED_BEFORE 1000000000 /* utimens sets times below this, which no clock gives */

struct step {
	char path[320], other[320];
	off_t offset;
	size_t length;
	const uint8_t *data; /* length bytes to write */
	uint32_t choice;     /* for whatever else the operation varies */
};

struct handle {
	bool open;
	int fd, flags;
	uint8_t *mapping; /* made on first use, and kept as long as fd */
};

struct seen {
	uint8_t *bytes; /* LENGTH_MAX of them */
	size_t length;
};

struct call {
	const struct step *step;
	bool local;
	int root;
	struct handle *handle;
	struct seen *seen;
};

__attribute__((format(printf, 2, 3))) static void note(struct call *c, const char *format, ...)
{
	size_t room = LENGTH_MAX - c->seen->length;
	va_list args;

	va_start(args, format);
	int length = vsnprintf((char *)c->seen->bytes + c->seen->length, room, format, args);

	va_end(args);
	CHECK(length >= 0 && (size_t)length < room);
	c->seen->length += length;
}

/* A directory's size and link count depend on the local file system; op_readdir checks the count. */
static void note_stat(struct call *c, const struct stat *st)
{
	note(c, "mode %o", st->st_mode);
	if (!S_ISDIR(st->st_mode))
		note(c, " links %ju size %jd", (uintmax_t)st->st_nlink, (intmax_t)st->st_size);
	if (st->st_mtim.tv_sec < PLANTED_BEFORE)
		note(c, " mtime %jd.%09ld", (intmax_t)st->st_mtim.tv_sec, st->st_mtim.tv_nsec);
	note(c, "\n");
}

static long handle_open(const struct call *c, struct handle *h, int flags)
{
	/* Not every local file system has O_DIRECT, and it changes no result. */
	int fd = openat(c->root, c->step->path, c->local ? flags & ~O_DIRECT : flags, 0644);

	*h = (struct handle){.open = fd >= 0, .fd = fd, .flags = flags};
	return fd < 0 ? -1 : 0;
}

static long handle_close(struct handle *h)
{
	struct handle old = *h;

	*h = (struct handle){0};
	if (old.mapping)
		CHECK(munmap(old.mapping, MAPPING_SIZE) == 0);
	return old.open ? close(old.fd) : 0;
}

static long op_nothing(struct call *c)
{
	(void)c;
	return 0;
}

static long op_keep_open(struct call *c)
{
	static const int flags[] = {O_RDONLY,		O_RDWR,
				    O_RDWR | O_CREAT,	O_WRONLY | O_CREAT,
				    O_RDWR | O_DIRECT,	O_RDWR | O_APPEND,
				    O_WRONLY | O_APPEND};
	struct stat st;

	if (handle_close(c->handle) < 0 ||
	    handle_open(c, c->handle, flags[c->step->choice % COUNT_OF(flags)]) < 0 ||
	    fstat(c->handle->fd, &st) < 0)
		return -1;
	return S_ISREG(st.st_mode) ? 0 : handle_close(c->handle);
}

static long op_close(struct call *c)
{
	return handle_close(c->handle);
}

static long op_mkdir(struct call *c)
{
	return mkdirat(c->root, c->step->path, 0755);
}

/* No target has ".." or starts with "/", so none leads out of the tree. */
static long op_symlink(struct call *c)
{
	return symlinkat(strchr(c->step->other, '/') + 1, c->root, c->step->path);
}

static long op_readlink(struct call *c)
{
	ssize_t length = readlinkat(c->root, c->step->path, (char *)c->seen->bytes, PATH_MAX);

	c->seen->length = length < 0 ? 0 : length;
	return length;
}

static long op_link(struct call *c)
{
	return linkat(c->root, c->step->path, c->root, c->step->other, 0);
}

static long op_unlink(struct call *c)
{
	return unlinkat(c->root, c->step->path, 0);
}

static long op_rmdir(struct call *c)
{
	return unlinkat(c->root, c->step->path, AT_REMOVEDIR);
}

static long op_rename(struct call *c)
{
	long rc = renameat(c->root, c->step->path, c->root, c->step->other);

	if (rc < 0 && c->local && errno == EEXIST)
		errno = ENOTEMPTY; /* POSIX allows either */
	return rc;
}

static long op_noreplace(struct call *c)
{
	return renameat2(c->root, c->step->path, c->root, c->step->other, RENAME_NOREPLACE);
}

static long op_exchange(struct call *c)
{
	return renameat2(c->root, c->step->path, c->root, c->step->other, RENAME_EXCHANGE);
}

static long op_chmod(struct call *c)
{
	return fchmodat(c->root, c->step->path, 0700 | (c->step->choice & 077), 0);
}

static long op_fchmod(struct call *c)
{
	return fchmod(c->handle->fd, 0700 | (c->step->choice & 077));
}

static long op_utimens(struct call *c)
{
	struct timespec planted = {c->step->choice % PLANTED_BEFORE, c->step->offset};

	return utimensat(c->root, c->step->path, (struct timespec[]){planted, planted}, AT_SYMLINK_NOFOLLOW);
}

static long op_stat(struct call *c)
{
	struct stat st;

	if (fstatat(c->root, c->step->path, &st, c->step->choice & 1 ? AT_SYMLINK_NOFOLLOW : 0) < 0)
		return -1;
	note_stat(c, &st);
	return 0;
}

static long op_fstat(struct call *c)
{
	struct stat st;

	if (fstat(c->handle->fd, &st) < 0)
		return -1;
	note_stat(c, &st);
	return 0;
}

static int not_dots(const struct dirent *e)
{
	return strcmp(e->d_name, ".") != 0 && strcmp(e->d_name, "..") != 0;
}

static long op_readdir(struct call *c)
{
	struct dirent **entries;
	struct stat st;
	int dir = c->handle->fd, count = scandirat(dir, ".", &entries, not_dots, alphasort), subdirs = 0;

	if (count < 0)
		return -1;
	for (int i = 0; i < count; i++) {
		const struct dirent *e = entries[i];
		int type = e->d_type == DT_UNKNOWN && c->local ? IFTODT(stat_in(dir, e->d_name).st_mode)
							       : e->d_type;

		note(c, "%s type %d\n", e->d_name, type);
		subdirs += type == DT_DIR;
		if (c->step->choice & 1 && fstatat(dir, e->d_name, &st, AT_SYMLINK_NOFOLLOW) == 0) {
			note_stat(c, &st);
			note(c, "same inode %d\n", c->local || st.st_ino == e->d_ino);
		}
		free(entries[i]);
	}
	free(entries);
	note(c, "links %d\n", c->local ? 2 + subdirs : (int)stat_in(dir, "").st_nlink);
	return count;
}

static long op_truncate(struct call *c)
{
	return ftruncate(c->handle->fd, c->step->offset);
}

/* With O_APPEND, Linux ignores the offset. */
static long op_write(struct call *c)
{
	return pwrite(c->handle->fd, c->step->data, c->step->length, c->step->offset);
}

static long op_write_start(struct call *c)
{
	return pwrite(c->handle->fd, c->step->data, c->step->length, 0);
}

/* Records with gaps between them, which are leased ahead if another mount is writing too. */
static long op_write_strided(struct call *c)
{
	size_t record = c->step->length / 12;

	for (size_t i = 0; i < 12; i += 2)
		if (pwrite(c->handle->fd, c->step->data + i * record, record,
			   c->step->offset + (off_t)(i * record)) != (ssize_t)record)
			return -1;
	return (long)(6 * record);
}

/* After a few others, so that in a shared directory its name is reserved. */
static long op_create_in_a_row(struct call *c)
{
	char path[sizeof(c->step->path) + 2];
	struct handle h;

	for (int i = 0; i < 3; i++) {
		snprintf(path, sizeof(path), "%s~%c", c->step->path, 'a' + i);
		if (mknodat(c->root, path, S_IFREG | 0644, 0) == 0)
			CHECK(unlinkat(c->root, path, 0) == 0);
	}
	return handle_open(c, &h, O_WRONLY | O_CREAT | O_EXCL) < 0 ? -1 : handle_close(&h);
}

static long op_read(struct call *c)
{
	ssize_t length = pread(c->handle->fd, c->seen->bytes, c->step->length, c->step->offset);

	c->seen->length = length < 0 ? 0 : length;
	return length;
}

static long op_fsync(struct call *c)
{
	return c->step->choice & 1 ? fsync(c->handle->fd) : fdatasync(c->handle->fd);
}

/* Finds the part of the step's range that is in the file, and returns its length. */
static long map_range(struct call *c, bool writing, uint8_t **start)
{
	struct handle *h = c->handle;
	int access = h->flags & O_ACCMODE;
	struct stat st;

	if (fstat(h->fd, &st) < 0)
		return -1;
	off_t end = st.st_size < MAPPING_SIZE ? st.st_size : MAPPING_SIZE, left = end - c->step->offset;

	/* A descriptor that appends goes round the page cache, and older kernels will not map it. */
	if (!S_ISREG(st.st_mode) || left <= 0 || (h->flags & O_APPEND) || access == O_WRONLY ||
	    (writing && access == O_RDONLY))
		return 0;
	if (!h->mapping) {
		void *mapping = mmap(NULL, MAPPING_SIZE, PROT_READ | (access == O_RDWR ? PROT_WRITE : 0),
				     MAP_SHARED, h->fd, 0);

		if (mapping == MAP_FAILED)
			return -1;
		h->mapping = mapping;
	}
	*start = h->mapping + c->step->offset;
	return left < (off_t)c->step->length ? left : (long)c->step->length;
}

static long op_map_load(struct call *c)
{
	uint8_t *start = NULL;
	long length = map_range(c, false, &start);

	if (start)
		memcpy(c->seen->bytes, start, c->seen->length = length);
	return length;
}

static long op_map_store(struct call *c)
{
	uint8_t *start = NULL;
	long length = map_range(c, true, &start);

	if (!start)
		return length;
	memcpy(start, c->step->data, length);
	/* Local file systems differ over which stores move mtime. */
	return msync(c->handle->mapping, MAPPING_SIZE, MS_SYNC) < 0 || futimens(c->handle->fd, NULL) < 0
		       ? -1
		       : length;
}

static long op_fallocate(struct call *c)
{
	const struct step *s = c->step;
	int fd = c->handle->fd, keep = s->choice & 1 ? FALLOC_FL_KEEP_SIZE : 0;
	const int punch = FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE;

	if (!(s->choice & 2))
		return fallocate(fd, s->choice & 4 ? keep : punch, s->offset, s->length);
	if (!c->local)
		return fallocate(fd, FALLOC_FL_ZERO_RANGE | keep, s->offset, s->length);
	/* Not every local file system can zero a range. */
	return fallocate(fd, punch, s->offset, s->length) < 0 ? -1
							      : fallocate(fd, keep, s->offset, s->length);
}

/* File systems differ over where holes are, so this reads round them and compares the bytes. */
static long op_read_sparse(struct call *c)
{
	int fd = c->handle->fd;
	struct stat st = stat_in(fd, "");
	off_t end = !S_ISREG(st.st_mode) ? 0 : st.st_size < LENGTH_MAX ? st.st_size : LENGTH_MAX;

	if ((c->handle->flags & O_ACCMODE) == O_WRONLY || (c->handle->flags & O_DIRECT))
		return 0;
	memset(c->seen->bytes, 0, c->seen->length = end);
	for (off_t at = 0, hole; at < end; at = hole) {
		if ((at = lseek(fd, at, SEEK_DATA)) < 0)
			return errno == ENXIO ? end : -1;
		CHECK((hole = lseek(fd, at, SEEK_HOLE)) > at);
		if (at < end && pread(fd, c->seen->bytes + at, (hole < end ? hole : end) - at, at) < 0)
			return -1;
	}
	return end;
}

static long op_clone(struct call *c)
{
	int from = openat(c->root, c->step->other, O_RDONLY);
	off_t at = c->step->choice & 1 ? c->step->choice % 5000 : 0, to_at = c->step->offset;
	long done = 0, rc = -1;

	if (from < 0)
		return -1;
	/* The kernel cuts the range at the size that it last heard of. */
	if (stat_in(from, "").st_ino == stat_in(c->handle->fd, "").st_ino)
		to_at += at + c->step->length;
	while ((rc = copy_file_range(from, &at, c->handle->fd, &to_at, c->step->length - done, 0)) > 0)
		done += rc;
	int error = errno;

	close(from);
	errno = error;
	return rc < 0 ? -1 : done;
}

static const char *const xattr_names[] = {"user.a", "user.b", "system.posix_acl_access",
					  "system.posix_acl_default"};

static long op_setxattr(struct call *c)
{
	return fsetxattr(c->handle->fd, xattr_names[c->step->choice & 1], c->step->data,
			 c->step->length % 200, (c->step->choice >> 1) % 3);
}

/* The owner keeps every right, so that the test also runs without root. */
static long op_setacl(struct call *c)
{
	uint32_t bits = c->step->choice;
	const uint32_t acl[] = {2,  1 | 7 << 16,
				-1, 2 | (bits & 7) << 16,
				7,  4 | (bits >> 3 & 7) << 16,
				-1, 16 | (bits >> 6 & 7) << 16,
				-1, 32 | (bits >> 9 & 7) << 16,
				-1};

	return fsetxattr(c->handle->fd, xattr_names[2 + (bits >> 12 & 1)], acl, sizeof(acl), 0);
}

static long op_removexattr(struct call *c)
{
	return fremovexattr(c->handle->fd, xattr_names[c->step->choice % COUNT_OF(xattr_names)]);
}

static long op_getxattrs(struct call *c)
{
	long total = 0;

	for (size_t i = 0; i < COUNT_OF(xattr_names); i++) {
		ssize_t length =
			fgetxattr(c->handle->fd, xattr_names[i], c->seen->bytes + c->seen->length, KIB);

		c->seen->length += length < 0 ? 0 : length;
		total += length < 0 ? 0 : length;
		note(c, " %s %d\n", xattr_names[i], length < 0 ? errno : 0);
	}
	return total;
}

enum trait {
	OPENS = 1,  /* c->handle is the path, opened with the row's flags */
	KEPT = 2,   /* c->handle is a kept one: always or, with OPENS, sometimes */
	DIRS = 4,   /* its paths are mostly directories' */
	MIXED = 8,  /* they are as often directories' as files' */
	MOVES = 16, /* it counts as having worked only if it returns more than 0 */
};

static const struct operation {
	const char *name;
	long (*run)(struct call *c);
	unsigned weight, traits;
	int flags;
} operations[] = {
	{"create", op_nothing, 4, OPENS, O_WRONLY | O_CREAT | O_EXCL},
	{"replace", op_write_start, 8, OPENS | MOVES, O_WRONLY | O_CREAT | O_TRUNC},
	{"create_in_a_row", op_create_in_a_row, 3, 0, 0},
	{"keep_open", op_keep_open, 6, KEPT, 0},
	{"close", op_close, 2, KEPT, 0},
	{"mkdir", op_mkdir, 6, DIRS, 0},
	{"symlink", op_symlink, 3, 0, 0},
	{"readlink", op_readlink, 6, 0, 0},
	{"link", op_link, 3, 0, 0},
	{"unlink", op_unlink, 6, 0, 0},
	{"rmdir", op_rmdir, 2, DIRS, 0},
	{"rename", op_rename, 6, MIXED, 0},
	{"noreplace", op_noreplace, 3, MIXED, 0},
	{"exchange", op_exchange, 3, MIXED, 0},
	{"chmod", op_chmod, 2, MIXED, 0},
	{"fchmod", op_fchmod, 1, OPENS | KEPT, O_RDONLY},
	{"utimens", op_utimens, 3, MIXED, 0},
	{"stat", op_stat, 8, MIXED, 0},
	{"fstat", op_fstat, 5, OPENS | KEPT, O_RDONLY},
	{"readdir", op_readdir, 5, OPENS | DIRS | MOVES, O_RDONLY | O_DIRECTORY},
	{"truncate", op_truncate, 4, OPENS | KEPT, O_WRONLY},
	{"write", op_write, 8, OPENS | KEPT | MOVES, O_WRONLY | O_CREAT},
	{"write_strided", op_write_strided, 2, OPENS | KEPT | MOVES, O_WRONLY | O_CREAT},
	{"write_cached", op_write, 6, OPENS | KEPT | MOVES, O_RDWR | O_CREAT},
	{"write_direct", op_write, 2, OPENS | MOVES, O_RDWR | O_DIRECT},
	{"append", op_write, 4, OPENS | MOVES, O_WRONLY | O_CREAT | O_APPEND},
	{"read", op_read, 16, OPENS | KEPT | MOVES, O_RDONLY},
	{"read_direct", op_read, 3, OPENS | MOVES, O_RDWR | O_DIRECT},
	{"map_load", op_map_load, 5, OPENS | KEPT | MOVES, O_RDONLY},
	{"map_store", op_map_store, 4, OPENS | KEPT | MOVES, O_RDWR},
	{"fallocate", op_fallocate, 4, OPENS | KEPT, O_WRONLY},
	{"read_sparse", op_read_sparse, 3, OPENS | KEPT | MOVES, O_RDONLY},
	{"clone", op_clone, 6, OPENS | KEPT | MOVES, O_WRONLY | O_CREAT},
	{"setxattr", op_setxattr, 4, OPENS | KEPT | MIXED, O_RDONLY},
	{"setacl", op_setacl, 3, OPENS | KEPT | MIXED, O_RDONLY},
	{"removexattr", op_removexattr, 2, OPENS | KEPT | MIXED, O_RDONLY},
	{"getxattrs", op_getxattrs, 6, OPENS | KEPT | MIXED | MOVES, O_RDONLY},
	{"fsync", op_fsync, 2, OPENS | KEPT | MIXED, O_RDONLY},
};

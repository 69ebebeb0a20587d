/* change KIND DIR INPUTS: makes one change in DIR, and returns once it is durable. Writes take INPUTS/data.
 */
#include "check.h"

#include <sys/xattr.h>

#define KIB 1024

static void write_at(int dir, int inputs, off_t offset, size_t length)
{
	int fd = open_in(dir, "file", O_WRONLY | (offset < 0 ? O_APPEND : 0));
	char *bytes = malloc(length);

	CHECK(bytes && read(open_in(inputs, "data", O_RDONLY), bytes, length) == (ssize_t)length);
	CHECK((offset < 0 ? write(fd, bytes, length) : pwrite(fd, bytes, length, offset)) == (ssize_t)length);
	CHECK(fsync(fd) == 0);
	free(bytes);
}

static void do_clone(int dir, int inputs)
{
	int to = open_in(dir, "other", O_WRONLY);
	ssize_t size = stat_in(dir, "file").st_size;

	(void)inputs;
	CHECK(copy_file_range(open_in(dir, "file", O_RDONLY), NULL, to, NULL, (size_t)size, 0) == size);
	CHECK(fsync(to) == 0);
}

/* A case that makes one call, on the directory, or on the file of that name in it. */
#define ON(kind, name, flags, call) \
	static void do_##kind(int dir, int inputs) \
	{ \
		int fd = open_in(dir, name, flags); \
\
		(void)inputs; \
		CHECK((call) >= 0); \
		CHECK(fsync(fd) == 0); \
	}
#define ON_DIR(kind, call) ON(kind, ".", O_DIRECTORY, call)
#define ON_FILE(kind, call) ON(kind, "file", O_WRONLY, call)
#define WRITE(kind, offset, length) \
	static void do_##kind(int dir, int inputs) \
	{ \
		write_at(dir, inputs, (off_t)(offset), (size_t)(length)); \
	}

ON_DIR(create, openat(dir, "new", O_CREAT | O_EXCL, 0644))
ON_DIR(mkdir, mkdirat(dir, "new", 0755))
ON_DIR(symlink, symlinkat("file", dir, "new"))
ON_DIR(mknod, mknodat(dir, "new", S_IFIFO | 0644, 0))
ON_DIR(link, linkat(dir, "file", dir, "new", 0))
ON_DIR(rename, renameat2(dir, "file", dir, "new", RENAME_NOREPLACE))
ON_DIR(rename_across, renameat(dir, "file", dir, "sub/new"))
ON_DIR(rename_over, renameat(dir, "other", dir, "file"))
ON_DIR(rename_dir, renameat(dir, "empty", dir, "sub/new"))
ON_DIR(rename_over_dir, renameat(dir, "sub", dir, "empty"))
ON_DIR(exchange, renameat2(dir, "file", dir, "other", RENAME_EXCHANGE))
ON_DIR(unlink, unlinkat(dir, "file", 0))
ON_DIR(rmdir, unlinkat(dir, "empty", AT_REMOVEDIR))
ON_DIR(chmod_dir, fchmod(fd, 0700))
ON_DIR(xattr_dir, fsetxattr(fd, "user.new", "value", 5, XATTR_CREATE))
ON_FILE(chmod, fchmod(fd, 0600))
ON_FILE(xattr, fsetxattr(fd, "user.new", "value", 5, XATTR_CREATE))
ON_FILE(truncate, ftruncate(fd, 5000))
ON_FILE(punch, fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 5000, 200L * KIB))
WRITE(write_inline, 0, 1000)
WRITE(write_packed, 0, 200 * KIB)
WRITE(write_striped, 0, 2000 * KIB)
WRITE(overwrite, 5000, 200 * KIB)
WRITE(append, -1, 100 * KIB)

#define KIND(kind) \
	{ \
#kind, do_##kind \
	}

int main(int argc, char **argv)
{
	static const struct named_case cases[] = {
		KIND(create),	    KIND(mkdir),	   KIND(symlink),	KIND(mknod),
		KIND(link),	    KIND(rename),	   KIND(rename_across), KIND(rename_over),
		KIND(rename_dir),   KIND(rename_over_dir), KIND(exchange),	KIND(unlink),
		KIND(rmdir),	    KIND(chmod_dir),	   KIND(xattr_dir),	KIND(chmod),
		KIND(xattr),	    KIND(truncate),	   KIND(punch),		KIND(write_inline),
		KIND(write_packed), KIND(write_striped),   KIND(overwrite),	KIND(append),
		KIND(clone),
	};

	return run_case(cases, sizeof(cases) / sizeof(cases[0]), argc, argv);
}

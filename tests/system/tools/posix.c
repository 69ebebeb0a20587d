/* posix CASE A B: system calls that a shell cannot make, on an empty directory seen through two mounts. */
#include "check.h"

#include <dirent.h>
#include <limits.h>
#include <sys/mman.h>
#include <sys/xattr.h>
#include <time.h>

static void errors(int a, int b)
{
	char long_name[NAME_MAX + 2] = {0};

	memset(long_name, 'x', NAME_MAX + 1);
	CHECK(mkdirat(a, "full", 0755) == 0 && mkdirat(a, "full/sub", 0755) == 0);
	CHECK(mkdirat(a, "empty", 0755) == 0 && symlinkat("loop", a, "loop") == 0);
	put_text(a, "file", "text");

	/* The maker may answer from its lease, and the other mount must ask. */
	for (int i = 0; i < 2; i++) {
		int dir = i ? b : a;

		CHECK_ERRNO(openat(dir, "missing", O_RDONLY), ENOENT);
		CHECK_ERRNO(openat(dir, "file", O_CREAT | O_EXCL, 0644), EEXIST);
		CHECK_ERRNO(openat(dir, "file/below", O_RDONLY), ENOTDIR);
		CHECK_ERRNO(openat(dir, "loop", O_RDONLY), ELOOP);
		CHECK_ERRNO(openat(dir, long_name, O_CREAT, 0644), ENAMETOOLONG);
		CHECK_ERRNO(mkdirat(dir, "empty", 0755), EEXIST);
		CHECK_ERRNO(unlinkat(dir, "full", AT_REMOVEDIR), ENOTEMPTY);
		CHECK_ERRNO(unlinkat(dir, "file", AT_REMOVEDIR), ENOTDIR);
		CHECK_ERRNO(unlinkat(dir, "empty", 0), EISDIR);
		CHECK_ERRNO(linkat(dir, "empty", dir, "link", 0), EPERM);
		CHECK_ERRNO(linkat(dir, "file", dir, "loop", 0), EEXIST);
		CHECK_ERRNO(renameat(dir, "empty", dir, "full"), ENOTEMPTY);
		CHECK_ERRNO(renameat(dir, "full", dir, "full/sub/in"), EINVAL);
		CHECK_ERRNO(renameat(dir, "file", dir, "empty"), EISDIR);
		CHECK_ERRNO(renameat(dir, "empty", dir, "file"), ENOTDIR);
	}

	int removed = open_in(b, "empty", O_DIRECTORY);

	CHECK(unlinkat(a, "empty", AT_REMOVEDIR) == 0);
	CHECK_ERRNO(mkdirat(removed, "child", 0755), ENOENT);
}

static void names(int a, int b)
{
	char target[16] = {0};

	CHECK(mkdirat(a, "from", 0755) == 0 && mkdirat(a, "to", 0755) == 0);
	put_text(a, "from/file", "first");
	ino_t ino = stat_in(a, "from/file").st_ino;

	CHECK(linkat(a, "from/file", a, "to/link", 0) == 0);
	CHECK(stat_in(b, "to/link").st_ino == ino && stat_in(b, "from/file").st_nlink == 2);
	CHECK(renameat(a, "from/file", a, "to/link") == 0); /* one inode, so nothing happens */
	CHECK(stat_in(b, "from/file").st_nlink == 2);

	put_text(a, "from/new", "second");
	CHECK(renameat(a, "from/new", a, "to/link") == 0);
	CHECK(has_text(b, "to/link", "second") && has_text(b, "from/file", "first"));
	CHECK(stat_in(a, "from/file").st_nlink == 1 && stat_in(b, "from/file").st_nlink == 1);

	CHECK(mkdirat(a, "from/dir", 0755) == 0 && mkdirat(a, "to/dir", 0755) == 0);
	put_text(a, "from/dir/inside", "third");
	CHECK(stat_in(b, "from").st_nlink == 3 && stat_in(b, "to").st_nlink == 3);
	CHECK(renameat(a, "from/dir", a, "to/dir") == 0);
	CHECK(stat_in(b, "from").st_nlink == 2 && stat_in(b, "to").st_nlink == 3);
	CHECK(stat_in(b, "to/dir/..").st_ino == stat_in(b, "to").st_ino);

	CHECK(symlinkat("to/dir/inside", a, "symlink") == 0);
	CHECK(readlinkat(b, "symlink", target, sizeof(target)) == 13 && strcmp(target, "to/dir/inside") == 0);
	CHECK(stat_in(b, "symlink").st_size == 13 && has_text(b, "symlink", "third"));
}

static bool same_time(struct timespec x, struct timespec y)
{
	return x.tv_sec == y.tv_sec && x.tv_nsec == y.tv_nsec;
}

static void times(int a, int b)
{
	const struct timespec old[2] = {{-86400, 1}, {1000000000, 999999999}};
	const struct timespec late[2] = {{0, UTIME_OMIT}, {5000000000, 5}};
	time_t start = time(NULL) - 1;
	int fd = open_in(a, "file", O_WRONLY | O_CREAT);

	/* As cp -p does it: data that is written back later must not disturb the time. */
	CHECK(write(fd, "x", 1) == 1 && futimens(fd, old) == 0 && fsync(fd) == 0);
	CHECK(same_time(stat_in(b, "file").st_atim, old[0]) && same_time(stat_in(b, "file").st_mtim, old[1]));
	CHECK(stat_in(b, "file").st_ctime >= start);

	CHECK(fchmod(fd, 0600) == 0 && same_time(stat_in(b, "file").st_mtim, old[1]));
	CHECK(write(fd, "y", 1) == 1 && stat_in(b, "file").st_mtime >= start);
	CHECK(futimens(fd, old) == 0 && ftruncate(fd, 1) == 0 && stat_in(b, "file").st_mtime >= start);
	CHECK(utimensat(b, "file", late, 0) == 0);
	CHECK(same_time(stat_in(fd, "").st_atim, old[0]) && same_time(stat_in(fd, "").st_mtim, late[1]));

	CHECK(mkdirat(a, "dir", 0755) == 0 && utimensat(a, "dir", old, 0) == 0);
	CHECK(same_time(stat_in(b, "dir").st_mtim, old[1]));
	put_text(a, "dir/entry", "");
	CHECK(stat_in(b, "dir").st_mtime >= start);
	CHECK(utimensat(a, "dir", old, 0) == 0 && unlinkat(a, "dir/entry", 0) == 0);
	CHECK(stat_in(b, "dir").st_mtime >= start);
}

static void orphan(int a, int b)
{
	put_text(a, "unlinked", "one");
	put_text(a, "replaced", "old");
	int here = open_in(a, "unlinked", O_RDWR), there = open_in(b, "unlinked", O_RDWR);
	int replaced = open_in(b, "replaced", O_RDONLY);

	CHECK(unlinkat(a, "unlinked", 0) == 0);
	CHECK_ERRNO(faccessat(b, "unlinked", F_OK, 0), ENOENT);
	CHECK(stat_in(here, "").st_nlink == 0 && stat_in(there, "").st_nlink == 0);
	CHECK(pwrite(there, " two", 4, 3) == 4 && holds_text(here, "one two"));
	CHECK(close(here) == 0);
	CHECK(ftruncate(there, 5) == 0 && fsync(there) == 0 && holds_text(there, "one t"));

	put_text(a, "new", "new");
	CHECK(renameat(a, "new", a, "replaced") == 0);
	CHECK(holds_text(replaced, "old") && has_text(b, "replaced", "new"));
}

static char *map_file(int fd, size_t size, int sharing)
{
	char *map = mmap(NULL, size, PROT_READ | PROT_WRITE, sharing, fd, 0);

	CHECK(map != MAP_FAILED);
	return map;
}

static void mappings(int a, int b)
{
	const size_t size = (6 << 20) + 100;
	int here = open_in(a, "file", O_RDWR | O_CREAT), there = open_in(b, "file", O_RDWR);
	char byte = 0;

	CHECK(ftruncate(here, size) == 0);
	char *shared = map_file(here, size, MAP_SHARED);

	for (size_t i = 0; i < size; i++)
		shared[i] = (char)(i % 251);
	CHECK(msync(shared, size, MS_SYNC) == 0);

	/* The kernel asks for a size on every call but mmap. */
	CHECK(stat_in(there, "").st_size == (off_t)size);
	char *copy = map_file(there, size, MAP_PRIVATE);

	CHECK(memcmp(copy, shared, size) == 0 && copy[size] == 0);
	copy[0] = 'p';
	CHECK(munmap(copy, size) == 0);
	CHECK(pread(here, &byte, 1, 0) == 1 && byte == 0);

	CHECK(pwrite(here, "w", 1, 5000) == 1 && shared[5000] == 'w');

	CHECK(close(here) == 0);
	shared[size - 1] = 'z';
	CHECK(munmap(shared, size) == 0);
	CHECK(pread(there, &byte, 1, size - 1) == 1 && byte == 'z');
	CHECK(stat_in(there, "").st_size == (off_t)size);
}

/* As a database does: the start of a file is written again after its body, and then nothing more. */
static void header(int a, int b)
{
	static const char body[64 << 10];
	int fd = open_in(a, "file", O_WRONLY | O_CREAT);
	char found[3];

	CHECK(pwrite(fd, "old", 3, 0) == 3);
	CHECK(pwrite(fd, body, sizeof(body), 2 << 20) == sizeof(body));
	CHECK(pwrite(fd, "new", 3, 0) == 3);
	usleep(400000); /* for write-back to start by itself */
	CHECK(pread(open_in(b, "file", O_RDONLY), found, 3, 0) == 3 && memcmp(found, "new", 3) == 0);
}

/* Writes three times the size of a file over it, in parts that fit no block. */
static void ragged(int a, int b)
{
	enum { SIZE = 8 << 20, PART = 3000 };
	static char wanted[SIZE], found[SIZE];
	int fd = open_in(a, "file", O_WRONLY | O_CREAT);

	CHECK(write(fd, wanted, SIZE) == SIZE);
	for (unsigned i = 1; i <= 3 * SIZE / PART; i++) {
		size_t at = (size_t)i * 2654435761U % (SIZE - PART);

		memset(wanted + at, (int)i, PART);
		CHECK(pwrite(fd, wanted + at, PART, (off_t)at) == PART);
		CHECK(i % 500 || fsync(fd) == 0);
	}
	CHECK(close(fd) == 0);
	CHECK(read(open_in(b, "file", O_RDONLY), found, SIZE) == SIZE && memcmp(found, wanted, SIZE) == 0);
}

/* An entry that is there throughout is listed exactly once, whatever else comes and goes. */
static void listing(int a, int b)
{
	enum { FILES = 1500 };
	static int seen[FILES];
	char name[32];
	int count = 0;

	for (int i = 0; i < FILES; i++) {
		snprintf(name, sizeof(name), "%d", i);
		put_text(a, name, "");
	}

	DIR *dir = fdopendir(open_in(b, ".", O_DIRECTORY));

	CHECK(dir != NULL);
	for (const struct dirent *entry; (entry = readdir(dir));) {
		char *end;
		long i = strtol(entry->d_name, &end, 10);

		if (*end)
			continue;
		CHECK(i >= 0 && i < FILES && seen[i]++ == 0 && entry->d_type == DT_REG);
		if (++count % 20 == 0) {
			snprintf(name, sizeof(name), "new-%d", count);
			CHECK(unlinkat(count % 40 ? a : b, entry->d_name, 0) == 0);
			put_text(a, name, "");
		}
	}
	CHECK(count == FILES && closedir(dir) == 0);
}

/* The kernel keeps an ACL after the timeout of the attributes has ended. */
static void acl(int a, int b)
{
	const char *name = "system.posix_acl_access";
	unsigned set[] = {2, 0x60001, -1, 0x40002, 7, 0x40004, -1, 0x40010, -1, 0x40020, -1}, got[11];
	int here = open_in(a, "file", O_RDONLY | O_CREAT), there = open_in(b, "file", O_RDONLY);

	for (int round = 0; round < 2; round++, set[4]++) {
		usleep(round * 2200000);
		CHECK(fsetxattr(here, name, set, sizeof(set), 0) == 0);
		CHECK(fgetxattr(there, name, got, sizeof(got)) == sizeof(got) && got[4] == set[4]);
	}
}

int main(int argc, char **argv)
{
	static const struct named_case cases[] = {
		{"errors", errors}, {"names", names},	{"times", times},
		{"orphan", orphan}, {"mmap", mappings}, {"listing", listing},
		{"acl", acl},	    {"header", header}, {"ragged", ragged},
	};

	return run_case(cases, sizeof(cases) / sizeof(*cases), argc, argv);
}

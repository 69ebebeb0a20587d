/* maps CASE A B: holes and clones, on an empty directory seen through two mounts. */
#include "check.h"

#include <sys/mman.h>
#include <sys/wait.h>

#define MIB (1L << 20)

static void seeks(int a, int b)
{
	int here = open_in(a, "file", O_WRONLY | O_CREAT), there = open_in(b, "file", O_RDONLY);

	CHECK_ERRNO(lseek(there, 0, SEEK_HOLE), ENXIO);
	CHECK(pwrite(here, "data", 4, 10) == 4 && pwrite(here, "more", 4, 9 * MIB) == 4);
	/* The writer has them buffered, and the other mount must ask. */
	for (int i = 0; i < 2; i++) {
		int fd = i ? there : here;

		CHECK(lseek(fd, 0, SEEK_HOLE) == 0 && lseek(fd, 0, SEEK_DATA) == 10);
		CHECK(lseek(fd, 11, SEEK_DATA) == 11 && lseek(fd, 11, SEEK_HOLE) == 14);
		CHECK(lseek(fd, 14, SEEK_DATA) == 9 * MIB && lseek(fd, 9 * MIB, SEEK_HOLE) == 9 * MIB + 4);
		CHECK_ERRNO(lseek(fd, 9 * MIB + 4, SEEK_DATA), ENXIO);
		CHECK_ERRNO(lseek(fd, -1, SEEK_DATA), ENXIO);
	}
	CHECK(fallocate(here, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 12, 20 * MIB) == 0);
	CHECK(lseek(there, 10, SEEK_HOLE) == 12);
	CHECK_ERRNO(lseek(there, 12, SEEK_DATA), ENXIO);

	int mapped = open_in(b, "file", O_RDWR);
	char *map = mmap(NULL, 2 * MIB, PROT_READ | PROT_WRITE, MAP_SHARED, mapped, 0);

	CHECK(map != MAP_FAILED);
	map[MIB] = 'x';
	CHECK(lseek(there, 12, SEEK_DATA) == MIB);
}

/* More pieces than one page of a map, or one step of a clone, holds. */
static void fragments(int a, int b)
{
	enum { PIECES = 1500 };
	int from = open_in(a, "from", O_RDWR | O_CREAT), to = open_in(b, "to", O_WRONLY | O_CREAT);

	for (int i = 0; i < PIECES; i++)
		CHECK(pwrite(from, &i, sizeof(i), 100L * i) == sizeof(i));
	off_t size = stat_in(from, "").st_size, at = 0, to_at = 7;

	CHECK(copy_file_range(open_in(b, "from", O_RDONLY), &at, to, &to_at, MIB, 0) == size);
	int copy = open_in(a, "to", O_RDONLY), found;

	at = 0;
	for (int i = 0; i < PIECES; i++) {
		CHECK(lseek(copy, at, SEEK_DATA) == 100L * i + 7);
		CHECK(read(copy, &found, sizeof(found)) == sizeof(found) && found == i);
		CHECK((at = lseek(copy, 100L * i + 7, SEEK_HOLE)) == 100L * i + 11);
	}
	CHECK(stat_in(copy, "").st_size == at);
}

static void copy(int from, off_t at, int to, off_t to_at, size_t length)
{
	CHECK(copy_file_range(from, &at, to, &to_at, length, 0) == (ssize_t)length);
}

static void clones(int a, int b)
{
	put_text(a, "from", "0123456789");
	put_text(a, "to", "abcdefghij");
	int from = open_in(a, "from", O_RDWR), to = open_in(a, "to", O_RDWR);
	int watcher = open_in(b, "to", O_RDONLY);

	CHECK(holds_text(watcher, "abcdefghij") && holds_text(to, "abcdefghij"));
	copy(from, 2, to, 1, 3);
	CHECK(holds_text(to, "a234efghij") && holds_text(watcher, "a234efghij"));
	copy(to, 0, to, 8, 4);
	CHECK(holds_text(watcher, "a234efgha234"));
	CHECK_ERRNO(copy_file_range(to, &(off_t){0}, to, &(off_t){2}, 4, 0), EINVAL);

	/* What another mount has only buffered is copied; what it writes afterwards is not. */
	int writer = open_in(b, "from", O_WRONLY);

	CHECK(pwrite(writer, "XY", 2, 0) == 2);
	copy(from, 0, to, 0, 3);
	CHECK(pwrite(writer, "late", 4, 0) == 4 && holds_text(watcher, "XY24efgha234"));
	CHECK(pwrite(to, "own", 3, 0) == 3 && holds_text(from, "late456789"));
}

/* Each mount needs the file that the other is changing. */
static void crossing(int a, int b)
{
	int status;

	put_text(a, "one", "1111");
	put_text(a, "two", "2222");
	pid_t child = fork();
	int from = open_in(child ? a : b, child ? "one" : "two", O_RDONLY);
	int to = open_in(child ? a : b, child ? "two" : "one", O_WRONLY);

	for (int i = 0; i < 200; i++)
		copy(from, 0, to, 2, 2);
	if (!child)
		_exit(0);
	CHECK(waitpid(child, &status, 0) == child && status == 0);
	CHECK(has_text(a, "one", "1122") && has_text(b, "two", "2211"));
}

/* Not a test: clones all of the file "from" over the start of "to". */
static void whole(int a, int b)
{
	int to = open_in(b, "to", O_WRONLY | O_CREAT);

	copy(open_in(a, "from", O_RDONLY), 0, to, 0, stat_in(a, "from").st_size);
	CHECK(fsync(to) == 0);
}

int main(int argc, char **argv)
{
	static const struct named_case cases[] = {
		{"seeks", seeks},	{"fragments", fragments}, {"clones", clones},
		{"crossing", crossing}, {"whole", whole},
	};

	return run_case(cases, sizeof(cases) / sizeof(*cases), argc, argv);
}

/* transfer CASE A B: the ways to move a file's bytes other than plain reads and writes. */
#include "check.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/uio.h>
#include <sys/wait.h>

enum { SIZE = (9 << 20) + 11 };

static char wanted[SIZE], found[SIZE];

static void fill(int fd, size_t size, int salt)
{
	for (size_t i = 0; i < size; i++)
		wanted[i] = (char)(1 + (i + (size_t)salt) % 251);
	CHECK(pwrite(fd, wanted, size, 0) == (ssize_t)size);
}

static void check_holds(int fd, size_t size)
{
	CHECK(pread(fd, found, SIZE, 0) == (ssize_t)size && memcmp(found, wanted, size) == 0);
}

static void send_all(int to, int from)
{
	off_t offset = 0;

	CHECK(ftruncate(to, 0) == 0 && lseek(to, 0, SEEK_SET) == 0);
	for (ssize_t sent; (sent = sendfile(to, from, &offset, SIZE));)
		CHECK(sent > 0);
}

static void sending(int a, int b)
{
	int writer = open_in(a, "file", O_WRONLY | O_CREAT);

	fill(writer, SIZE, 0);
	int held = open_in(b, "file", O_RDONLY), copy = open_in(b, "copy", O_WRONLY | O_CREAT);
	int seen = open_in(a, "copy", O_RDONLY);

	for (int round = 1; round <= 2; round++) {
		send_all(copy, held);
		check_holds(seen, SIZE);
		fill(writer, SIZE, round);
	}
}

/* The kernel asks for no size before sendfile, and learns of the new end only from short answers. */
static void sending_shrunk(int a, int b)
{
	int writer = open_in(a, "file", O_WRONLY | O_CREAT), held = open_in(b, "file", O_RDONLY);
	int local = memfd_create("copy", 0);

	for (int round = 0; round < 40; round++) {
		size_t size = 1000 + (size_t)round * 70001;

		fill(writer, size, round);
		CHECK(ftruncate(writer, SIZE) == 0);
		CHECK(stat_in(held, "").st_size == SIZE && ftruncate(writer, (off_t)size) == 0);
		CHECK(round % 4 || sendfile(local, held, &(off_t){SIZE - 100000}, SIZE) == 0);
		send_all(local, held);
		check_holds(local, size);
	}
}

static void mapped_append(int a, int b)
{
	put_text(a, "file", "one");
	int fd = open_in(a, "file", O_RDWR | O_APPEND), other = open_in(b, "file", O_RDWR);
	char *map = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	CHECK(map != MAP_FAILED && strcmp(map, "one") == 0);
	map[0] = 'O';
	CHECK(holds_text(fd, "One"));
	map[1] = 'N';
	CHECK(write(fd, " two", 4) == 4 && strcmp(map, "ONe two") == 0);
	map[4] = 'T';
	CHECK(msync(map, 4096, MS_SYNC) == 0 && holds_text(other, "ONe Two"));
	CHECK(pwrite(other, "o 3", 3, 6) == 3 && strcmp(map, "ONe Two 3") == 0);
	CHECK(write(fd, " 4", 2) == 2 && stat_in(fd, "").st_size == 11 && strcmp(map, "ONe Two 3 4") == 0);
	map[10] = '!';
	CHECK(close(fd) == 0 && munmap(map, 4096) == 0 && holds_text(other, "ONe Two 3 !"));
}

/* While a grows a file, every byte that b's fstat counts is there to read. */
static void sizes(int a, int b)
{
	enum { STEP = 3001, END = 400 * STEP };
	int writer = open_in(a, "file", O_WRONLY | O_CREAT), reader = open_in(b, "file", O_RDONLY), status;

	fill(memfd_create("pattern", 0), END, 0);
	pid_t child = fork();

	CHECK(child >= 0);
	for (size_t at = 0; child == 0; at += STEP) {
		if (at == END)
			_exit(0);
		CHECK(write(writer, wanted + at, STEP) == STEP);
		usleep(500);
	}
	for (ssize_t got = 0; got < END;) {
		off_t size = stat_in(reader, "").st_size;

		CHECK(size >= got && (got = pread(reader, found, SIZE, 0)) >= size);
		CHECK(memcmp(found, wanted, (size_t)got) == 0);
	}
	CHECK(wait(&status) == child && status == 0);
}

/* Descriptor 3 gives the process id of b's client, which is stopped before it can write anything back. */
static void synchronous(int a, int b)
{
	const struct {
		int open, write;
	} ways[] = {{O_WRONLY | O_SYNC, 0}, {O_RDWR | O_DSYNC, 0}, {O_RDWR | O_APPEND, RWF_DSYNC}};
	char text[16] = "";

	CHECK(read(3, text, sizeof(text) - 1) > 0);
	pid_t client = (pid_t)strtol(text, NULL, 10);

	for (int i = 0; i < 3; i++) {
		struct iovec data = {wanted, 100000};
		int fd = open_in(b, "file", ways[i].open | O_CREAT | O_TRUNC),
		    reader = open_in(a, "file", O_RDONLY);

		memset(wanted, 'a' + i, data.iov_len);
		CHECK(pwritev2(fd, &data, 1, 0, ways[i].write) == 100000);
		CHECK(client > 1 && kill(client, SIGSTOP) == 0);
		ssize_t size = read(reader, found, SIZE);

		CHECK(kill(client, SIGCONT) == 0);
		CHECK(size == 100000 && memcmp(found, wanted, 100000) == 0);
		CHECK(close(reader) == 0 && stat_in(b, "file").st_size == size && close(fd) == 0);
	}
}

int main(int argc, char **argv)
{
	static const struct named_case cases[] = {
		{"sendfile", sending}, {"sendfile-shrunk", sending_shrunk}, {"mapped-append", mapped_append},
		{"sizes", sizes},      {"synchronous", synchronous},
	};

	return run_case(cases, sizeof(cases) / sizeof(*cases), argc, argv);
}

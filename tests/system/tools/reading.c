/* Files written through A and read through B, in the orders that read-ahead must tell apart. */
#include "check.h"

#include <dirent.h>
#include <pthread.h>
#include <stdint.h>

#define PAGE 4096L
#define BIG_PAGES 8192L
#define FILES 2000
#define FIRST_FILES 24
#define THREADS 4
#define BRANCHES 5
#define LEVELS 3
#define FILES_PER_BRANCH 8
#define SHELVES 150
#define FILES_PER_SHELF 40

struct page {
	_Alignas(PAGE) uint64_t words[PAGE / 8];
};

static struct page page_of(uint64_t n)
{
	struct page p;

	for (size_t i = 0; i < PAGE / 8; i++)
		p.words[i] = n * PAGE + i;
	return p;
}

static void put_pages(int dir, const char *name, long first, long count)
{
	int fd = open_in(dir, name, O_WRONLY | O_CREAT);

	for (long i = first; i < first + count; i++) {
		struct page p = page_of(i);

		CHECK(write(fd, &p, PAGE) == PAGE);
	}
	CHECK(close(fd) == 0);
}

static void expect_page(int fd, long at, long n)
{
	struct page found, wanted = page_of(n);

	CHECK(pread(fd, &found, PAGE, at * PAGE) == PAGE && memcmp(&found, &wanted, PAGE) == 0);
}

static void expect_file(int dir, const char *name, long n)
{
	int fd = open_in(dir, name, O_RDONLY);

	expect_page(fd, 0, n);
	CHECK(close(fd) == 0);
}

static const char *numbered(long n)
{
	static char name[32];

	snprintf(name, sizeof(name), "%ld", n);
	return name;
}

static void make_big(int a, int b)
{
	(void)b;
	put_pages(a, "big", 0, BIG_PAGES);
}

static void read_stride(int b, long first, long stride, long count)
{
	int fd = open_in(b, "big", O_RDONLY | O_DIRECT);

	for (long i = 0; i < count; i++)
		expect_page(fd, first + i * stride, first + i * stride);
	CHECK(close(fd) == 0);
}

static void sequential(int a, int b)
{
	(void)a;
	read_stride(b, 0, 1, BIG_PAGES / 4);
}

static void strided(int a, int b)
{
	(void)a;
	read_stride(b, 3, 7, 1000);
}

static void backward(int a, int b)
{
	(void)a;
	read_stride(b, BIG_PAGES - 1, -8, 1000);
}

static void scattered(int a, int b)
{
	int fd = open_in(b, "big", O_RDONLY | O_DIRECT);
	unsigned seed = 1;

	(void)a;
	for (int i = 0; i < 1000; i++) {
		long at = rand_r(&seed) % BIG_PAGES;

		expect_page(fd, at, at);
	}
}

static int shared_fd;

static void *read_share(void *first)
{
	for (long i = *(long *)first; i < *(long *)first + 512; i++)
		expect_page(shared_fd, i, i);
	return NULL;
}

static void threads(int a, int b)
{
	pthread_t ids[THREADS];
	long firsts[THREADS];

	(void)a;
	shared_fd = open_in(b, "big", O_RDONLY | O_DIRECT);
	for (int i = 0; i < THREADS; i++) {
		firsts[i] = i * BIG_PAGES / THREADS;
		CHECK(pthread_create(&ids[i], NULL, read_share, &firsts[i]) == 0);
	}
	for (int i = 0; i < THREADS; i++)
		CHECK(pthread_join(ids[i], NULL) == 0);
}

static void make_files(int a, int b)
{
	(void)b;
	for (long i = 0; i < FILES; i++)
		put_pages(a, numbered(i), i, 1);
	CHECK(fsync(a) == 0);
}

static void in_order(int a, int b)
{
	(void)a;
	for (long i = 0; i < FILES; i++)
		expect_file(b, numbered(i), i);
}

static void shuffled(int a, int b)
{
	(void)a;
	for (long i = 0; i < FILES; i++)
		expect_file(b, numbered(i * 773 % FILES), i * 773 % FILES);
}

static void settle(int dir)
{
	CHECK(fsync(dir) == 0);
	usleep(150 * 1000); /* until its listing may be cached again */
}

/* A is still adding files as B begins. */
static void shuffled_after_changes(int a, int b)
{
	for (long i = 0; i < FIRST_FILES; i++) {
		put_pages(a, numbered(FILES + i), i, 1);
		expect_file(b, numbered(i * 773 % FILES), i * 773 % FILES);
	}
	settle(a);
	shuffled(a, b);
}

/* A adds as many files again once B has read all that there were. */
static void shuffled_in_two_batches(int a, int b)
{
	shuffled(a, b);
	for (long i = FILES; i < 2L * FILES; i++)
		put_pages(a, numbered(i), i, 1);
	settle(a);
	for (long i = 0; i < FILES; i++)
		expect_file(b, numbered(FILES + i * 773 % FILES), FILES + i * 773 % FILES);
}

static void shuffled_after_order(int a, int b)
{
	for (long i = 0; i < FIRST_FILES; i++)
		expect_file(b, numbered(i), i);
	shuffled(a, b);
}

/* Each file is replaced just after B has had reason to fetch it. */
static void overwritten(int a, int b)
{
	for (long i = 0; i < FILES; i++) {
		long n = i < FILES / 4 || i % 8 ? i : i + FILES;

		if (n != i)
			put_pages(a, numbered(i), n, 1);
		expect_file(b, numbered(i), n);
	}
}

static void grow(int dir, int levels) /* NOLINT(misc-no-recursion) */
{
	for (long i = 0; i < FILES_PER_BRANCH; i++)
		put_pages(dir, numbered(i), i, 1);
	for (long i = FILES_PER_BRANCH; levels && i < FILES_PER_BRANCH + BRANCHES; i++) {
		CHECK(mkdirat(dir, numbered(i), 0755) == 0);
		int below = open_in(dir, numbered(i), O_RDONLY);

		grow(below, levels - 1);
		CHECK(close(below) == 0);
	}
}

static void make_tree(int a, int b)
{
	(void)b;
	grow(a, LEVELS);
}

static void walk_below(int dir, const char *name) /* NOLINT(misc-no-recursion) */
{
	DIR *list = fdopendir(open_in(dir, name, O_RDONLY));
	int count = 0;

	CHECK(list);
	for (const struct dirent *e; (e = readdir(list));) {
		count += e->d_type == DT_REG;
		if (e->d_type == DT_REG)
			expect_file(dirfd(list), e->d_name, strtol(e->d_name, NULL, 10));
		else if (e->d_name[0] != '.')
			walk_below(dirfd(list), e->d_name);
	}
	CHECK(count == FILES_PER_BRANCH && closedir(list) == 0);
}

static void walk(int a, int b)
{
	(void)a;
	walk_below(b, ".");
}

static void make_shelves(int a, int b)
{
	(void)b;
	for (long shelf = 0; shelf < SHELVES; shelf++) {
		CHECK(mkdirat(a, numbered(shelf), 0755) == 0);
		int dir = open_in(a, numbered(shelf), O_RDONLY);

		for (long i = 0; i < FILES_PER_SHELF; i++)
			put_pages(dir, numbered(i), i, 1);
		CHECK(close(dir) == 0);
	}
}

static void few_of_each(int a, int b)
{
	(void)a;
	for (long shelf = 0; shelf < SHELVES; shelf++) {
		int dir = open_in(b, numbered(shelf), O_RDONLY);

		for (long i = 0; i < 4; i++)
			expect_file(dir, numbered(i * 19 % FILES_PER_SHELF), i * 19 % FILES_PER_SHELF);
		CHECK(close(dir) == 0);
	}
}

int main(int argc, char **argv)
{
	static const struct named_case cases[] = {
		{"make_big", make_big},
		{"sequential", sequential},
		{"strided", strided},
		{"backward", backward},
		{"scattered", scattered},
		{"threads", threads},
		{"make_files", make_files},
		{"in_order", in_order},
		{"shuffled", shuffled},
		{"overwritten", overwritten},
		{"make_tree", make_tree},
		{"walk", walk},
		{"make_shelves", make_shelves},
		{"few_of_each", few_of_each},
		{"shuffled_after_changes", shuffled_after_changes},
		{"shuffled_in_two_batches", shuffled_in_two_batches},
		{"shuffled_after_order", shuffled_after_order},
	};

	return run_case(cases, sizeof(cases) / sizeof(*cases), argc, argv);
}

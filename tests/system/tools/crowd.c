/*
 * Many files, or many threads.
 *
 *   crowd make DIR FILES         empty files, a thousand to a directory
 *   crowd write|read DIR FILES MIB    a thread for each file, all open at once; read checks them
 */
#include "check.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdint.h>
#include <sys/stat.h>
#include <unistd.h>

#define BLOCK (1 << 20)
#define WORDS (BLOCK / sizeof(uint64_t))

static pthread_barrier_t all_open;
static unsigned long blocks;
static int writing;

static void make_files(unsigned long count)
{
	char name[64];

	for (unsigned long i = 0; i < count; i++) {
		snprintf(name, sizeof(name), "%lu", i / 1000);
		CHECK(i % 1000 || mkdir(name, 0755) == 0);
		snprintf(name, sizeof(name), "%lu/sample-%08lu.jpg", i / 1000, i);
		CHECK(mknod(name, S_IFREG | 0644, 0) == 0);
	}
}

/* Every other thread goes round the page cache, so that its calls all reach the mount. */
static void *stream(void *arg)
{
	uint64_t file = (uintptr_t)arg, *words = aligned_alloc(4096, BLOCK);
	char name[64];

	snprintf(name, sizeof(name), "stream-%lu", (unsigned long)file);
	int fd = open(name, (writing ? O_WRONLY | O_CREAT : O_RDONLY) | (file % 2 ? O_DIRECT : 0), 0644);

	CHECK(fd >= 0 && words);
	pthread_barrier_wait(&all_open);
	for (uint64_t block = 0; block < blocks; block++) {
		CHECK(writing || read(fd, words, BLOCK) == BLOCK);
		for (size_t i = 0; i < WORDS; i++) {
			uint64_t wanted = (file << 40) + block * WORDS + i;

			CHECK(writing || words[i] == wanted);
			words[i] = wanted;
		}
		CHECK(!writing || write(fd, words, BLOCK) == BLOCK);
	}
	CHECK(close(fd) == 0);
	free(words);
	return NULL;
}

int main(int argc, char **argv)
{
	CHECK(argc >= 4 && chdir(argv[2]) == 0);
	unsigned long count = strtoul(argv[3], NULL, 10);

	if (strcmp(argv[1], "make") == 0) {
		make_files(count);
		return 0;
	}
	pthread_t *threads = calloc(count, sizeof(*threads));

	CHECK(argc == 5 && threads && pthread_barrier_init(&all_open, NULL, (unsigned)count) == 0);
	writing = strcmp(argv[1], "write") == 0;
	blocks = strtoul(argv[4], NULL, 10);
	for (uintptr_t i = 0; i < count; i++)
		CHECK(pthread_create(&threads[i], NULL, stream, (void *)i) == 0);
	for (size_t i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
	free(threads);
	return 0;
}

/* scatter COUNT FILE...: makes the same random, aligned overwrites of 4 KiB in each file. */
#include "check.h"

enum { PAGE = 4096 };

int main(int argc, char **argv)
{
	CHECK(argc > 2);
	long count = strtol(argv[1], NULL, 10), page[PAGE / sizeof(long)] = {0};

	for (int file = 2; file < argc; file++) {
		int fd = open_in(AT_FDCWD, argv[file], O_WRONLY);
		off_t pages = stat_in(fd, "").st_size / PAGE;
		unsigned seed = 1;

		CHECK(pages > 0);
		for (page[0] = 0; page[0] < count; page[0]++)
			CHECK(pwrite(fd, page, PAGE, rand_r(&seed) % pages * PAGE) == PAGE);
		CHECK(fsync(fd) == 0 && close(fd) == 0);
	}
	return 0;
}

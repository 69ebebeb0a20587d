#include "base/usage.h"

#include "base/file.h"
#include "base/mem.h"

#include <fcntl.h>
#include <unistd.h>

/* One of the numbers in a short file; 0 if there is none. */
static uint64_t number_in(const char *path, unsigned skipped)
{
	struct buf text = {0};
	uint64_t number = 0;

	if (file_load(AT_FDCWD, path, 4096, &text) == 0) {
		char *at = (char *)text.data;

		for (unsigned i = 0; i <= skipped; i++)
			number = strtoull(at, &at, 10);
	}
	buf_free(&text);
	return number;
}

uint64_t usage_memory_max(void)
{
	uint64_t machine = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)getpagesize();
	uint64_t container = number_in("/sys/fs/cgroup/memory.max", 0);

	return container ? MIN(machine, container) : machine;
}

uint64_t usage_resident(void)
{
	return number_in("/proc/self/statm", 1) * (uint64_t)getpagesize();
}

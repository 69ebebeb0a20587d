#include "base/mem.h"

#include "base/log.h"

#include <string.h>

static void *or_abort(void *memory, size_t count, size_t size)
{
	if (!memory) {
		log_error("out of memory: no room for %zu items of %zu bytes", count, size);
		abort();
	}
	return memory;
}

void *mem_alloc(size_t size)
{
	return or_abort(malloc(MAX(size, 1)), 1, size);
}

void *mem_zalloc(size_t size)
{
	return or_abort(calloc(1, MAX(size, 1)), 1, size);
}

void *mem_resize(void *old, size_t count, size_t size)
{
	return or_abort(count && size ? reallocarray(old, count, size) : realloc(old, 1), count, size);
}

void *mem_copy(const void *src, size_t size)
{
	void *copy = mem_alloc(size);

	return size ? memcpy(copy, src, size) : copy;
}

char *mem_strdup(const char *text)
{
	return mem_copy(text, strlen(text) + 1);
}

static int ascending(const void *a, const void *b)
{
	uint64_t x = *(const uint64_t *)a, y = *(const uint64_t *)b;

	return (x > y) - (x < y);
}

void mem_sort_numbers(uint64_t *numbers, size_t count)
{
	if (count > 1)
		qsort(numbers, count, sizeof(*numbers), ascending);
}

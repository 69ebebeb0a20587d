#include "base/pool.h"

#include "base/log.h"
#include "base/mem.h"
#include "base/sys.h"

#include <assert.h>
#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#if __has_include(<sanitizer/asan_interface.h>)
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(start, size) ((void)0)
#define ASAN_UNPOISON_MEMORY_REGION(start, size) ((void)0)
#endif

#define HUGE_PAGE (2 * MIB)
#define IDLE_LIMIT (10 * SECOND)
#define TIGHT_SPARES 2

struct spare {
	void *buffer;
	int64_t since;
};

struct pool {
	size_t buffer_size, mapped_size;
	struct lock lock;
	struct spare *spares; /* oldest first */
	size_t count, capacity, lent;
};

static _Atomic bool memory_tight;

void pools_set_tight(bool tight)
{
	memory_tight = tight;
}

static uint8_t *map_memory(size_t size)
{
	size_t slack = size >= HUGE_PAGE ? HUGE_PAGE : 0;
	uint8_t *area = mmap(NULL, size + slack, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (area == MAP_FAILED) {
		log_error("out of memory: cannot map %zu bytes: %s", size, strerror(errno));
		abort();
	}
	if (!slack)
		return area;
	size_t before = -(uintptr_t)area % HUGE_PAGE;
	if (before)
		munmap(area, before);
	munmap(area + before + size, slack - before);
	madvise(area + before, size, MADV_HUGEPAGE);
	return area + before;
}

static void unmap_spares(const struct pool *p, const struct spare *spares, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		ASAN_UNPOISON_MEMORY_REGION(spares[i].buffer, p->mapped_size);
		munmap(spares[i].buffer, p->mapped_size);
	}
}

struct pool *pool_new(size_t buffer_size)
{
	struct pool *p = mem_zalloc(sizeof(*p));
	size_t page = (size_t)getpagesize();

	assert(buffer_size > 0);
	p->buffer_size = buffer_size;
	p->mapped_size = ROUND_UP(buffer_size, page);
	lock_init(&p->lock);
	return p;
}

void pool_free(struct pool *p)
{
	if (!p)
		return;
	assert(p->lent == 0);
	unmap_spares(p, p->spares, p->count);
	lock_destroy(&p->lock);
	free(p->spares);
	free(p);
}

/* One is lent, and the other becomes a spare. */
static void *map_pair(struct pool *p)
{
	uint8_t *pair = map_memory(HUGE_PAGE);

	lock_take(&p->lock);
	p->lent++;
	lock_drop(&p->lock);
	pool_put(p, pair + p->mapped_size);
	return pair;
}

void *pool_get(struct pool *p)
{
	lock_take(&p->lock);
	void *buffer = p->count ? p->spares[--p->count].buffer : NULL;
	p->lent++;
	lock_drop(&p->lock);

	if (!buffer)
		return 2 * p->mapped_size == HUGE_PAGE && !memory_tight ? map_pair(p)
									: map_memory(p->mapped_size);
	ASAN_UNPOISON_MEMORY_REGION(buffer, p->buffer_size);
	return buffer;
}

void pool_put(struct pool *p, void *buffer)
{
	ASAN_POISON_MEMORY_REGION(buffer, p->mapped_size);
	lock_take(&p->lock);
	assert(buffer && p->lent > 0);
	p->lent--;
	if (p->count == p->capacity) {
		p->capacity = MAX(2 * p->capacity, 16);
		p->spares = mem_resize(p->spares, p->capacity, sizeof(*p->spares));
	}
	p->spares[p->count++] = (struct spare){buffer, clock_now()};
	lock_drop(&p->lock);
	if (memory_tight)
		pool_trim(p);
}

void pool_discard(struct pool *p, void *buffer)
{
	lock_take(&p->lock);
	p->lent--;
	lock_drop(&p->lock);
	unmap_spares(p, &(struct spare){buffer, 0}, 1);
}

void pool_trim(struct pool *p)
{
	int64_t cutoff = clock_now() - IDLE_LIMIT;
	struct spare *stale = NULL;
	size_t count = 0;

	lock_take(&p->lock);
	if (memory_tight && p->count > TIGHT_SPARES)
		count = p->count - TIGHT_SPARES;
	while (count < p->count && p->spares[count].since <= cutoff)
		count++;
	if (count) {
		stale = mem_copy(p->spares, count * sizeof(*stale));
		p->count -= count;
		memmove(p->spares, p->spares + count, p->count * sizeof(*stale));
	}
	lock_drop(&p->lock);

	unmap_spares(p, stale, count);
	free(stale);
}

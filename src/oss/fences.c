#include "oss/fences.h"

#include "rpc/grant.h"

#define FENCES_MAX 16384

struct fence {
	struct table_link by_segment;
	struct list by_age;
	int64_t last_expiry;
};

void fences_init(struct fences *f)
{
	*f = (struct fences){0};
	lock_init(&f->lock);
	list_init(&f->by_age);
}

void fences_destroy(struct fences *f)
{
	fences_expire(f, NEVER);
	table_free(&f->by_segment);
	lock_destroy(&f->lock);
}

static struct fence *find(struct fences *f, uint64_t segment)
{
	struct table_link *link = table_find(&f->by_segment, segment);

	return link ? CONTAINER_OF(link, struct fence, by_segment) : NULL;
}

static void forget(struct fences *f, struct fence *fence)
{
	table_remove(&f->by_segment, &fence->by_segment);
	list_remove(&fence->by_age);
	free(fence);
}

void fences_raise(struct fences *f, uint64_t segment, int64_t now)
{
	lock_take(&f->lock);
	struct fence *fence = find(f, segment);
	if (!fence) {
		if (f->by_segment.count == FENCES_MAX)
			forget(f, LIST_FIRST(&f->by_age, struct fence, by_age));
		fence = mem_alloc(sizeof(*fence));
		list_init(&fence->by_age);
		table_add(&f->by_segment, &fence->by_segment, segment);
	}
	fence->last_expiry = now + GRANT_LIFETIME + 1; /* our idea of now lags the manager's a little */
	list_move(&f->by_age, &fence->by_age);
	lock_drop(&f->lock);
}

bool fences_bar(struct fences *f, uint64_t segment, int64_t grant_expires)
{
	lock_take(&f->lock);
	struct fence *fence = find(f, segment);
	bool barred = fence && grant_expires <= fence->last_expiry;
	lock_drop(&f->lock);
	return barred;
}

void fences_expire(struct fences *f, int64_t now)
{
	lock_take(&f->lock);
	LIST_EACH(fence, &f->by_age, struct fence, by_age) {
		if (fence->last_expiry >= now)
			break;
		forget(f, fence);
	}
	lock_drop(&f->lock);
}

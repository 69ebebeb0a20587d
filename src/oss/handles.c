#include "oss/handles.h"

#include <unistd.h>

void handles_init(struct handles *all, unsigned open_max)
{
	*all = (struct handles){.open_max = open_max};
	lock_init(&all->lock);
	list_init(&all->open);
	list_init(&all->failed);
}

void handle_close(struct handle *h)
{
	if (h->fd >= 0)
		close(h->fd);
	if (h->direct_fd >= 0)
		close(h->direct_fd);
	h->fd = h->direct_fd = -1;
	h->named = h->warm = false;
}

static void handle_free(struct handle *h)
{
	handle_close(h);
	cond_destroy(&h->changed);
	lock_destroy(&h->lock);
	free(h);
}

void handles_destroy(struct handles *all)
{
	LIST_EACH(h, &all->open, struct handle, idle)
		handle_free(h);
	LIST_EACH(h, &all->failed, struct handle, idle)
		handle_free(h);
	table_free(&all->by_segment);
	lock_destroy(&all->lock);
}

static struct handle *reference(struct handles *all, uint64_t segment)
{
	struct handle *h;

	lock_take(&all->lock);
	struct table_link *link = table_find(&all->by_segment, segment);
	if (link) {
		h = CONTAINER_OF(link, struct handle, by_segment);
		if (h->references == 0 && h->fd >= 0)
			all->open_count--;
		list_remove(&h->idle);
	} else {
		h = mem_alloc(sizeof(*h));
		*h = (struct handle){.segment = segment, .fd = -1, .direct_fd = -1};
		lock_init(&h->lock);
		cond_init(&h->changed);
		list_init(&h->idle);
		table_add(&all->by_segment, &h->by_segment, segment);
	}
	h->references++;
	lock_drop(&all->lock);
	return h;
}

/* Files a handle that nobody holds. Returns the one, if any, that is not worth keeping. */
static struct handle *retire(struct handles *all, struct handle *h)
{
	if (h->failed) {
		handle_close(h);
		list_append(&all->failed, &h->idle);
		return NULL;
	}
	if (h->fd < 0)
		return h;
	list_append(&all->open, &h->idle);
	if (all->open_count == all->open_max)
		return LIST_POP(&all->open, struct handle, idle);
	all->open_count++;
	return NULL;
}

struct handle *handle_take(struct handles *all, uint64_t segment, bool exclusive)
{
	struct handle *h = reference(all, segment);

	lock_take(&h->lock);
	while (h->exclusive || (exclusive && h->punching))
		cond_wait(&h->changed, &h->lock);
	h->exclusive = exclusive;
	while (exclusive && h->users > 0)
		cond_wait(&h->changed, &h->lock);
	h->users += !exclusive;
	lock_drop(&h->lock);
	return h;
}

void handle_share(struct handle *h)
{
	lock_take(&h->lock);
	h->exclusive = false;
	h->users++;
	cond_wake_all(&h->changed);
	lock_drop(&h->lock);
}

void handle_drop(struct handles *all, struct handle *h)
{
	lock_take(&h->lock);
	if (h->users > 0)
		h->users--;
	else
		h->exclusive = false;
	if (h->users == 0)
		cond_wake_all(&h->changed);
	lock_drop(&h->lock);

	lock_take(&all->lock);
	struct handle *surplus = --h->references == 0 ? retire(all, h) : NULL;
	if (surplus)
		table_remove(&all->by_segment, &surplus->by_segment);
	lock_drop(&all->lock);
	if (surplus)
		handle_free(surplus);
}

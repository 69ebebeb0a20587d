#include "oss/space.h"

#include <errno.h>

/* What a write may allocate beyond its own bytes: a directory, or blocks that index one or a file. */
#define WRITE_SLACK (16 * KIB)
/* Left free, so that metadata on the same disk can still commit. */
#define HEADROOM_SHARE 100
#define HEADROOM_MAX GIB

static uint64_t less(uint64_t a, uint64_t b)
{
	return a > b ? a - b : 0;
}

void volume_init(struct volume *v, struct disk *disk, int fd)
{
	*v = (struct volume){.disk = disk, .fd = fd};
	lock_init(&v->lock);
	cond_init(&v->released);
	list_init(&v->accounts);
}

void volume_destroy(struct volume *v)
{
	cond_destroy(&v->released);
	lock_destroy(&v->lock);
}

void account_init(struct account *a, struct volume *v, uint64_t limit)
{
	*a = (struct account){.volume = v, .limit = limit};
	lock_take(&v->lock);
	list_append(&v->accounts, &a->member);
	lock_drop(&v->lock);
}

void account_destroy(struct account *a)
{
	lock_take(&a->volume->lock);
	list_remove(&a->member);
	lock_drop(&a->volume->lock);
}

static int volume_room(struct volume *v, uint64_t *out)
{
	uint64_t size, available;
	int rc = v->disk->ops->space(v->disk, v->fd, &size, &available);

	if (rc == 0)
		*out = less(available, MIN(size / HEADROOM_SHARE, HEADROOM_MAX));
	return rc;
}

static uint64_t account_room(const struct account *a)
{
	return a->limit ? less(a->limit, (uint64_t)(a->held.data + a->held.overhead)) : UINT64_MAX;
}

int space_reserve(struct account *a, uint64_t bytes)
{
	struct volume *v = a->volume;
	uint64_t shared;
	int rc;

	bytes += WRITE_SLACK;
	lock_take(&v->lock);
	while ((rc = volume_room(v, &shared)) == 0) {
		uint64_t own = account_room(a);

		if (bytes > MIN(own, shared)) {
			rc = -ENOSPC;
			break;
		}
		if (a->reserved <= own - bytes && v->reserved <= shared - bytes) {
			a->reserved += bytes;
			v->reserved += bytes;
			break;
		}
		/* A write in progress can be both charged and reserved, so this is not yet a refusal. */
		cond_wait(&v->released, &v->lock);
	}
	lock_drop(&v->lock);
	return rc;
}

void space_release(struct account *a, uint64_t bytes)
{
	struct volume *v = a->volume;

	lock_take(&v->lock);
	a->reserved -= bytes + WRITE_SLACK;
	v->reserved -= bytes + WRITE_SLACK;
	cond_wake_all(&v->released);
	lock_drop(&v->lock);
}

void space_charge(struct account *a, struct charge change)
{
	/* The floors matter only if someone else has changed the directory. */
	lock_take(&a->volume->lock);
	a->held.data = MAX(a->held.data + change.data, 0);
	a->held.overhead = MAX(a->held.overhead + change.overhead, 0);
	a->held.segments = MAX(a->held.segments + change.segments, 0);
	lock_drop(&a->volume->lock);
}

/* The equal share of shared that each account gets, once those with less room have had their fill. */
static uint64_t fair_share(struct volume *v, uint64_t shared)
{
	for (uint64_t level = 0;;) {
		uint64_t left = shared, hungry = 0;

		LIST_EACH(a, &v->accounts, struct account, member) {
			if (account_room(a) <= level)
				left = less(left, account_room(a));
			else
				hungry++;
		}
		if (hungry == 0 || left / hungry <= level)
			return level;
		level = left / hungry;
	}
}

int space_usage(struct account *a, struct target_usage *out)
{
	struct volume *v = a->volume;
	uint64_t shared;

	lock_take(&v->lock);
	int rc = volume_room(v, &shared);
	if (rc == 0) {
		uint64_t own = account_room(a), share = fair_share(v, shared);

		out->used = (uint64_t)a->held.data;
		out->segments = (uint64_t)a->held.segments;
		out->available = less(MIN(own, share), WRITE_SLACK);
		out->capacity = own <= share ? MAX(a->limit, out->used) : out->used + out->available;
	}
	lock_drop(&v->lock);
	return rc;
}

#include "mount/throttle.h"

#include "base/mem.h"

#define STUCK_AFTER (250 * MILLISECOND)

void throttle_init(struct throttle *t)
{
	lock_init(&t->lock);
	cond_init(&t->eased);
}

void throttle_destroy(struct throttle *t)
{
	cond_destroy(&t->eased);
	lock_destroy(&t->lock);
}

void throttle_wait(struct throttle *t, uint64_t budget)
{
	if (t->held < budget)
		return;
	lock_take(&t->lock);
	t->waiting++;
	for (int64_t began = clock_now();
	     t->held >= budget && clock_now() < MAX(began, t->moved_at) + STUCK_AFTER;)
		cond_wait_until(&t->eased, &t->lock, MAX(began, t->moved_at) + STUCK_AFTER);
	t->moved_at = clock_now();
	t->waiting--;
	lock_drop(&t->lock);
}

void throttle_hold(struct throttle *t, uint64_t bytes)
{
	if (bytes)
		t->held += bytes;
}

void throttle_give_back(struct throttle *t, uint64_t bytes)
{
	if (!bytes)
		return;
	t->held -= bytes;
	if (!t->waiting)
		return;
	lock_take(&t->lock);
	t->moved_at = clock_now();
	cond_wake_one(&t->eased);
	lock_drop(&t->lock);
}

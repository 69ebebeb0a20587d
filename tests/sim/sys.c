/* base/sys.h and base/process.h, on fibers. */
#include "base/process.h"
#include "sim/world.h"

#define WALL_AT_BOOT (1767225600 * SECOND)
#define PREEMPTED_FOR (3 * MILLISECOND)

struct fiber_lock {
	struct list waiters;
	bool held;
};

_Static_assert(sizeof(struct fiber_lock) <= sizeof(struct lock), "a lock has room for ours");
_Static_assert(sizeof(struct list) <= sizeof(struct cond), "a condition has room for a queue");

int64_t clock_wall(void)
{
	return WALL_AT_BOOT + world.wall_offset + clock_now();
}

void clock_sleep(int64_t duration)
{
	fiber_wait(NULL, clock_after(duration));
}

void lock_init(struct lock *l)
{
	struct fiber_lock *f = (void *)l;

	list_init(&f->waiters);
	f->held = false;
}

void lock_destroy(struct lock *l)
{
	const struct fiber_lock *f = (void *)l;

	if (f->held || !list_empty(&f->waiters))
		sim_fail("a lock was destroyed in use");
}

/* Code that keeps its data under locks can tell of no other place at which it is preempted. */
void lock_take(struct lock *l)
{
	struct fiber_lock *f = (void *)l;

	if (*fiber_locks() == 0 && one_in(world.preemption))
		clock_sleep(roll_scale(PREEMPTED_FOR));
	while (f->held)
		fiber_wait(&f->waiters, NEVER);
	f->held = true;
	++*fiber_locks();
}

void lock_drop(struct lock *l)
{
	struct fiber_lock *f = (void *)l;

	if (!f->held)
		sim_fail("a lock was dropped twice");
	f->held = false;
	--*fiber_locks();
	fiber_wake_one(&f->waiters);
}

void cond_init(struct cond *c)
{
	list_init((void *)c);
}

void cond_destroy(struct cond *c)
{
	if (!list_empty((void *)c))
		sim_fail("a condition was destroyed in use");
}

void cond_wait(struct cond *c, struct lock *l)
{
	cond_wait_until(c, l, NEVER);
}

bool cond_wait_until(struct cond *c, struct lock *l, int64_t deadline)
{
	if (clock_now() >= deadline)
		return false;
	lock_drop(l);
	fiber_wait((void *)c, deadline);
	lock_take(l);
	return clock_now() < deadline;
}

void cond_wake_one(struct cond *c)
{
	fiber_wake_one((void *)c);
}

void cond_wake_all(struct cond *c)
{
	fiber_wake_all((void *)c);
}

int thread_start(const char *name, void (*run)(void *), void *arg, struct thread **out)
{
	*out = fiber_start(node_self(), name, run, arg);
	return 0;
}

void random_bytes(void *buf, size_t len)
{
	for (size_t i = 0; i < len; i++)
		((uint8_t *)buf)[i] = (uint8_t)roll(256);
}

uint64_t random_u64(void)
{
	return roll(UINT64_MAX);
}

void process_self(struct process_id *out)
{
	*out = (struct process_id){.pid = node_self()->pid};
}

bool process_gone(const struct process_id *p)
{
	return node_find(p->pid)->dead && node_find(p->pid)->local;
}

void wire_process_id(struct wire *w, struct process_id *p)
{
	wire_u32(w, &p->pid);
}

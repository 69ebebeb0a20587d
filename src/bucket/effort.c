#include "bucket/effort.h"

#include "base/mem.h"

#include <errno.h>

#define FIRST_PAUSE (20 * MILLISECOND)
#define LONGEST_PAUSE (5 * SECOND)

struct effort effort_begin(const struct patience *p)
{
	return (struct effort){.patience = p, .deadline = clock_after(p->to_connect ?: p->span)};
}

void effort_reach(struct effort *e)
{
	if (!e->reached && e->patience->to_connect)
		e->deadline = clock_after(e->patience->span);
	e->reached = true;
}

void effort_progress(struct effort *e)
{
	e->deadline = clock_after(e->patience->span);
	e->failures = 0;
}

int effort_check(const struct effort *e, struct fault *f)
{
	const struct patience *p = e->patience;

	return p->called_off && p->called_off(p->context) ? fault_set(f, -EINTR, "called off") : 0;
}

/* It grows, so that a store which is only slow gets to answer. */
int64_t effort_silence(const struct effort *e)
{
	return MIN(MAX(e->patience->span / 4, SECOND), 15 * SECOND) << MIN(e->stalls, 4);
}

int effort_pause(struct effort *e, int64_t at_least, struct fault *f)
{
	int64_t now = clock_now(), span = e->reached ? e->patience->span : e->patience->to_connect ?: e->patience->span;
	int64_t longest = MIN(MAX(span / 8, FIRST_PAUSE), LONGEST_PAUSE);
	int64_t pause = MIN(FIRST_PAUSE << MIN(e->failures, 16), longest);

	e->failures++;
	pause = pause / 2 + (int64_t)(random_u64() % (uint64_t)(pause / 2));
	pause = MAX(pause, at_least);
	for (int64_t end = MIN(now + pause, e->deadline);; now = clock_now()) {
		if (effort_check(e, f) < 0)
			return -EINTR;
		if (now >= e->deadline)
			return fault_set(f, -ETIMEDOUT, "gave up after %.3g s: %s", (double)span / SECOND,
					 f ? f->text : "");
		if (now >= end)
			return 0;
		clock_sleep(MIN(end - now, EFFORT_TICK));
	}
}

#include "gauge/search.h"

#include "base/mem.h"

unsigned search_first(double guess)
{
	return guess >= SEARCH_GPUS_MAX ? SEARCH_GPUS_MAX : guess >= 1 ? (unsigned)guess : 1;
}

bool search_settled(const struct search *s)
{
	return s->failed == s->passed + 1;
}

unsigned search_next(struct search *s, unsigned gpus, double busy)
{
	if (busy >= s->needed) {
		s->passed = gpus;
		s->passed_busy = busy;
	} else {
		s->failed = gpus;
		s->failed_busy = busy;
	}
	s->trials_left -= s->trials_left > 0;
	if (search_settled(s) || s->passed == SEARCH_GPUS_MAX || (s->trials_left == 0 && s->passed))
		return 0;
	if (!s->failed)
		return search_first(2 * gpus);

	/* Starved GPUs show what the storage delivers, and so how many it would feed. */
	unsigned estimate = search_first(s->failed * s->failed_busy / s->needed);
	unsigned middle = (s->passed + s->failed) / 2;

	if (s->trials_left == 0)
		return MIN(estimate, middle);
	if (estimate == s->passed)
		return estimate + 1;
	return estimate > s->passed ? MIN(estimate, s->failed - 1) : middle;
}

/* search.h: finding, in a few trials, the most GPUs that stay busy enough. No I/O. */
#pragma once

#include <stdbool.h>

#define SEARCH_GPUS_MAX 256

struct search {
	double needed;
	unsigned trials_left; /* exceeded only while no count has passed */
	/* The rest starts zeroed. */
	unsigned passed, failed; /* the highest and the lowest such count, or 0 */
	double passed_busy, failed_busy;
};

/* The count nearest to guess that may be tried. */
unsigned search_first(double guess);
/* Takes a trial's result. Returns the next count to try, or 0 at the end. */
unsigned search_next(struct search *s, unsigned gpus, double busy);
/* Whether one GPU more than passed was seen to fail. */
bool search_settled(const struct search *s);

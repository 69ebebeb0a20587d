/* training.h: simulated GPUs, each of which sleeps through a step while its loaders read the next batches. */
#pragma once

#include "gauge/dataset.h"

struct profile {
	const char *name;
	uint64_t sample; /* bytes; whole pages, if a file has several */
	uint32_t per_file, batch;
	int64_t compute; /* for one step */
	double needed;	 /* the share of its time for which a GPU must compute */
	/* Threads for each GPU, and how many batches they may run ahead of it. */
	unsigned loaders, prefetch;
};

/* The bytes per second that keep one GPU computing all the time. */
double profile_demand(const struct profile *p);

/*
 * Trains on that many GPUs for about that long, and returns the share of its time for which the least
 * busy one computed. It gives up once that cannot reach p->needed. The set's files hold p->per_file
 * samples or more.
 */
double training_try(const struct profile *p, struct dataset *s, unsigned gpus, int64_t duration);

/*
 * A trial is short, so what was prefetched before a GPU's first step could carry it a long way. Its
 * share is therefore the lesser of two: what its stalls between steps leave, and what all the data,
 * counted from the start of the trial, could have fed.
 */
#include "gauge/training.h"

#define STEPS_MIN 3
#define RECORDS_PER_READ 8 /* from a file of many samples */
#define LOOK_UP_EVERY (50 * MILLISECOND)
#define PATIENCE 1.25

struct batch {
	uint32_t loaded;
	int64_t ready; /* 0 until it is whole */
};

struct gpu {
	struct lock lock;
	struct cond wanted, arrived;
	uint64_t allowed, claimed; /* samples that the loaders may read, and have begun */
	uint64_t bytes;
	int64_t last_read;
	struct batch *batches;
	double unstalled;
};

struct trial {
	const struct profile *profile;
	struct dataset *set;
	struct gpu *gpus;
	uint32_t steps;
	int64_t limit;
};

double profile_demand(const struct profile *p)
{
	return (double)p->sample * p->batch * SECOND / p->compute;
}

static bool goes_on(const struct trial *t)
{
	return job_ok(t->set->job) && clock_now() - t->set->job->began < t->limit;
}

static bool wait_for(const struct trial *t, struct gpu *g, struct cond *c)
{
	cond_wait_until(c, &g->lock, clock_after(LOOK_UP_EVERY));
	return goes_on(t);
}

static bool read_samples(const struct trial *t, struct gpu *g, struct reader *r, uint32_t samples)
{
	uint64_t file_end = t->profile->sample * t->profile->per_file;

	for (uint64_t left = samples * t->profile->sample, len; left > 0; left -= len) {
		if (!goes_on(t) || ((r->fd < 0 || r->offset == file_end) && !reader_next_file(r)))
			return false;
		len = MIN(MIN(left, file_end - r->offset), DATASET_READ_MAX);
		if (!reader_read(r, len))
			return false;
		lock_take(&g->lock);
		g->bytes += len;
		g->last_read = clock_now();
		lock_drop(&g->lock);
	}
	return true;
}

static void load(const struct trial *t, struct gpu *g)
{
	const struct profile *p = t->profile;
	struct reader r;

	reader_init(&r, t->set);
	lock_take(&g->lock);
	for (bool ok = true; ok && g->claimed < (uint64_t)t->steps * p->batch;) {
		if (g->claimed == g->allowed) {
			ok = wait_for(t, g, &g->wanted);
			continue;
		}
		struct batch *b = &g->batches[g->claimed / p->batch];
		uint32_t samples =
			MIN(p->per_file > 1 ? RECORDS_PER_READ : 1, p->batch - g->claimed % p->batch);

		g->claimed += samples;
		lock_drop(&g->lock);
		ok = read_samples(t, g, &r, samples);
		lock_take(&g->lock);
		if (ok && (b->loaded += samples) == p->batch) {
			b->ready = clock_now();
			cond_wake_one(&g->arrived);
		}
	}
	cond_wake_all(&g->wanted);
	lock_drop(&g->lock);
	reader_destroy(&r);
}

/* Steps keep to a timeline of their own, so that oversleeping is neither computing nor a stall. */
static void compute(const struct trial *t, struct gpu *g)
{
	const struct profile *p = t->profile;
	int64_t first = 0, start = 0;

	for (uint32_t step = 0; step < t->steps; step++) {
		int64_t idle_from = step ? start + p->compute : 0, early = idle_from - clock_now();

		if (early > 0)
			clock_sleep(early);
		lock_take(&g->lock);
		while (!g->batches[step].ready && wait_for(t, g, &g->arrived))
			;
		int64_t ready = g->batches[step].ready;

		g->allowed += p->batch;
		(p->batch > 1 ? cond_wake_all : cond_wake_one)(&g->wanted);
		lock_drop(&g->lock);
		if (!ready || !job_ok(t->set->job))
			return;
		start = MAX(idle_from, ready);
		if (step == 0)
			first = start;
	}
	g->unstalled = (double)(t->steps - 1) * p->compute / (start - first);
}

static void take_part(void *arg, unsigned id)
{
	const struct trial *t = arg;
	unsigned threads = 1 + t->profile->loaders;

	(id % threads == 0 ? compute : load)(t, &t->gpus[id / threads]);
}

static double busy_share(const struct trial *t, const struct gpu *g)
{
	int64_t elapsed = MAX(g->last_read - t->set->job->began, g->unstalled > 0 ? 1 : t->limit);
	double fed = (double)g->bytes * SECOND / elapsed / profile_demand(t->profile);

	return g->unstalled > 0 ? MIN(fed, g->unstalled) : fed;
}

double training_try(const struct profile *p, struct dataset *s, unsigned gpus, int64_t duration)
{
	struct trial t = {p, s, mem_zalloc(gpus * sizeof(*t.gpus)), MAX(duration / p->compute, STEPS_MIN), 0};
	double least = 1;

	t.limit = PATIENCE * t.steps * p->compute / p->needed;
	for (struct gpu *g = t.gpus; g < t.gpus + gpus; g++) {
		lock_init(&g->lock);
		cond_init(&g->wanted);
		cond_init(&g->arrived);
		g->allowed = (uint64_t)p->prefetch * p->batch;
		g->batches = mem_zalloc(t.steps * sizeof(*g->batches));
	}
	job_parallel(s->job, gpus * (1 + p->loaders), take_part, &t);
	for (struct gpu *g = t.gpus; g < t.gpus + gpus; g++) {
		least = MIN(least, busy_share(&t, g));
		free(g->batches);
		cond_destroy(&g->arrived);
		cond_destroy(&g->wanted);
		lock_destroy(&g->lock);
	}
	free(t.gpus);
	return least;
}

#include "mount/waiters.h"

#include "base/mem.h"
#include "base/sys.h"
#include "mount/resent.h"

#include <semaphore.h>
#include <stdatomic.h>
#include <string.h>

struct waiter {
	struct fuse_in_header header;
	struct fuse_lk_in lock;
};

struct waiters {
	struct lock lock;
	atomic_bool wanted;
	struct buf requests;
};

struct job {
	struct waiter request;
	void (*serve)(void *context, struct fuse_in_header *in);
	void *context;
	sem_t *under_way;
};

static _Thread_local sem_t *awaited;

struct waiters *waiters_new(void)
{
	struct waiters *w = mem_zalloc(sizeof(*w));

	lock_init(&w->lock);
	return w;
}

void waiters_free(struct waiters *w)
{
	lock_destroy(&w->lock);
	buf_free(&w->requests);
	free(w);
}

void waiters_gather(struct waiters *w)
{
	w->wanted = true;
}

bool waiters_wanted(const struct waiters *w)
{
	return w->wanted;
}

bool waiters_add(struct waiters *w, const struct fuse_in_header *in)
{
	lock_take(&w->lock);
	bool wanted = w->wanted;

	if (wanted)
		buf_append(&w->requests, in, sizeof(struct waiter));
	lock_drop(&w->lock);
	return wanted;
}

void waiters_save(struct waiters *w, struct buf *out)
{
	lock_take(&w->lock);
	buf_append(out, w->requests.data, w->requests.len);
	lock_drop(&w->lock);
}

void waiters_load(struct waiters *w, struct slice saved)
{
	buf_append(&w->requests, saved.data, saved.len);
}

void waiters_note_blocking(void)
{
	if (awaited)
		sem_post(awaited);
	awaited = NULL;
}

static void run_job(void *arg)
{
	struct job *job = arg;

	awaited = job->under_way;
	job->request.header.len = sizeof(job->request);
	job->serve(job->context, &job->request.header);
	waiters_note_blocking();
	free(job);
}

static int by_age(const void *a, const void *b)
{
	uint64_t first = ((const struct waiter *)a)->header.unique & ~REQUEST_RESENT;
	uint64_t second = ((const struct waiter *)b)->header.unique & ~REQUEST_RESENT;

	return (first > second) - (first < second);
}

void waiters_release(struct waiters *w, struct crew *crew,
		     void (*serve)(void *context, struct fuse_in_header *in), void *context)
{
	sem_t under_way;

	lock_take(&w->lock);
	struct buf requests = w->requests;
	size_t count = requests.len / sizeof(struct waiter);

	w->requests = (struct buf){0};
	w->wanted = false;
	lock_drop(&w->lock);
	if (count)
		qsort(requests.data, count, sizeof(struct waiter), by_age);
	sem_init(&under_way, 0, 0);
	for (size_t i = 0; i < count; i++) {
		struct job job = {.serve = serve, .context = context, .under_way = &under_way};

		memcpy(&job.request, requests.data + i * sizeof(struct waiter), sizeof(struct waiter));
		crew_run(crew, run_job, mem_copy(&job, sizeof(job)));
		while (sem_wait(&under_way) < 0)
			continue;
	}
	sem_destroy(&under_way);
	buf_free(&requests);
}

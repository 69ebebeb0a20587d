/*
 * Each queued job wakes or starts one worker, unless the crew is at its limit. The worker woken is
 * the last to have gone idle: its caches are warm, and the others get to time out.
 * A worker that ends leaves its thread for the next one that ends, or crew_free, to join.
 */
#include "base/crew.h"

#include "base/list.h"
#include "base/log.h"
#include "base/sys.h"

#include <assert.h>
#include <string.h>

#define IDLE_LIMIT (10 * SECOND)
#define START_RETRY (10 * MILLISECOND)

struct job {
	struct list link;
	void (*run)(void *);
	void *arg;
};

struct worker {
	struct list idle_link;
	struct crew *crew;
	struct thread *thread;
	struct cond wake;
};

struct crew {
	char *name;
	unsigned max_threads;
	struct lock lock;
	struct cond all_ended;
	struct list jobs, idle;
	unsigned threads;
	struct thread *unjoined;
	bool closing, start_failed;
};

/* false if the worker should end. */
static bool await_work(struct crew *c, struct worker *w)
{
	if (c->closing)
		return false;
	int64_t deadline = clock_now() + IDLE_LIMIT;
	list_append(&c->idle, &w->idle_link);
	while (!list_empty(&w->idle_link) && cond_wait_until(&w->wake, &c->lock, deadline))
		continue;
	bool woken = list_empty(&w->idle_link);
	list_remove(&w->idle_link);
	return woken;
}

static bool wake_worker(struct crew *c)
{
	struct worker *w = LIST_LAST(&c->idle, struct worker, idle_link);

	if (!w)
		return false;
	list_remove(&w->idle_link);
	cond_wake_one(&w->wake);
	return true;
}

static void work(void *arg)
{
	struct worker *w = arg;
	struct crew *c = w->crew;

	lock_take(&c->lock);
	do {
		struct job *job;

		while (c->threads <= c->max_threads && (job = LIST_POP(&c->jobs, struct job, link))) {
			lock_drop(&c->lock);
			job->run(job->arg);
			free(job);
			lock_take(&c->lock);
		}
	} while (c->threads <= c->max_threads && await_work(c, w));

	struct thread *predecessor = c->unjoined;
	c->unjoined = w->thread;
	if (!list_empty(&c->jobs))
		wake_worker(c); /* it was woken for a job, but is over the limit */
	if (--c->threads == 0)
		cond_wake_all(&c->all_ended);
	lock_drop(&c->lock);
	cond_destroy(&w->wake);
	free(w);
	thread_join(predecessor);
}

static void start_worker(struct crew *c)
{
	struct worker *w = mem_zalloc(sizeof(*w));

	w->crew = c;
	list_init(&w->idle_link);
	cond_init(&w->wake);
	int rc = thread_start(c->name, work, w, &w->thread);
	if (rc == 0) {
		c->threads++;
	} else {
		if (!c->start_failed)
			log_warn("cannot start another %s thread: %s; raise the limit on processes", c->name,
				 strerror(-rc));
		cond_destroy(&w->wake);
		free(w);
	}
	c->start_failed = rc < 0;
}

struct crew *crew_new(const char *name, unsigned max_threads)
{
	struct crew *c = mem_zalloc(sizeof(*c));

	assert(max_threads > 0);
	c->name = mem_strdup(name);
	c->max_threads = max_threads;
	lock_init(&c->lock);
	cond_init(&c->all_ended);
	list_init(&c->jobs);
	list_init(&c->idle);
	return c;
}

void crew_resize(struct crew *c, unsigned max_threads)
{
	assert(max_threads > 0);
	lock_take(&c->lock);
	c->max_threads = max_threads;
	lock_drop(&c->lock);
}

bool crew_try_run(struct crew *c, void (*job)(void *), void *arg)
{
	lock_take(&c->lock);
	if (!wake_worker(c) && c->threads < c->max_threads)
		start_worker(c);
	/* With no thread at all, nothing would ever run the job. */
	bool staffed = c->threads > 0;

	if (staffed) {
		struct job *queued = mem_alloc(sizeof(*queued));

		*queued = (struct job){.run = job, .arg = arg};
		list_append(&c->jobs, &queued->link);
	}
	lock_drop(&c->lock);
	return staffed;
}

void crew_run(struct crew *c, void (*job)(void *), void *arg)
{
	while (!crew_try_run(c, job, arg))
		clock_sleep(START_RETRY);
}

void crew_free(struct crew *c)
{
	if (!c)
		return;
	lock_take(&c->lock);
	c->closing = true;
	while (wake_worker(c))
		continue;
	while (c->threads > 0)
		cond_wait(&c->all_ended, &c->lock);
	lock_drop(&c->lock);

	thread_join(c->unjoined);
	cond_destroy(&c->all_ended);
	lock_destroy(&c->lock);
	free(c->name);
	free(c);
}

#ifdef __SANITIZE_THREAD__
/* A client that hands its mount over frees no crew, so the last thread of an idle one is never joined. */
__attribute__((visibility("default"))) const char *__tsan_default_suppressions(void);
const char *__tsan_default_suppressions(void)
{
	return "thread:start_worker";
}
#endif

#include "gauge/job.h"

#include "base/mem.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define TICK (100 * MILLISECOND)

struct team {
	void (*run)(void *arg, unsigned id);
	void *arg;
	struct lock lock;
	struct cond started, finished;
	bool go;
	unsigned running;
	int64_t ended;
};

struct member {
	struct team *team;
	struct thread *thread;
	unsigned id;
};

bool job_fail(struct job *j, int rc, const char *format, ...)
{
	char text[sizeof(j->why.text)];
	va_list args;

	if (!atomic_compare_exchange_strong(&j->status, &(int){0}, rc))
		return false;
	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	fault_set(&j->why, rc, "%s", text);
	return false;
}

bool job_ok(struct job *j)
{
	if (j->interrupted && *j->interrupted)
		job_fail(j, -EINTR, "interrupted");
	return j->status == 0;
}

static void run_member(void *arg)
{
	struct member *m = arg;
	struct team *t = m->team;

	lock_take(&t->lock);
	while (!t->go)
		cond_wait(&t->started, &t->lock);
	lock_drop(&t->lock);
	t->run(t->arg, m->id);
	lock_take(&t->lock);
	t->ended = clock_now();
	if (--t->running == 0)
		cond_wake_one(&t->finished);
	lock_drop(&t->lock);
}

double job_parallel(struct job *j, unsigned count, void (*run)(void *arg, unsigned id), void *arg)
{
	struct member *members = mem_resize(NULL, count, sizeof(*members));
	struct team t = {.run = run, .arg = arg};
	unsigned started;

	lock_init(&t.lock);
	cond_init(&t.started);
	cond_init(&t.finished);
	for (started = 0; started < count; started++) {
		members[started] = (struct member){.team = &t, .id = started};
		int rc = thread_start("bench", run_member, &members[started], &members[started].thread);

		if (rc < 0) {
			job_fail(j, rc, "cannot start %u threads: %s; raise ulimit -u", count, strerror(-rc));
			break;
		}
	}
	lock_take(&t.lock);
	t.ended = j->began = clock_now();
	t.running = started;
	t.go = true;
	cond_wake_all(&t.started);
	while (t.running > 0) {
		cond_wait_until(&t.finished, &t.lock, clock_after(TICK));
		lock_drop(&t.lock);
		if (j->tick)
			j->tick(j);
		lock_take(&t.lock);
	}
	lock_drop(&t.lock);
	for (unsigned i = 0; i < started; i++)
		thread_join(members[i].thread);
	free(members);
	cond_destroy(&t.finished);
	cond_destroy(&t.started);
	lock_destroy(&t.lock);
	return (double)MAX(t.ended - j->began, 1) / SECOND;
}

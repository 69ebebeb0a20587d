#include "base/sys.h"

#include "base/log.h"
#include "base/mem.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>
#include <time.h>

#define THREAD_STACK (512 * KIB)

struct thread {
	pthread_t id;
	void (*run)(void *);
	void *arg;
	char name[16];
};

static int64_t read_clock(clockid_t clock)
{
	struct timespec t;

	clock_gettime(clock, &t);
	return t.tv_sec * SECOND + t.tv_nsec;
}

static struct timespec timespec_of(int64_t time)
{
	return (struct timespec){.tv_sec = time / SECOND, .tv_nsec = time % SECOND};
}

int64_t clock_now(void)
{
	return read_clock(CLOCK_BOOTTIME) + 1;
}

int64_t clock_wall(void)
{
	return read_clock(CLOCK_REALTIME);
}

void clock_sleep(int64_t duration)
{
	struct timespec left = timespec_of(duration);

	while (duration > 0 && clock_nanosleep(CLOCK_BOOTTIME, 0, &left, &left) == EINTR)
		continue;
}

void lock_init(struct lock *l)
{
	pthread_mutex_init(&l->mutex, NULL);
}

void lock_destroy(struct lock *l)
{
	pthread_mutex_destroy(&l->mutex);
}

void lock_take(struct lock *l)
{
	pthread_mutex_lock(&l->mutex);
}

void lock_drop(struct lock *l)
{
	pthread_mutex_unlock(&l->mutex);
}

void cond_init(struct cond *c)
{
	pthread_condattr_t attr;

	pthread_condattr_init(&attr);
	pthread_condattr_setclock(&attr, CLOCK_MONOTONIC);
	pthread_cond_init(&c->cond, &attr);
	pthread_condattr_destroy(&attr);
}

void cond_destroy(struct cond *c)
{
	pthread_cond_destroy(&c->cond);
}

void cond_wait(struct cond *c, struct lock *l)
{
	pthread_cond_wait(&c->cond, &l->mutex);
}

bool cond_wait_until(struct cond *c, struct lock *l, int64_t deadline)
{
	if (deadline == NEVER) {
		cond_wait(c, l);
		return true;
	}
	int64_t now = clock_now();
	if (now >= deadline)
		return false;
	/* A condition variable's clock stands still during suspension, so look at ours every second. */
	struct timespec until = timespec_of(read_clock(CLOCK_MONOTONIC) + MIN(deadline - now, SECOND));
	pthread_cond_timedwait(&c->cond, &l->mutex, &until);
	return clock_now() < deadline;
}

void cond_wake_one(struct cond *c)
{
	pthread_cond_signal(&c->cond);
}

void cond_wake_all(struct cond *c)
{
	pthread_cond_broadcast(&c->cond);
}

static void *thread_main(void *arg)
{
	struct thread *t = arg;

	pthread_setname_np(pthread_self(), t->name);
	t->run(t->arg);
	return NULL;
}

int thread_start(const char *name, void (*run)(void *), void *arg, struct thread **out)
{
	static const int synchronous[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGTRAP, SIGSYS};
	struct thread *t = mem_alloc(sizeof(*t));
	pthread_attr_t attr;
	sigset_t blocked, before;

	*t = (struct thread){.run = run, .arg = arg};
	snprintf(t->name, sizeof(t->name), "%s", name);
	sigfillset(&blocked);
	for (size_t i = 0; i < COUNT_OF(synchronous); i++)
		sigdelset(&blocked, synchronous[i]);

	pthread_attr_init(&attr);
	pthread_attr_setstacksize(&attr, THREAD_STACK);
	pthread_sigmask(SIG_SETMASK, &blocked, &before);
	int error = pthread_create(&t->id, &attr, thread_main, t);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	pthread_attr_destroy(&attr);
	if (error) {
		free(t);
		return -error;
	}
	*out = t;
	return 0;
}

void thread_join(struct thread *t)
{
	if (!t)
		return;
	pthread_join(t->id, NULL);
	free(t);
}

void random_bytes(void *buf, size_t len)
{
	size_t done = 0;

	while (done < len) {
		ssize_t n = getrandom((uint8_t *)buf + done, len - done, 0);

		if (n >= 0) {
			done += (size_t)n;
		} else if (errno != EINTR) {
			log_error("the kernel gives no random numbers: %s", strerror(errno));
			abort();
		}
	}
}

uint64_t random_u64(void)
{
	uint64_t value;

	random_bytes(&value, sizeof(value));
	return value;
}

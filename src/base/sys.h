/*
 * sys.h: time, threads and randomness.
 *
 * Protocol code reaches the operating system's scheduler and clocks only through these calls,
 * so linking another sys.c runs it on a simulated clock with a seeded scheduler.
 */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define MICROSECOND INT64_C(1000)
#define MILLISECOND INT64_C(1000000)
#define SECOND INT64_C(1000000000)
#define NEVER INT64_MAX

/* Nanoseconds since boot, suspension included. Always above zero. */
int64_t clock_now(void);
/* Nanoseconds since 1970. */
int64_t clock_wall(void);
void clock_sleep(int64_t duration);

/* The clock_now() time at which duration, which may be NEVER, will have passed. */
static inline int64_t clock_after(int64_t duration)
{
	int64_t now = clock_now();

	return duration > NEVER - now ? NEVER : now + duration;
}

struct lock {
	pthread_mutex_t mutex;
};

void lock_init(struct lock *l);
void lock_destroy(struct lock *l);
void lock_take(struct lock *l);
void lock_drop(struct lock *l);

struct cond {
	pthread_cond_t cond;
};

void cond_init(struct cond *c);
void cond_destroy(struct cond *c);
void cond_wait(struct cond *c, struct lock *l);
/* deadline is a clock_now() time, or NEVER. Returns false once it has passed. Either wait may also
 * return for no reason, so call it in a loop. */
bool cond_wait_until(struct cond *c, struct lock *l, int64_t deadline);
void cond_wake_one(struct cond *c);
void cond_wake_all(struct cond *c);

struct thread;

/* The thread has a 512 KiB stack and asynchronous signals blocked. On 0 the caller must join it. */
int thread_start(const char *name, void (*run)(void *), void *arg, struct thread **out);
/* Waits for t to end, and frees it. NULL is allowed. */
void thread_join(struct thread *t);

/* Unpredictable, and fit for keys. */
void random_bytes(void *buf, size_t len);
uint64_t random_u64(void);

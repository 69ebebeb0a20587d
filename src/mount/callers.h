/*
 * callers.h: the threads that make requests of this process's mount, and the jobs that they belong to.
 *
 * A known thread costs one lock, which it shares with few others. Jobs' names come from /proc, which other
 * threads read: see job_name.h. A new thread waits a moment for that, or goes by a guess (job_guess.h) until
 * it has lasted. Each is looked at again now and then, since it may have run another program. Thread-safe.
 */
#pragma once

#include "base/list.h"
#include "base/table.h"
#include "rpc/activity.h"

#define CALLER_SHARDS 64

/* Gives the job of the pid and uid in a request's header. It is empty if that is unknown, as it is for a
 * process outside the mount's pid namespace, and for the kernel's own requests. If sure, it is no guess: a
 * thread that is new, or has been quiet, waits up to a second for it. Hold no lock. */
void callers_job(uint32_t pid, uint32_t uid, bool sure, char job[ACTIVITY_JOB_SIZE]);

/* The rest is for meter.c. A shard's lock guards it and its threads. */

struct calling_thread {
	struct table_link link;
	struct list in_shard; /* the longest unused first */
	struct caller_shard *shard;
	uint32_t pid, uid;
	unsigned pins; /* it is kept while there are any */
	char job[ACTIVITY_JOB_SIZE];
	uint64_t started, kin;
	int64_t seen, look_at, look_every;
	int64_t awaited_until; /* 0 unless its name is in doubt, and being looked for */
	bool looking;
	bool guessed; /* it has not been looked at */
	bool sample;  /* others go by its name */
	/* The meter's. */
	struct list in_uncollected;
	unsigned in_hand;
	int64_t counted_until; /* 0 until its first request */
	uint64_t earlier;
	struct activity_counts counts;
};

struct caller_shard {
	_Alignas(64) struct lock lock;
	struct cond named;
	struct table by_id;
	struct list threads;
	struct calling_thread *overflow; /* stands for those that there is no room for */
	/* The meter's. */
	struct list uncollected;
	struct dir_cell *dirs;
};

/* Returns with its shard locked. now is clock_now(), and is brought up to date after a wait. */
struct calling_thread *callers_lock(uint32_t pid, uint32_t uid, int64_t *now);
/* For a report, with the shard locked and t pinned; both may drop the lock meanwhile. The first has /proc
 * read if t goes by a guess and is still there, and the second waits a moment for that. */
void callers_check_guess(struct calling_thread *t);
void callers_await_name(struct calling_thread *t);
struct caller_shard *callers_shard(unsigned index);
/* Ends the threads that read /proc, unless one is stuck. No other call may be under way. */
void callers_stop(void);

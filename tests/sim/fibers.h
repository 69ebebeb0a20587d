/*
 * fibers.h: the simulation's threads, time and chance. One fiber runs at a time, until it waits,
 * and the seed decides which runs next. Time leaps forward whenever all of them are waiting.
 */
#pragma once

#include "base/list.h"
#include "base/sys.h"

/* One run of one program on a machine of its own. It is never freed. */
struct node {
	char name[16];
	uint32_t pid;
	bool dead;
	bool local; /* the metadata server can see that it has died */
	int64_t frozen_until;
	/* Until then no message passes between it and the node of this name or, if that is NULL, any. */
	int64_t isolated_until;
	const char *isolated_from;
	struct list mourners; /* woken by its death */
};

/* Returns when first does. */
void sim_run(uint64_t seed, void (*first)(void *));
/* Differs between two runs that were scheduled differently. */
uint64_t sim_digest(void);
/* Prints the reason and ends the process. */
__attribute__((format(printf, 1, 2), noreturn)) void sim_fail(const char *format, ...);

extern bool sim_tracing;
__attribute__((format(printf, 1, 2))) void sim_trace(const char *format, ...);

/* In [0, sides). */
uint64_t roll(uint64_t sides);
/* Never, if n is 0. */
bool one_in(uint64_t n);
/* In [0, limit], with each order of magnitude down to a thousandth of it as likely as the next. */
int64_t roll_scale(int64_t limit);

struct node *node_new(const char *name);
struct node *node_self(void);
struct node *node_find(uint32_t pid);
/* Its fibers never run again, and nothing that they held is freed. Does not return to one of them. */
void node_kill(struct node *n);

/* The result may be joined, or ignored. */
struct thread *fiber_start(struct node *n, const char *name, void (*run)(void *), void *arg);
const struct thread *fiber_self(void);
/* False for NULL, and once its node has been killed. */
bool fiber_lives(const struct thread *t);
/* Until queue, which may be NULL, is woken, or until deadline. */
void fiber_wait(struct list *queue, int64_t deadline);
void fiber_wake_one(struct list *queue);
void fiber_wake_all(struct list *queue);
/* How many locks the running fiber holds. */
unsigned *fiber_locks(void);

/* task.h: a task's threads, counts and remarks. Each call takes the mover's lock, unless it says otherwise.
 */
#pragma once

#include "mover/state.h"

void task_init(struct task *t, struct mover *m, unsigned width);
/* Waits for its guests. */
void task_destroy(struct task *t);
/* Whether it has been called off. Takes no lock. */
bool task_off(const struct task *t);
/* Calls it off, unless that has happened. Returns rc. */
int task_fail(struct task *t, int rc, const struct fault *why);
/* Adds to its tally. */
void task_count(struct task *t, struct tally more);
/* Sleeps. False if it is called off. */
bool task_rest(struct task *t, int64_t duration);

/* Of name in that directory. */
__attribute__((format(printf, 5, 6))) void task_remark(struct task *t, enum remark_kind kind,
						       const struct spot *at, struct slice name,
						       const char *format, ...);
void task_remark_sized(struct task *t, enum remark_kind kind, const struct spot *at, struct slice name,
		       uint64_t size, const char *reason);
/* Does nothing for 0. Otherwise remarks on the failure, or fails the task if the rest would fail alike. */
void task_miss(struct task *t, const struct spot *at, struct slice name, int rc, const struct fault *why);

bool task_owns(const struct task *t, uint32_t uid);
/* Whether the asker may read it, and search it if it is a directory. An ACL counts as a refusal. */
bool asker_may_read(const struct asker *asker, const struct attr *a);
bool task_may_read(const struct task *t, const struct attr *a);
/* Of what the asker has opened: 0, unless it is a directory that may only be listed. */
int asker_check_search(const struct asker *asker, const struct attr *a, struct fault *f);

/* With the lock: runs work on another thread, as part of the term. */
void mover_spawn(struct mover *m, void (*work)(void *), void *arg);
/* Has the main thread look round now. */
void mover_hurry(struct mover *m);

/* Work on other threads that can be waited for. */
struct group {
	struct mover *mover;
	struct slots *slots; /* NULL for no limit */
	unsigned running;
	struct cond ended;
};

void slots_init(struct slots *s, unsigned count);
void group_init(struct group *g, struct mover *m, struct slots *slots);
/* Waits for a slot. work must not wait for another of the same slots. */
void group_run(struct group *g, void (*work)(void *), void *arg);
void group_wait(struct group *g);
/* Waits too. */
void group_destroy(struct group *g);

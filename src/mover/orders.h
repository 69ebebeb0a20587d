/* orders.h: what each kind of job does. One is of its subject's link, and of every link below that. */
#pragma once

#include "mover/task.h"

/* Whether a job may begin. */
int order_check(struct mover *m, const struct mover_request *r, struct fault *f);
/* How many requests to a bucket it may have at once. */
unsigned order_width(uint8_t kind);
/* Returns the first link that it concerned, or NULL. */
struct link *order_carry_out(struct task *t, uint64_t subject);

/* Each lock has an owner of its own. In an op, flags is its family and mode its mode. */
#include "format/lockset.h"
#include "sim/model.h"

#include <errno.h>
#include <stdio.h>

static bool conflict(const struct op *a, const struct op *b)
{
	return a != b && b->kind == OP_LOCK && a->object == b->object && a->flags == b->flags &&
	       a->offset < b->offset + b->length && b->offset < a->offset + a->length &&
	       (a->mode == LOCK_MODE_SOLE || b->mode == LOCK_MODE_SOLE);
}

static bool granted(const struct op *op)
{
	return !op->unknown && op->result == 0;
}

static int64_t surely_held_until(const struct op *op)
{
	return MIN(op->unlocking ? op->unlocking : NEVER, lives[op->life].ended);
}

static int64_t perhaps_held_until(const struct op *op)
{
	if (!op->unknown && op->result < 0)
		return 0;
	int64_t ended = lives[op->last_life].all_ended;

	return op->unlocked && op->unlocked < ended ? op->unlocked : ended;
}

static void check_one(const struct op *op)
{
	bool blocked = false;

	for (const struct op *other = ops; other < ops + op_count; other++) {
		if (!conflict(op, other))
			continue;
		blocked |= other->begin < op->end && perhaps_held_until(other) > op->begin;
		if (granted(op) && granted(other) &&
		    MAX(op->end, other->end) < MIN(surely_held_until(op), surely_held_until(other))) {
			fprintf(stderr, "  beside %s\n", op_describe(other));
			sim_fail("two held a lock: %s", op_describe(op));
		}
	}
	if (op->result == -EAGAIN && !blocked)
		sim_fail("nothing was in the way of %s", op_describe(op));
}

void locks_check(void)
{
	for (const struct op *op = ops; op < ops + op_count; op++)
		if (op->kind == OP_LOCK)
			check_one(op);
}

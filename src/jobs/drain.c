/*
 * Moving every segment off a target, and perhaps then removing it.
 *
 * The command marks the target before it starts the job, and the metadata server names no segment on a
 * target so marked. So one pass over the segments that exist by then is enough.
 */
#include "jobs/rehouse.h"

#include "rpc/manager_edit.h"

#include <errno.h>

#define EMPTYING_PATIENCE (10 * SECOND)

static int drain_segment(struct runner *r, struct job *j, const struct listed_segment *s)
{
	uint32_t target = (uint32_t)j->record.subject;

	if (!copies_have(&s->record.copies, target))
		return 0;
	/* After a removal by force, this only names what was lost. The rest is for a repair. */
	if (target_removed(r, target) && copies_left(r, &s->record).count)
		return 0;
	return rehouse(r, j, s->id, target);
}

/* The collector deletes what was moved. */
static bool is_emptying(const struct runner *r, const struct job *j)
{
	const struct target_usage *u = &r->watch[j->record.subject].usage;

	return u->reachable && u->segments &&
	       (!j->waiting_since || clock_now() < j->waiting_since + EMPTYING_PATIENCE);
}

static int finish(struct runner *r, struct job *j)
{
	struct map_edit removal = {
		.kind = MAP_SET_STATE, .value = TARGET_REMOVED, .target = (uint32_t)j->record.subject};
	struct fault f;

	if (!j->record.progress.missed && is_emptying(r, j))
		return job_wait(j, "deleting the old copies");
	if (!j->record.progress.missed && j->record.kind == JOB_REMOVE &&
	    manager_edit(&r->config.server, &r->config.admin, &removal, &f) < 0)
		return job_wait(j, "%.150s", f.text);
	job_end(j);
	r->inspection.repaired = true;
	return 0;
}

int drain_step(struct runner *r, struct job *j)
{
	if (j->record.subject >= r->map.count)
		return -ENODEV;
	if (r->map.targets[j->record.subject].state == TARGET_ACTIVE) {
		j->record.progress.state = JOB_CANCELLED;
		return 0;
	}
	int rc = walk_segments(r, j, drain_segment);

	return rc > 0 ? finish(r, j) : rc;
}

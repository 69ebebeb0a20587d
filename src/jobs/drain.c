/*
 * Moving every segment off a target, and perhaps then removing it.
 *
 * The command marks the target before it starts the job, and the metadata server names no segment on a
 * target so marked. So one pass over the segments that exist by then is enough, unless a restore puts some
 * back behind the cursor. The last step looks for those.
 */
#include "jobs/rehouse.h"

#include "rpc/manager_edit.h"

#include <errno.h>

#define EMPTYING_PATIENCE (10 * SECOND)

/* A repair keeps a copy that lacks blocks, beside the usual number, while an absent target may have them. */
static int check_the_rest(struct runner *r, struct job *j, const struct listed_segment *s)
{
	return s->record.copies.count > placing_copies(&s->record.placing)
		       ? scrub_segment(r, j, s->id, INO_ROOT)
		       : 0;
}

static int drain_segment(struct runner *r, struct job *j, const struct listed_segment *s)
{
	uint32_t target = (uint32_t)j->record.subject;

	if (!copies_have(&s->record.copies, target))
		return 0;
	/* After a removal by force, this only names what was lost. The rest is for a repair. */
	if (target_removed(r, target) && copies_left(r, &s->record).count)
		return check_the_rest(r, j, s);
	return rehouse(r, j, s->id, target);
}

/* The collector deletes what was moved. */
static bool is_emptying(const struct runner *r, const struct job *j)
{
	const struct target_usage *u = &r->watch[j->record.subject].usage;

	return u->reachable && u->segments &&
	       (!j->waiting_since || clock_now() < j->waiting_since + EMPTYING_PATIENCE);
}

/* 1 if the segment is in use there, and the job is now set to go on from it. */
static int return_to(struct runner *r, struct job *j, const struct listed_segment *listed)
{
	struct job_progress *p = &j->record.progress;
	struct live_segment s;

	if (!copies_have(&listed->record.copies, (uint32_t)j->record.subject))
		return 0;
	int rc = segment_load(r, listed->id, INO_ROOT, &s);

	if (rc == 0 && (s.record.writer || s.spans.len)) {
		p->cursor = listed->id;
		p->end = MAX(r->next_segment[runner_mdt(r, listed->id)], listed->id + 1);
		rc = 1;
	}
	buf_free(&s.spans);
	return rc;
}

/* All in one step, so that it rests on nothing that was saved. Returns as return_to does. */
static int return_to_leftovers(struct runner *r, struct job *j)
{
	uint64_t from = 0;
	int rc;

	do {
		struct work_reply reply;

		rc = runner_call(r, &(struct work_request){.op = WORK_SEGMENTS, .segment = from}, &reply);
		const struct listed_segment *page = (const void *)reply.segments.data;

		for (size_t i = 0; rc == 0 && i < reply.segments.len / sizeof(*page); i++)
			rc = return_to(r, j, &page[i]);
		from = reply.number;
		work_reply_free(&reply);
	} while (rc == 0 && from);
	return rc;
}

static int retire(struct runner *r, struct job *j)
{
	struct map_edit removal = {.kind = MAP_RETIRE, .target = (uint32_t)j->record.subject};
	struct fault f;
	/* It may have been called off, and the target written to and marked again, since the poll. */
	int rc = job_save(r, j);

	if (rc == 0 && manager_edit(&r->config.server, &r->config.admin, &removal, &f) < 0)
		return job_wait(j, "%.150s", f.text);
	return rc;
}

static int finish(struct runner *r, struct job *j)
{
	bool whole = !j->record.progress.missed;
	int rc = 0;

	if (whole && is_emptying(r, j))
		return job_wait(j, "deleting the old copies");
	if (whole && !target_removed(r, (uint32_t)j->record.subject))
		rc = return_to_leftovers(r, j);
	if (whole && rc == 0 && j->record.kind == JOB_REMOVE)
		rc = retire(r, j);
	if (rc != 0)
		return MIN(rc, 0);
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

/*
 * Making lost copies again, unasked.
 *
 * Whenever a target's standing changes, or a client has had to make do with worse copies than its layout
 * asks for, the runner takes a census of the segments. If that finds some that could be better off, it
 * starts a repair, and takes another census after it.
 */
#include "jobs/rehouse.h"

#include "base/hash.h"

#include <errno.h>

#define REST_FACTOR 10		   /* a census takes at most one part in this many of the time */
#define RECOUNT_EVERY (5 * SECOND) /* while anything is wrong, since files may be deleted, and room made */
#define BACKOFF_MIN (10 * SECOND)
#define BACKOFF_MAX (3600 * SECOND)
#define PATIENCE (5 * SECOND) /* for one segment, before a repair goes on to the others */

static unsigned count_reachable(const struct runner *r, const struct copies *c)
{
	unsigned count = 0;

	for (unsigned i = 0; i < c->count; i++)
		count += !target_removed(r, c->target[i]) && !r->watch[c->target[i]].away_for;
	return count;
}

static bool any_failing(const struct runner *r, const struct copies *c)
{
	for (unsigned i = 0; i < c->count; i++)
		if (target_failing(r, c->target[i]))
			return true;
	return false;
}

static bool could_be_better(const struct runner *r, const struct segment_record *s)
{
	struct copies left = copies_left(r, s);

	if (s->writer || !count_reachable(r, &left) ||
	    (placing_copies(&s->placing) == 1 && left.count == 1 && !any_failing(r, &left)))
		return false;
	struct copies wanted = copies_plan(r, s, &(struct wishes){.leaving = NO_TARGET, .bytes = MIB});

	return !copies_same(&wanted, &left);
}

static void count_segment(struct runner *r, const struct segment_record *s)
{
	struct census *c = &r->inspection.next;
	struct copies left = copies_left(r, s);
	unsigned reachable = count_reachable(r, &left);

	c->segments++;
	if (left.count == 0)
		c->lost++;
	else if (reachable == 0)
		c->unreachable++;
	else if (reachable < placing_copies(&s->placing) || any_failing(r, &left) ||
		 copies_makeshift(&r->map, &s->placing, &left))
		c->wanting++;
	r->inspection.mendable += could_be_better(r, s);
}

static uint64_t circumstances(const struct runner *r)
{
	uint64_t digest = r->map.version;

	for (uint32_t i = 0; i < r->map.count; i++) {
		const uint8_t standing[] = {r->watch[i].usage.reachable, r->watch[i].away_for > 0,
					    target_given_up(r, i), target_failing(r, i)};

		digest = hash_keyed(digest, standing, sizeof(standing));
	}
	return digest;
}

static bool is_repairing(const struct runner *r)
{
	LIST_EACH(j, &r->jobs, struct job, link)
		if (j->record.kind == JOB_REPAIR)
			return true;
	return false;
}

static bool census_due(struct runner *r)
{
	struct inspection *in = &r->inspection;
	const struct census *last = &in->shown;
	int64_t rested = clock_now() - in->ended_at;

	if (!last->taken || rested < REST_FACTOR * in->spent)
		return !last->taken;
	if (in->circumstances != circumstances(r) || last->makeshifts != r->makeshifts || in->repaired)
		return rested >= r->config.poll_every;
	return (last->wanting || last->unreachable || last->lost || in->mendable) && rested >= RECOUNT_EVERY;
}

static void begin_census(struct runner *r)
{
	struct inspection *in = &r->inspection;

	if (in->circumstances != circumstances(r))
		in->backoff = in->repair_not_before = 0;
	in->circumstances = circumstances(r);
	in->next = (struct census){.taken = true, .makeshifts = r->makeshifts, .map_version = r->map.version};
	in->under_way = true;
	in->repaired = false;
	in->cursor = in->mendable = 0;
	in->spent = 0;
}

static void end_census(struct runner *r)
{
	struct inspection *in = &r->inspection;

	in->shown = in->next;
	in->under_way = false;
	in->ended_at = clock_now();
	if (!in->mendable || is_repairing(r) || in->ended_at < in->repair_not_before ||
	    job_start(r, JOB_REPAIR, 0) < 0)
		return;
	/* Unless it succeeds: one that fails, or is cancelled, would otherwise begin again at once. */
	in->backoff = MIN(MAX(2 * in->backoff, BACKOFF_MIN), BACKOFF_MAX);
	in->repair_not_before = in->ended_at + in->backoff;
}

bool inspect(struct runner *r)
{
	struct inspection *in = &r->inspection;
	int64_t began = clock_now();
	struct work_reply reply;

	if (!in->under_way && !census_due(r))
		return false;
	if (!in->under_way)
		begin_census(r);
	int rc = runner_call(r, &(struct work_request){.op = WORK_SEGMENTS, .segment = in->cursor}, &reply);

	for (size_t at = 0; rc == 0 && at < reply.segments.len; at += sizeof(struct listed_segment))
		count_segment(
			r,
			&((const struct listed_segment *)(const void *)(reply.segments.data + at))->record);
	in->spent += clock_now() - began;
	/* Rows that cannot be read are for fsck, and end the census. */
	if (!job_interrupted(rc) && !(in->cursor = reply.number))
		end_census(r);
	work_reply_free(&reply);
	return rc == 0;
}

static int repair_segment(struct runner *r, struct job *j, const struct listed_segment *s)
{
	int rc = could_be_better(r, &s->record) ? rehouse(r, j, s->id, NO_TARGET) : 0;

	if (rc != -EBUSY || !j->waiting_since || clock_now() < j->waiting_since + PATIENCE)
		return rc;
	return job_miss(j, "a target did not answer, or had no room; the repair is tried again later");
}

int repair_step(struct runner *r, struct job *j)
{
	struct inspection *in = &r->inspection;
	int rc = walk_segments(r, j, repair_segment);

	in->repair_not_before = clock_now() + MAX(in->backoff, BACKOFF_MIN);
	if (rc <= 0)
		return rc;
	job_end(j);
	in->repaired = true;
	if (!j->record.progress.missed && j->record.progress.items)
		in->backoff = in->repair_not_before = 0;
	return 0;
}

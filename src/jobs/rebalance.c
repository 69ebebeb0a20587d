/*
 * Evening out how full the active targets are.
 *
 * A target's surplus is what it holds beyond its share of the total, by capacity. A copy moves if that
 * brings two targets closer, and leaves the segment in its pool and its copies no closer together.
 */
#include "jobs/rehouse.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#define FRESH_AFTER (1200 * MILLISECOND)

/* The job's own reckoning, since the targets report a move only some time after it. */
struct surpluses {
	uint32_t count;
	int64_t of[];
};

static bool takes_part(const struct runner *r, uint32_t target)
{
	return target < r->map.count && r->map.targets[target].state == TARGET_ACTIVE &&
	       r->watch[target].usage.reachable && !target_failing(r, target);
}

static struct surpluses *reckon(const struct runner *r)
{
	struct surpluses *s = mem_zalloc(sizeof(*s) + r->map.count * sizeof(*s->of));
	double used = 0, capacity = 1;

	s->count = r->map.count;
	for (uint32_t i = 0; i < s->count; i++) {
		used += takes_part(r, i) ? (double)r->watch[i].usage.used : 0;
		capacity += takes_part(r, i) ? (double)r->watch[i].usage.capacity : 0;
	}
	for (uint32_t i = 0; i < s->count; i++) {
		const struct target_usage *u = &r->watch[i].usage;

		if (takes_part(r, i))
			s->of[i] = (int64_t)((double)u->used - used * (double)u->capacity / capacity);
	}
	return s;
}

/* Which of the copies is on the fullest target that has a surplus, or -1. */
static int fullest(const struct runner *r, const struct surpluses *s, const struct copies *c)
{
	int64_t most = 0;
	int found = -1;

	for (int i = 0; i < c->count; i++) {
		if (c->target[i] < s->count && takes_part(r, c->target[i]) && s->of[c->target[i]] > most) {
			most = s->of[c->target[i]];
			found = i;
		}
	}
	return found;
}

/* Replaces that one of the copies with the emptiest target that will do. False if there is none. */
static bool find_emptier(const struct runner *r, const struct surpluses *s, const struct placing *p,
			 int64_t bytes, struct copies *c, int which)
{
	uint64_t pool = cluster_pool_bit(&r->map, p->pool);
	unsigned crowding = copies_crowding(&r->map, p, c);
	int64_t least = MIN(s->of[c->target[which]] - bytes, 0);
	const struct copies before = *c;

	for (uint32_t i = 0; i < s->count; i++) {
		struct copies trial = before;

		trial.target[which] = (uint16_t)i;
		if (s->of[i] < least && takes_part(r, i) && !copies_have(&before, i) &&
		    (r->map.targets[i].pools & pool) == pool &&
		    r->watch[i].usage.available > (uint64_t)bytes &&
		    copies_crowding(&r->map, p, &trial) <= crowding) {
			least = s->of[i];
			*c = trial;
		}
	}
	return !copies_same(c, &before);
}

static int move_one_copy(struct runner *r, struct job *j, struct live_segment *s)
{
	struct surpluses *surpluses = j->memory;
	struct copies wanted = s->record.copies;
	int64_t bytes = (int64_t)segment_bytes(s);
	int which = fullest(r, surpluses, &wanted);

	if (which < 0 || !find_emptier(r, surpluses, &s->record.placing, bytes, &wanted, which))
		return 0;
	int rc = segment_move(r, j, s, &wanted, false);

	if (rc == -EHOSTUNREACH)
		return job_wait(j, "waiting for target %u", s->culprit);
	if (rc == -EBUSY || job_interrupted(rc))
		return rc;
	if (rc < 0)
		return job_miss(j, "target %u could not take segment %" PRIx64 ": %s", s->culprit, s->id,
				strerror(-rc));
	if (s->lossy)
		return segment_miss_loss(r, j, s);
	surpluses->of[s->record.copies.target[which]] -= bytes;
	surpluses->of[wanted.target[which]] += bytes;
	j->record.progress.items++;
	return 0;
}

static int balance_segment(struct runner *r, struct job *j, const struct listed_segment *listed)
{
	struct live_segment s = {0};
	int rc = 0;

	if (fullest(r, j->memory, &listed->record.copies) >= 0 &&
	    (rc = segment_load(r, listed->id, INO_ROOT, &s)) == 0 && s.spans.len)
		rc = move_one_copy(r, j, &s);
	buf_free(&s.spans);
	return rc;
}

int rebalance_step(struct runner *r, struct job *j)
{
	int awaited = target_awaited(r);

	if (!j->memory && awaited >= 0)
		return job_wait(j, "waiting for target %d", awaited);
	/* The figures must be younger than the job, and than any step that was cut short. */
	if (!j->memory && (!j->waiting_since || clock_now() < j->waiting_since + FRESH_AFTER))
		return job_wait(j, "measuring the targets");
	if (!j->memory)
		j->memory = reckon(r);
	int rc = walk_segments(r, j, balance_segment);

	if (rc > 0)
		job_end(j);
	return MIN(rc, 0);
}

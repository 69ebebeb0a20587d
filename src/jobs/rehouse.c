#include "jobs/rehouse.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

struct planning {
	const struct runner *runner;
	const struct wishes *wishes;
	struct copies kept;
};

struct copies copies_left(const struct runner *r, const struct segment_record *s)
{
	struct copies left = {0};

	for (unsigned i = 0; i < s->copies.count; i++)
		if (!target_removed(r, s->copies.target[i]))
			left.target[left.count++] = s->copies.target[i];
	return left;
}

/* How full it is, in millionths. */
static int64_t fullness(const void *planning, uint32_t target, unsigned nth)
{
	const struct planning *p = planning;
	const struct target_usage *u = &p->runner->watch[target].usage;
	bool active = p->runner->map.targets[target].state == TARGET_ACTIVE;

	(void)nth;
	if (copies_have(&p->kept, target))
		return !active + 2 * !u->reachable;
	if (!active || !u->reachable || u->failing || u->available < p->wishes->bytes ||
	    target == p->wishes->leaving || copies_have(&p->wishes->refused, target))
		return TARGET_UNFIT;
	return (int64_t)(MIN(u->used, INT64_MAX) / (u->capacity / 1000000 + 1));
}

struct copies copies_plan(const struct runner *r, const struct segment_record *s, const struct wishes *w)
{
	struct copies left = copies_left(r, s);
	struct planning p = {r, w, {0}};
	unsigned asked = placing_copies(&s->placing);

	for (unsigned i = 0; i < left.count; i++)
		if (left.target[i] != w->leaving && !target_given_up(r, left.target[i]) &&
		    !target_failing(r, left.target[i]))
			p.kept.target[p.kept.count++] = left.target[i];
	struct copies best = copies_choose(&(struct chooser){&r->map, &s->placing, fullness, &p, p.kept});

	if (best.count == p.kept.count &&
	    copies_crowding(&r->map, &s->placing, &best) >= copies_crowding(&r->map, &s->placing, &p.kept))
		best = p.kept;
	for (unsigned i = 0; i < left.count && best.count < asked; i++)
		if (left.target[i] != w->leaving && !copies_have(&best, left.target[i]))
			best.target[best.count++] = left.target[i];
	if (copies_have(&left, w->leaving) && best.count < MIN(asked, left.count))
		best.target[best.count++] = (uint16_t)w->leaving;
	return best;
}

static int find_no_room(struct runner *r, struct job *j, const struct live_segment *s, const struct wishes *w)
{
	int awaited = target_awaited(r);

	if (w->leaving != NO_TARGET && awaited >= 0)
		return job_wait(j, "waiting for target %d", awaited);
	return job_miss(j, "no other target could take a copy of segment %" PRIx64 "; add one, or make room",
			s->id);
}

static int rehouse_live(struct runner *r, struct job *j, struct live_segment *s, uint32_t leaving)
{
	struct wishes w = {.leaving = leaving, .bytes = segment_bytes(s)};
	struct copies left = copies_left(r, &s->record);
	int rc = left.count ? -EAGAIN : segment_blame_all(r, j, s);

	while (rc < 0 && rc != -EBUSY && !job_interrupted(rc)) {
		struct copies wanted = copies_plan(r, &s->record, &w);

		if (copies_same(&wanted, &left) || copies_have(&wanted, leaving) ||
		    w.refused.count == COPIES_MAX)
			return find_no_room(r, j, s, &w);
		rc = segment_move(r, j, s, &wanted, leaving == NO_TARGET);
		if (rc == 0 || rc == -EBUSY || job_interrupted(rc))
			break;
		if (rc == -EHOSTUNREACH)
			return job_wait(j, "waiting for target %u", s->culprit);
		if (copies_have(&left, s->culprit))
			return job_miss(j, "target %u cannot mend its copy of segment %" PRIx64 ": %s",
					s->culprit, s->id, strerror(-rc));
		w.refused.target[w.refused.count++] = (uint16_t)s->culprit;
	}
	if (rc == 0 && s->lossy)
		return segment_miss_loss(r, j, s);
	j->record.progress.items += rc == 0;
	return rc;
}

int rehouse(struct runner *r, struct job *j, uint64_t segment, uint32_t leaving)
{
	struct live_segment s;
	int rc = segment_load(r, segment, INO_ROOT, &s);

	if (rc == 0 && s.record.writer)
		rc = job_wait(j, "waiting for a client to finish segment %" PRIx64, segment);
	else if (rc == 0 && s.spans.len)
		rc = rehouse_live(r, j, &s, leaving);
	buf_free(&s.spans);
	return rc;
}

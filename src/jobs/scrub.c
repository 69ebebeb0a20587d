/* Having the targets check every block that files use, and mending what is bad from other copies. */
#include "jobs/rehouse.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

/* A copy that is away may have the very blocks that the others lack, so only whole segments are judged. */
static int scrub_live(struct runner *r, struct job *j, struct live_segment *s)
{
	struct copies left = copies_left(r, &s->record);
	int rc = left.count ? 0 : segment_blame_all(r, j, s);

	for (unsigned i = 0; i < left.count; i++) {
		s->culprit = left.target[i];
		if (target_given_up(r, s->culprit))
			return job_miss(j, "target %u is away, so its segments were not checked", s->culprit);
	}
	if (left.count)
		rc = segment_scrub(r, j, s, &left);
	if (rc == -EHOSTUNREACH)
		return job_wait(j, "waiting for target %u", s->culprit);
	if (rc < 0 && rc != -EBUSY && !job_interrupted(rc))
		return job_miss(j, "target %u cannot check or mend segment %" PRIx64 ": %s; drain it",
				s->culprit, s->id, strerror(-rc));
	j->record.progress.items += rc == 0;
	return rc;
}

int scrub_segment(struct runner *r, struct job *j, uint64_t id, uint64_t below)
{
	struct live_segment s;
	int rc = segment_load(r, id, below, &s);

	if (rc == 0 && s.spans.len)
		rc = scrub_live(r, j, &s);
	else if (rc == -EIO)
		rc = job_miss(j, "the metadata of segment %" PRIx64 " cannot be read; run sheen fsck", id);
	buf_free(&s.spans);
	return rc;
}

static int visit(struct runner *r, struct job *j, const struct listed_segment *listed)
{
	return scrub_segment(r, j, listed->id, j->record.subject);
}

int scrub_step(struct runner *r, struct job *j)
{
	int rc = walk_segments(r, j, visit);

	if (rc > 0)
		job_end(j);
	return MIN(rc, 0);
}

void scrub_schedule(struct runner *r)
{
	int64_t every = r->config.scrub_every;

	LIST_EACH(j, &r->jobs, struct job, link)
		if (j->record.kind == JOB_SCRUB && j->record.unasked)
			return;
	if (every != NEVER && r->scrubbed <= clock_wall() / SECOND - MAX(every / SECOND, 1))
		(void)job_start(r, JOB_SCRUB, INO_ROOT);
}

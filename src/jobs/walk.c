/* Going through the segments in the order of their names, which is the cursor. */
#include "jobs/runner.h"

int walk_segments(struct runner *r, struct job *j, segment_visitor *visit)
{
	struct job_progress *p = &j->record.progress;
	int64_t until = clock_now() + STEP_TIME;
	struct work_reply reply;

	if (!p->end)
		p->end = r->next_segment;
	int rc = runner_call(r, &(struct work_request){.op = WORK_SEGMENTS, .segment = p->cursor}, &reply);
	const struct listed_segment *page = (const void *)reply.segments.data;
	size_t count = reply.segments.len / sizeof(*page), i = 0;

	for (; rc == 0 && i < count && page[i].id < p->end && (i == 0 || clock_now() < until); i++) {
		p->cursor = page[i].id;
		rc = visit(r, j, &page[i]);
		p->cursor += rc == 0;
	}
	if (rc == 0)
		p->cursor = MIN(i < count ? page[i].id : reply.number ? reply.number : p->end, p->end);
	work_reply_free(&reply);
	return rc < 0 ? rc : p->cursor == p->end;
}

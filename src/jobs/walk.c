/* Going through the segments in the order of their names, which is the cursor. The end is that of one MDT's.
 */
#include "jobs/runner.h"

int walk_segments(struct runner *r, struct job *j, segment_visitor *visit)
{
	struct job_progress *p = &j->record.progress;
	int64_t until = clock_now() + STEP_TIME;
	struct work_reply reply;

	if (!p->end)
		p->end = r->next_segment[0];
	p->mdts = (uint8_t)r->config.mdts;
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
	unsigned next = runner_mdt(r, p->end) + 1;

	if (rc < 0 || p->cursor < p->end || next == r->config.mdts)
		return rc < 0 ? rc : p->cursor == p->end;
	p->cursor = mdt_base(next);
	p->end = r->next_segment[next];
	return 0;
}

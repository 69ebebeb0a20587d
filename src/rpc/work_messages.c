#include "rpc/work_messages.h"

#include "rpc/oss_messages.h"

#include <string.h>

void wire_census(struct wire *w, struct census *c)
{
	wire_bool(w, &c->taken);
	wire_u64(w, &c->makeshifts);
	wire_u64(w, &c->map_version);
	wire_u64(w, &c->segments);
	wire_u64(w, &c->wanting);
	wire_u64(w, &c->unreachable);
	wire_u64(w, &c->lost);
}

void wire_target_watch(struct wire *w, struct target_watch *t)
{
	wire_bool(w, &t->usage.reachable);
	wire_target_usage(w, &t->usage);
	wire_i64(w, &t->away_for);
}

void wire_work_request(struct wire *w, struct work_request *r)
{
	wire_u8(w, &r->op);
	wire_require(w, r->op >= WORK_POLL && r->op <= WORK_ROOM);
	if (r->op == WORK_POLL) {
		wire_census(w, &r->census);
		wire_u64(w, &r->map_version);
	}
	if (r->op == WORK_START || r->op == WORK_SAVE || r->op == WORK_BLAME)
		wire_job(w, &r->job);
	if (r->op >= WORK_SEGMENTS)
		wire_u64(w, &r->segment);
	if (r->op == WORK_SPANS || r->op == WORK_BLAME)
		wire_u64(w, &r->below);
	if (r->op == WORK_SETTLE) {
		wire_u64(w, &r->ticket);
		wire_copies(w, &r->before);
	}
	if (r->op == WORK_CLAIM || r->op == WORK_SETTLE)
		wire_copies(w, &r->after);
	if (r->op == WORK_CLAIM || r->op == WORK_ROOM)
		wire_u64(w, &r->bytes);
	if (r->op == WORK_BLAME)
		wire_spans(w, &r->spans);
}

static void wire_watch_item(struct wire *w, void *item)
{
	wire_target_watch(w, item);
}

static void wire_job_item(struct wire *w, void *item)
{
	wire_job(w, item);
}

static void wire_segment_item(struct wire *w, void *item)
{
	struct listed_segment *s = item;

	wire_u64(w, &s->id);
	wire_segment_record(w, &s->record);
}

static void wire_array(struct wire *w, struct buf *array, size_t size,
		       void (*wire_item)(struct wire *, void *))
{
	uint32_t count = (uint32_t)(array->len / size);

	wire_u32(w, &count);
	wire_require(w, count <= TARGETS_MAX);
	for (size_t i = 0; i < count && !w->bad; i++)
		wire_item(w, w->out ? array->data + i * size : memset(buf_extend(array, size), 0, size));
}

static void wire_poll(struct wire *w, struct work_reply *r)
{
	wire_bool(w, &r->has_map);
	if (r->has_map)
		wire_cluster_map(w, &r->map);
	wire_array(w, &r->watches, sizeof(struct target_watch), wire_watch_item);
	wire_array(w, &r->jobs, sizeof(struct job_record), wire_job_item);
	wire_u64(w, &r->next_segment);
	wire_u64(w, &r->makeshifts);
	wire_bool(w, &r->placing_used);
	wire_i64(w, &r->scrubbed);
}

void wire_work_reply(struct wire *w, enum work_op op, struct work_reply *r)
{
	wire_u64(w, &r->number);
	if (op == WORK_POLL)
		wire_poll(w, r);
	if (op == WORK_SEGMENTS)
		wire_array(w, &r->segments, sizeof(struct listed_segment), wire_segment_item);
	if (op == WORK_SPANS) {
		wire_segment_record(w, &r->segment);
		wire_spans(w, &r->spans);
	}
}

void work_reply_free(struct work_reply *r)
{
	cluster_map_free(&r->map);
	buf_free(&r->watches);
	buf_free(&r->jobs);
	buf_free(&r->segments);
	buf_free(&r->spans);
}

#include "format/link.h"

#include "format/job.h"

const char *remark_kind_name(uint8_t kind)
{
	static const char *const names[] = {"unknown", "skipped", "conflict", "failed", "unexported"};

	return names[kind <= REMARK_UNEXPORTED ? kind : 0];
}

void wire_link_settings(struct wire *w, struct link_settings *s)
{
	wire_text(w, s->url, sizeof(s->url));
	wire_text(w, s->log_url, sizeof(s->log_url));
	wire_text(w, s->queue, sizeof(s->queue));
	wire_text(w, s->webhook, sizeof(s->webhook));
	wire_bool(w, &s->read_only);
	wire_bool(w, &s->lazy);
	wire_u32(w, &s->uid);
	wire_u32(w, &s->gid);
	wire_u8(w, &s->auto_import);
	wire_u8(w, &s->auto_export);
	wire_u32(w, &s->import_every);
	wire_u32(w, &s->settle);
	wire_u32(w, &s->unused_for);
	wire_u8(w, &s->fill_mark);
	wire_require(w, (s->auto_import | s->auto_export) <= EVENT_ALL && s->fill_mark <= 100);
}

void wire_asker(struct wire *w, struct asker *a)
{
	wire_u32(w, &a->uid);
	wire_u32(w, &a->gid);
	wire_bool(w, &a->privileged);
	wire_bool(w, &a->read_only);
}

void wire_job_order(struct wire *w, struct job_order *o)
{
	wire_u8(w, &o->kind);
	wire_u8(w, &o->flags);
	wire_u8(w, &o->conflicts);
	wire_u32(w, &o->unused_for);
	wire_slice(w, &o->prefixes, ORDER_PREFIXES_MAX);
	wire_require(w, job_of_bucket(o->kind) && o->flags <= ORDER_FLAGS && o->conflicts < CONFLICT_MODES);
	wire_require(w, !o->prefixes.len || o->prefixes.data[o->prefixes.len - 1] == 0);
}

void wire_tally(struct wire *w, struct tally *t)
{
	wire_u64(w, &t->seen);
	wire_u64(w, &t->files);
	wire_u64(w, &t->bytes);
	wire_u64(w, &t->deleted);
	wire_u64(w, &t->skipped);
	wire_u64(w, &t->conflicts);
	wire_u64(w, &t->failed);
	wire_u64(w, &t->total_bytes);
}

void wire_remark(struct wire *w, struct remark *r)
{
	wire_u8(w, &r->kind);
	wire_slice(w, &r->path, REMARK_PATH_MAX);
	wire_slice(w, &r->reason, REMARK_REASON_MAX);
	wire_u64(w, &r->size);
	wire_require(w, r->kind >= REMARK_SKIPPED && r->kind <= REMARK_UNEXPORTED);
}

#include "rpc/mover_messages.h"

#include "format/piece.h"

#include <limits.h>

void wire_mover_request(struct wire *w, struct mover_request *r)
{
	wire_u8(w, &r->op);
	wire_u64(w, &r->ino);
	if (r->op >= MOVER_LINK)
		wire_asker(w, &r->asker);
	switch (r->op) {
	case MOVER_READ:
		wire_u64(w, &r->edition);
		wire_u64(w, &r->offset);
		wire_u32(w, &r->length);
		wire_require(w, r->length > 0 && r->length <= MOVER_READ_MAX &&
					r->offset <= FILE_SIZE_MAX - r->length);
		break;
	case MOVER_LOAD:
		break;
	case MOVER_LIST:
		wire_slice(w, &r->name, NAME_LENGTH_MAX);
		break;
	case MOVER_LINK:
		wire_slice(w, &r->name, NAME_LENGTH_MAX);
		wire_link_settings(w, &r->settings);
		wire_slice(w, &r->access, MOVER_ACCESS_MAX);
		break;
	case MOVER_START:
		wire_job_order(w, &r->order);
		break;
	case MOVER_LINKS:
	case MOVER_JOB:
	case MOVER_REPORT:
	case MOVER_CANCEL:
	case MOVER_SURVEY:
		wire_u64(w, &r->id);
		wire_u64(w, &r->from);
		wire_slice(w, &r->name, NAME_LENGTH_MAX);
		break;
	case MOVER_HSM:
		wire_u8(w, &r->action);
		wire_u8(w, &r->set);
		wire_u8(w, &r->clear);
		wire_u32(w, &r->archive_id);
		wire_require(w, r->action < HSM_ACTIONS);
		break;
	default:
		wire_require(w, false);
	}
}

void wire_link_status(struct wire *w, struct link_status *s)
{
	wire_u32(w, &s->id);
	wire_link_settings(w, &s->settings);
	wire_slice(w, &s->path, PATH_MAX);
	wire_bool(w, &s->holds_subject);
	wire_bool(w, &s->importing);
	wire_u64(w, &s->job);
	wire_tally(w, &s->imported);
	wire_tally(w, &s->exported);
	wire_tally(w, &s->released);
	wire_u64(w, &s->loaded_bytes);
	wire_u64(w, &s->waiting);
	wire_i64(w, &s->imported_at);
	wire_i64(w, &s->exported_at);
	wire_text(w, s->trouble.text, sizeof(s->trouble.text));
}

void wire_job_status(struct wire *w, struct job_status *s)
{
	wire_job(w, &s->record);
	wire_tally(w, &s->tally);
	wire_u64(w, &s->remarks);
	wire_slice(w, &s->path, PATH_MAX);
	wire_text(w, s->why.text, sizeof(s->why.text));
}

void wire_hsm_status(struct wire *w, struct hsm_status *s)
{
	wire_u8(w, &s->flags);
	wire_u32(w, &s->archive_id);
	wire_u8(w, &s->action);
	wire_bool(w, &s->running);
	wire_u64(w, &s->moved);
	wire_require(w, s->action < HSM_ACTIONS);
}

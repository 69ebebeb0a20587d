#include "rpc/admin_messages.h"

void wire_admin_request(struct wire *w, struct admin_request *r)
{
	wire_u8(w, &r->op);
	wire_u64(w, &r->ino);
	wire_u64(w, &r->from);
	wire_u64(w, &r->id);
	wire_bool(w, &r->force);
}

void wire_admin_client(struct wire *w, struct admin_client *c)
{
	wire_u64(w, &c->session);
	wire_u32(w, &c->pid);
	wire_text(w, c->host, sizeof(c->host));
	wire_text(w, c->label, sizeof(c->label));
	wire_i64(w, &c->silent_for);
}

void wire_admin_holding(struct wire *w, struct admin_holding *h)
{
	wire_admin_client(w, &h->client);
	wire_u8(w, &h->kind);
	wire_require(w, h->kind >= HOLDING_LOCK && h->kind <= HOLDING_DIR_LEASE);
	if (h->kind <= HOLDING_WAIT) {
		wire_file_lock(w, &h->lock);
	} else {
		wire_u8(w, &h->lease);
		wire_u64(w, &h->start);
		wire_u64(w, &h->end);
	}
	wire_slice(w, &h->path, ADMIN_PATH_MAX);
}

/* mds_message.h: anything that mds_messages.h can encode, behind one function. */
#pragma once

#include "rpc/mds_messages.h"

enum message_form {
	FORM_REQUEST,
	FORM_REPLY,
	FORM_CHANGE,
	FORM_UPDATE,
	FORM_RECALL,
	FORM_TOTALS,
	FORM_RECLAIM,
	MESSAGE_FORMS
};

struct mds_message {
	enum message_form form;
	enum mds_op op; /* of a request or reply */
	struct mds_request request;
	struct mds_reply reply;
	struct change change;
	struct update update;
	struct recall recall;
	struct map_totals totals;
	struct reclaim reclaim;
};

/* form and op choose the member, and are not themselves on the wire. */
static inline void wire_mds_message(struct wire *w, struct mds_message *m)
{
	switch (m->form) {
	case FORM_REQUEST:
		wire_mds_request(w, m->op, &m->request);
		break;
	case FORM_REPLY:
		wire_mds_reply(w, m->op, &m->reply);
		break;
	case FORM_CHANGE:
		wire_change(w, &m->change);
		break;
	case FORM_UPDATE:
		wire_update(w, &m->update);
		break;
	case FORM_RECALL:
		wire_recall(w, &m->recall);
		break;
	case FORM_TOTALS:
		wire_map_totals(w, &m->totals);
		break;
	default:
		wire_reclaim(w, &m->reclaim);
	}
}

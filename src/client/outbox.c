#include "client/outbox.h"

#include "base/crew.h"
#include "base/failpoint.h"
#include "client/keeper.h"
#include "client/wait.h"

struct outgoing {
	struct list link;
	struct rpc_header header;
	struct buf body;
};

void outbox_post(struct session *s, enum mds_op op, uint64_t id, struct buf *body)
{
	if (!s->conn) {
		buf_free(body);
		return;
	}
	struct outgoing *out = mem_alloc(sizeof(*out));

	*out = (struct outgoing){.header = {.op = op, .id = id}, .body = *body};
	*body = (struct buf){0};
	list_append(&s->outbox, &out->link);
}

static void free_outgoing(struct outgoing *out)
{
	buf_free(&out->body);
	free(out);
}

static int send_outgoing(struct rpc_conn *conn, const struct outgoing *out)
{
	bool changes = out->header.op == MDS_LOG || out->header.op == MDS_CHANGE;
	enum durable_step step = out->header.op == MDS_LOG ? STEP_CLIENT_SEND_LOG : STEP_CLIENT_SEND_CHANGE;

	if (changes)
		failpoint_before(step);
	int rc = rpc_send(conn, &out->header, buf_slice(&out->body), NULL, 0);

	if (changes)
		failpoint_after(step);
	return rc;
}

void outbox_flush(struct session *s)
{
	struct client *c = s->client;

	for (struct outgoing *out; !s->sending && (out = LIST_POP(&s->outbox, struct outgoing, link));) {
		struct rpc_conn *conn = s->conn;

		s->sending = true;
		lock_drop(&c->lock);
		wait_watch_sockets(c, true); /* the next connection sends it all again */
		if (send_outgoing(conn, out) < 0)
			rpc_shutdown(conn);
		wait_watch_sockets(c, false);
		free_outgoing(out);
		lock_take(&c->lock);
		s->sending = false;
	}
}

static void carry(void *session)
{
	struct session *s = session;

	lock_take(&s->client->lock);
	s->courier_due = false;
	outbox_flush(s);
	lock_drop(&s->client->lock);
}

void outbox_flush_soon(struct session *s)
{
	if (!s->client->couriers) {
		keeper_wake(s->client);
	} else if (!list_empty(&s->outbox) && !s->sending && !s->courier_due) {
		s->courier_due = true;
		crew_run(s->client->couriers, carry, s);
	}
}

void outbox_send(struct session *s)
{
	(s->client->couriers ? outbox_flush_soon : outbox_flush)(s);
}

void outbox_clear(struct session *s)
{
	for (struct outgoing *out; (out = LIST_POP(&s->outbox, struct outgoing, link));)
		free_outgoing(out);
}

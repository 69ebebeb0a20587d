#include "client/calls.h"

#include "base/failpoint.h"
#include "client/inodes.h"
#include "client/log.h"
#include "client/runs.h"
#include "client/updates.h"
#include "client/wait.h"

#include <errno.h>

struct outgoing {
	struct list link;
	struct rpc_header header;
	struct buf body;
};

void outbox_post(struct client *c, enum mds_op op, uint64_t id, struct buf *body)
{
	if (!c->session.conn) {
		buf_free(body);
		return;
	}
	struct outgoing *out = mem_alloc(sizeof(*out));

	*out = (struct outgoing){.header = {.op = op, .id = id}, .body = *body};
	*body = (struct buf){0};
	list_append(&c->session.outbox, &out->link);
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

void outbox_flush(struct client *c)
{
	struct session *s = &c->session;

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

void outbox_clear(struct client *c)
{
	for (struct outgoing *out; (out = LIST_POP(&c->session.outbox, struct outgoing, link));)
		free_outgoing(out);
}

/* The server remembers its answers to these, since doing one twice would show or leak. */
static bool happens_once(enum mds_op op)
{
	return op == MDS_CHANGE || op == MDS_SEGMENT;
}

static uint64_t oldest_change(const struct client *c, uint64_t otherwise)
{
	LIST_EACH(call, &c->session.calls, struct call, link)
		if (happens_once(call->op))
			return call->id;
	return otherwise;
}

struct call *call_new(struct client *c, enum mds_op op, struct mds_request *args)
{
	struct call *call = mem_zalloc(sizeof(*call));
	struct wire w = wire_writer(&call->request);

	call->op = op;
	call->id = ++c->session.next_call;
	list_init(&call->link);
	cond_init(&call->answered);
	if (happens_once(op))
		args->oldest = oldest_change(c, call->id);
	wire_mds_request(&w, op, args);
	return call;
}

static bool wants_lease(const struct call *call)
{
	return call->op == MDS_MAP || call->op == MDS_ACQUIRE;
}

void call_involve(struct client *c, struct call *call, struct inode *inode)
{
	struct inode **slot = call->involved;

	if (!inode)
		return;
	while (*slot)
		slot++;
	*slot = inode_pin(inode);
	inode->requests += call->op == MDS_CHANGE;
	inode->awaiting += wants_lease(call);
	if (inode->invalidating)
		note_progress(c);
}

static void post_call(struct client *c, const struct call *call)
{
	struct buf body = {0};

	buf_append(&body, call->request.data, call->request.len);
	outbox_post(c, call->op, call->id, &body);
	if (call->cancelled)
		outbox_post(c, MDS_CANCEL, call->id, &body);
}

static void send_call(struct client *c, struct call *call)
{
	c->requests++;
	call->sent = clock_now();
	list_append(&c->session.calls, &call->link);
	log_post(c);
	post_call(c, call);
	outbox_flush(c);
}

void call_start(struct client *c, struct call *call)
{
	call->abandoned = true;
	send_call(c, call);
}

/* Only a wait for a lock gives way to a signal that the caller survives. Nobody would repeat an unlock. */
static void cancel_if_unwanted(struct client *c, struct call *call, bool leaving)
{
	struct buf none = {0};

	if (call->op != MDS_LOCK || call->lock.mode == LOCK_MODE_NONE || call->done || call->cancelled ||
	    !c->front || (!leaving && c->front->interrupted(c->front->context) == NOT_INTERRUPTED))
		return;
	call->cancelled = true;
	outbox_post(c, MDS_CANCEL, call->id, &none);
	outbox_flush(c);
}

int call_run(struct client *c, struct call *call, int64_t deadline)
{
	int rc = 0;

	send_call(c, call);
	while (!call->done && rc == 0) {
		rc = wait_on(c, &call->answered);
		cancel_if_unwanted(c, call, rc < 0);
		if (rc == 0 && deadline != NEVER && clock_now() > deadline)
			rc = -ETIMEDOUT;
	}
	if (!call->done)
		return rc;
	/* Without a lease, each caller gets the size from its own reply. A later one need not count what
	 * other writers have buffered, and an earlier one may be from before a truncation. */
	if (call->subject && !call->subject->valid && call->subject->edited <= c->log.done)
		call->subject->attr.size = MAX(call->size, runs_end(call->subject));
	if (call->subject && wants_lease(call) && --call->subject->granted == 0 && call->subject->recalling)
		note_progress(c);
	return call->status;
}

void call_free(struct client *c, struct call *call)
{
	if (!call->done) {
		call->abandoned = true;
		return;
	}
	inode_unpin(c, call->subject);
	buf_free(&call->request);
	buf_free(&call->response);
	cond_destroy(&call->answered);
	free(call);
}

int call_simple(struct client *c, enum mds_op op, struct mds_request *args, struct mds_reply *reply)
{
	struct call *call = call_new(c, op, args);

	if (wants_lease(call))
		call_involve(c, call, inode_find(c, args->ino));
	int rc = call_run(c, call, NEVER);

	if (reply)
		*reply = call->reply;
	call_free(c, call);
	return rc;
}

static void complete(struct client *c, struct call *call, int status)
{
	call->status = status;
	call->done = true;
	list_remove(&call->link);
	if (call->finish)
		call->finish(c, call);
	for (size_t i = 0; i < CHANGE_INODES_MAX && call->involved[i]; i++) {
		call->involved[i]->requests -= call->op == MDS_CHANGE;
		call->involved[i]->awaiting -= wants_lease(call);
		inode_unpin(c, call->involved[i]);
	}
	if (call->abandoned)
		call_free(c, call);
	else
		cond_wake_one(&call->answered);
}

static int take_reply(struct client *c, struct call *call, struct buf *body)
{
	struct wire w = wire_reader(buf_slice(body));

	wire_mds_reply(&w, call->op, &call->reply);
	if (wire_end(&w) < 0 || updates_apply(c, &call->reply, &call->outdated) < 0)
		return -EBADMSG;
	call->response = *body;
	*body = (struct buf){0};
	call->subject = inode_find(c, call->reply.ino);
	if (call->subject) {
		inode_pin(call->subject);
		call->size = call->subject->attr.size;
		call->subject->granted += wants_lease(call) && !call->abandoned;
	}
	return 0;
}

int calls_receive(struct client *c, const struct rpc_header *h, struct buf *body)
{
	LIST_EACH(call, &c->session.calls, struct call, link) {
		if (call->id != h->id)
			continue;
		int rc = h->status == 0 ? take_reply(c, call, body) : 0;

		if (rc == 0)
			complete(c, call, h->status > 0 || h->status < -511 ? -EIO : h->status);
		return rc;
	}
	return -EPROTO;
}

void calls_resend(struct client *c)
{
	LIST_EACH(call, &c->session.calls, struct call, link)
		post_call(c, call);
}

void calls_fail(struct client *c, bool all)
{
	LIST_EACH(call, &c->session.calls, struct call, link) {
		enum mds_op op = call->op;

		if (all || op == MDS_CHANGE || op == MDS_SEGMENT || op == MDS_LOCK || op == MDS_CLOSE)
			complete(c, call, -EIO);
	}
}

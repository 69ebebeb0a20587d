#include "mds/channel.h"

#include "mds/commit.h"

struct outgoing {
	struct list link;
	struct rpc_header header;
	struct buf body;
	uint64_t needs;
	bool lets_pass;
};

static void free_outgoing(struct channel *ch, struct outgoing *out)
{
	ch->outbox_bytes -= sizeof(*out) + out->body.len;
	buf_free(&out->body);
	free(out);
}

/* Whether the next message may go. If it awaits a commit, arranges to be woken by that. */
static bool ready(struct mdt *m, struct channel *ch)
{
	struct outgoing *next = LIST_FIRST(&ch->outbox, struct outgoing, link);

	if (next && next->needs > m->committed) {
		list_move(&m->stalled, &ch->in_stalled);
		return false;
	}
	return next && !ch->sending && !ch->closed && !m->stopping;
}

void channel_flush(struct mdt *m, struct channel *ch)
{
	while (ready(m, ch)) {
		struct outgoing *out = LIST_POP(&ch->outbox, struct outgoing, link);

		ch->sending = ch->opened = true;
		lock_drop(&m->lock);
		if (rpc_send(ch->conn, &out->header, buf_slice(&out->body), NULL, 0) < 0)
			rpc_shutdown(ch->conn);
		lock_take(&m->lock);
		ch->sending = false;
		free_outgoing(ch, out);
	}
}

static void run_sender(void *arg)
{
	struct channel *ch = arg;
	struct mdt *m = ch->mdt;

	lock_take(&m->lock);
	while (!ch->closed) {
		if (ready(m, ch))
			channel_flush(m, ch);
		else
			cond_wait(&ch->work, &m->lock);
	}
	lock_drop(&m->lock);
}

int channel_open(struct mdt *m, struct rpc_conn *conn, struct channel **out)
{
	struct channel *ch = mem_zalloc(sizeof(*ch));

	ch->conn = conn;
	ch->mdt = m;
	list_init(&ch->outbox);
	list_init(&ch->in_stalled);
	list_append(&m->channels, &ch->link);
	cond_init(&ch->work);
	int rc = thread_start("mds-send", run_sender, ch, &ch->sender);

	if (rc < 0) {
		channel_close(m, ch);
		return rc;
	}
	*out = ch;
	return 0;
}

void channel_close(struct mdt *m, struct channel *ch)
{
	ch->closed = true;
	rpc_shutdown(ch->conn);
	cond_wake_one(&ch->work);
	lock_drop(&m->lock);
	thread_join(ch->sender);
	lock_take(&m->lock);
	list_remove(&ch->in_stalled);
	list_remove(&ch->link);
	for (struct outgoing *out; (out = LIST_POP(&ch->outbox, struct outgoing, link));)
		free_outgoing(ch, out);
	cond_destroy(&ch->work);
	free(ch);
}

void channel_post(struct mdt *m, struct channel *ch, struct rpc_header h, struct buf *body, uint64_t needs)
{
	if (!ch) {
		buf_free(body);
		return;
	}
	struct outgoing *out = mem_alloc(sizeof(*out)), *last = LIST_LAST(&ch->outbox, struct outgoing, link);

	*out = (struct outgoing){.header = h, .body = *body, .needs = MAX(needs, m->fence)};
	*body = (struct buf){0};
	bool passes = last && last->lets_pass && last->needs > m->committed && out->needs <= m->committed;

	list_append(passes ? &last->link : &ch->outbox, &out->link);
	ch->latest = out;
	ch->outbox_bytes += sizeof(*out) + out->body.len;
	commit_want(m, out->needs);
	if (!ch->serving && ready(m, ch))
		cond_wake_one(&ch->work);
}

void channel_let_pass(struct channel *ch)
{
	if (ch)
		ch->latest->lets_pass = true;
}

void channel_hasten(struct mdt *m, struct channel *ch, bool past_all)
{
	struct outgoing *last = ch ? ch->latest : NULL;

	if (!last || !ch->opened || last->needs > m->committed)
		return;
	LIST_EACH(out, &ch->outbox, struct outgoing, link)
		if (!past_all && out != last && out->header.op != MDS_LOG_DONE)
			return;
	list_remove(&last->link);
	list_append(ch->outbox.next, &last->link);
	if (!ch->serving && ready(m, ch))
		cond_wake_one(&ch->work);
}

void channels_wake(struct mdt *m)
{
	for (struct channel *ch; (ch = LIST_POP(&m->stalled, struct channel, in_stalled));)
		cond_wake_one(&ch->work);
}

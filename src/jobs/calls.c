/* The runner's connections to the MDTs, and what it keeps there about a job. */
#include "jobs/runner.h"

#include "rpc/mds_messages.h"
#include "rpc/roster.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define CONNECT_TIMEOUT SECOND
#define REPLY_WAIT (60 * SECOND)
#define SAVE_EVERY SECOND
#define BURST (100 * MILLISECOND)

/* Takes over conn. False if the runner is stopping. */
static bool replace_connection(struct runner *r, unsigned mdt, struct rpc_conn *conn)
{
	lock_take(&r->lock);
	rpc_close(r->conns[mdt]);
	r->conns[mdt] = conn;
	bool running = !r->stopping;

	lock_drop(&r->lock);
	return running;
}

static bool dial(struct runner *r, unsigned mdt)
{
	struct address at = r->config.server;
	struct rpc_conn *conn;

	return runner_rest(r, 0) && (mdt == 0 || r->config.locate(r->config.host, mdt, &at)) &&
	       mdt_connect(&at, mdt, &r->config.admin, CONNECT_TIMEOUT, &conn, NULL) == 0 &&
	       replace_connection(r, mdt, conn);
}

static int exchange(struct runner *r, unsigned mdt, struct buf *body, struct rpc_header *h)
{
	if (!r->conns[mdt] && !dial(r, mdt))
		return -ENOTCONN;
	int rc = rpc_send(r->conns[mdt], h, buf_slice(body), NULL, 0);

	if (rc == 0)
		rc = rpc_recv(r->conns[mdt], REPLY_WAIT, h, body);
	return rc == 0 && (h->op != MDS_WORK || h->status > 0 || h->bulk_len) ? -EPROTO : rc;
}

int runner_call(struct runner *r, const struct work_request *request, struct work_reply *reply)
{
	/* The first MDT has the jobs' rows. */
	unsigned mdt = request->op == WORK_BLAME ? 0 : runner_mdt(r, request->segment);
	struct rpc_header h = {.op = MDS_WORK};
	struct buf body = {0};
	struct wire w = wire_writer(&body);

	*reply = (struct work_reply){0};
	wire_work_request(&w, (struct work_request *)request);
	int rc = exchange(r, mdt, &body, &h);

	if (rc == 0 && h.status == 0) {
		w = wire_reader(buf_slice(&body));
		wire_work_reply(&w, request->op, reply);
		rc = wire_end(&w);
	}
	buf_free(&body);
	if (rc == 0)
		return h.status;
	replace_connection(r, mdt, NULL);
	/* Anything may happen before we are back. */
	r->inspection.shown.taken = r->inspection.under_way = false;
	return -ENOTCONN;
}

int runner_ask(struct runner *r, const struct work_request *request, uint64_t *number)
{
	struct work_reply reply;
	int rc = runner_call(r, request, &reply);

	if (number)
		*number = reply.number;
	work_reply_free(&reply);
	return rc;
}

bool runner_rest(struct runner *r, int64_t until)
{
	lock_take(&r->lock);
	while (!r->stopping && clock_now() < until)
		cond_wait_until(&r->wake, &r->lock, until);
	bool running = !r->stopping;

	lock_drop(&r->lock);
	return running;
}

int job_start(struct runner *r, enum job_kind kind, uint64_t subject)
{
	return runner_ask(r,
			  &(struct work_request){.op = WORK_START,
						 .job = {.kind = kind, .unasked = true, .subject = subject}},
			  NULL);
}

int job_save(struct runner *r, struct job *j)
{
	j->saved_at = clock_now();
	return runner_ask(r, &(struct work_request){.op = WORK_SAVE, .job = j->record}, NULL);
}

int job_pay(struct runner *r, struct job *j, uint64_t bytes)
{
	int rc = 0;

	j->record.progress.bytes += bytes;
	r->paid_until = MAX(r->paid_until, clock_now() - BURST) + (int64_t)(bytes * SECOND / r->config.rate);
	do {
		if (!runner_rest(r, MIN(r->paid_until, j->saved_at + SAVE_EVERY)))
			rc = -ESHUTDOWN;
		else if (clock_now() >= j->saved_at + SAVE_EVERY)
			rc = job_save(r, j);
	} while (rc == 0 && clock_now() < r->paid_until);
	return rc;
}

bool job_interrupted(int rc)
{
	return rc == -ENOTCONN || rc == -ECANCELED || rc == -ESHUTDOWN;
}

int job_wait(struct job *j, const char *format, ...)
{
	struct job_progress *p = &j->record.progress;
	va_list args;

	va_start(args, format);
	if (!p->missed) /* that matters more */
		(void)vsnprintf(p->note, sizeof(p->note), format, args);
	va_end(args);
	return -EBUSY;
}

int job_miss(struct job *j, const char *format, ...)
{
	struct job_progress *p = &j->record.progress;
	va_list args;

	va_start(args, format);
	if (p->missed++ == 0)
		(void)vsnprintf(p->note, sizeof(p->note), format, args);
	va_end(args);
	return 0;
}

void job_end(struct job *j)
{
	struct job_progress *p = &j->record.progress;

	p->state = p->missed ? JOB_FAILED : JOB_DONE;
	p->cursor = p->end;
}

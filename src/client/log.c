#include "client/log.h"

#include "base/failpoint.h"
#include "client/calls.h"
#include "client/inodes.h"
#include "client/keeper.h"
#include "client/ledger.h"
#include "client/outbox.h"
#include "client/runs.h"
#include "client/wait.h"

#include <errno.h>

#define BATCH_BYTES (128 * KIB)
#define UNCOMMITTED_MAX (8 * MIB)

struct batch {
	struct list link;
	uint64_t last;
	struct buf body;
};

struct session *log_session(struct client *c, const struct change *change)
{
	return session_for(c, change->kind == CHANGE_SEAL ? change->id
			      : change->dir		  ? change->dir
							  : change->ino);
}

uint64_t log_add_joined(struct client *c, struct inode *inode, struct change *change)
{
	struct session *s = log_session(c, change);
	struct change_log *log = &s->log;
	struct wire w = wire_writer(&log->open);
	size_t before = log->open.len;

	log->last++;
	if (before == 0) {
		wire_u64(&w, &log->last);
		log->open_since = clock_now();
		keeper_note_log(c);
	}
	wire_change(&w, change);
	log->bytes += log->open.len - before;
	if (change->kind <= CHANGE_WRITE)
		log->changed = log->last;
	if (inode)
		inode->logged = log->last;
	ledger_note_log(s);
	if (inode && change->kind <= CHANGE_WRITE)
		ledger_note_change(c, inode);
	return log->last;
}

uint64_t log_add(struct client *c, struct inode *inode, struct change *change)
{
	uint64_t position = log_add_joined(c, inode, change);
	struct session *s = log_session(c, change);

	if (s->log.open.len >= BATCH_BYTES) {
		log_post(s);
		outbox_flush_soon(s);
	}
	return position;
}

static void post_batch(struct session *s, const struct batch *b)
{
	struct buf body = {0};

	buf_append(&body, b->body.data, b->body.len);
	outbox_post(s, MDS_LOG, 0, &body);
}

void log_post(struct session *s)
{
	struct change_log *log = &s->log;

	if (log->open.len == 0)
		return;
	struct batch *b = mem_alloc(sizeof(*b));

	*b = (struct batch){.last = log->last, .body = log->open};
	log->open = (struct buf){0};
	list_append(&log->batches, &b->link);
	post_batch(s, b);
}

void log_push(struct client *c)
{
	EACH_SESSION(s, c) {
		log_post(s);
		outbox_send(s);
	}
}

int64_t log_open_since(const struct client *c)
{
	int64_t since = NEVER;

	for (const struct session *s = c->sessions; s < c->sessions + c->mdts; s++)
		if (s->log.open.len)
			since = MIN(since, s->log.open_since);
	return since;
}

static int wait_through(struct client *c, const uint64_t positions[MDTS_MAX])
{
	uint64_t generation = c->generation;
	int rc = 0;

	EACH_SESSION(s, c) {
		if (s->log.done >= positions[s->mdt])
			continue;
		log_post(s);
		outbox_flush(s);
	}
	EACH_SESSION(s, c)
		while (rc == 0 && s->log.done < positions[s->mdt])
			rc = wait_progress(c);
	return rc == 0 && generation != c->generation ? -EIO : rc;
}

int log_wait_edits(struct client *c, const struct inode *inode)
{
	uint64_t positions[MDTS_MAX] = {0};

	positions[mdt_for(c, ino_of(inode))] = inode->edited;
	return wait_through(c, positions);
}

int log_wait_changes(struct client *c, const struct session *except)
{
	uint64_t positions[MDTS_MAX] = {0};

	EACH_SESSION(s, c)
		positions[s->mdt] = s == except ? 0 : s->log.changed;
	return wait_through(c, positions);
}

int log_wait_all(struct client *c)
{
	uint64_t positions[MDTS_MAX] = {0};

	EACH_SESSION(s, c)
		positions[s->mdt] = s->log.last;
	return wait_through(c, positions);
}

int log_wait_room(struct client *c)
{
	int rc = 0;

	EACH_SESSION(s, c)
		while (rc == 0 && s->log.bytes > UNCOMMITTED_MAX / c->mdts)
			rc = wait_progress(c);
	return rc < 0 ? rc : wait_live(c);
}

static void free_batch(struct batch *b)
{
	list_remove(&b->link);
	buf_free(&b->body);
	free(b);
}

static void trim(struct change_log *log, uint64_t done)
{
	LIST_EACH(b, &log->batches, struct batch, link) {
		if (b->last > done)
			break;
		log->bytes -= b->body.len;
		free_batch(b);
	}
	log->done = done;
}

int log_receive_done(struct session *s, struct slice body)
{
	struct client *c = s->client;
	struct wire w = wire_reader(body);
	uint64_t done = 0;

	wire_u64(&w, &done);
	if (w.bad || done > s->log.last || done < s->log.done)
		return -EBADMSG;
	while (wire_more(&w)) {
		struct map_totals totals = {0};

		wire_map_totals(&w, &totals);
		struct inode *inode = w.bad ? NULL : inode_find(c, totals.ino);

		if (inode) {
			inode->attr.stored = totals.stored;
			inode->attr.inline_bytes = totals.inline_bytes;
			inode->attr.data_version = totals.data_version;
		}
	}
	if (c->closing)
		c->give_up = clock_now() + CLOSE_PATIENCE;
	failpoint_before(STEP_CLIENT_HEAR_COMMIT);
	trim(&s->log, done);
	ledger_note_log(s);
	runs_committed(c, &s->log);
	failpoint_after(STEP_CLIENT_HEAR_COMMIT);
	note_progress(c);
	return wire_end(&w);
}

/* On a network that keeps breaking, a long row of small messages might never get through. */
static void merge_batches(struct change_log *log)
{
	const size_t head = sizeof(log->last);
	struct batch *into = NULL;

	LIST_EACH(b, &log->batches, struct batch, link) {
		if (!into || into->body.len + b->body.len > BATCH_BYTES) {
			into = b;
			continue;
		}
		buf_append(&into->body, b->body.data + head, b->body.len - head);
		into->last = b->last;
		log->bytes -= head;
		free_batch(b);
	}
}

void log_resend(struct session *s)
{
	merge_batches(&s->log);
	LIST_EACH(b, &s->log.batches, struct batch, link)
		post_batch(s, b);
	log_post(s);
}

void log_discard(struct session *s)
{
	buf_free(&s->log.open);
	trim(&s->log, s->log.last);
	ledger_note_log(s);
	s->log.bytes = 0;
}

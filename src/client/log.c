#include "client/log.h"

#include "base/failpoint.h"
#include "client/calls.h"
#include "client/inodes.h"
#include "client/keeper.h"
#include "client/ledger.h"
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

uint64_t log_add_joined(struct client *c, struct inode *inode, struct change *change)
{
	struct change_log *log = &c->log;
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
	ledger_note_log(c);
	if (inode && change->kind <= CHANGE_WRITE)
		ledger_note_change(c, inode);
	return log->last;
}

uint64_t log_add(struct client *c, struct inode *inode, struct change *change)
{
	uint64_t position = log_add_joined(c, inode, change);

	if (c->log.open.len >= BATCH_BYTES) {
		log_post(c);
		keeper_wake(c);
	}
	return position;
}

static void post_batch(struct client *c, const struct batch *b)
{
	struct buf body = {0};

	buf_append(&body, b->body.data, b->body.len);
	outbox_post(c, MDS_LOG, 0, &body);
}

void log_post(struct client *c)
{
	struct change_log *log = &c->log;

	if (log->open.len == 0)
		return;
	struct batch *b = mem_alloc(sizeof(*b));

	*b = (struct batch){.last = log->last, .body = log->open};
	log->open = (struct buf){0};
	list_append(&log->batches, &b->link);
	post_batch(c, b);
}

void log_push(struct client *c)
{
	log_post(c);
	outbox_flush(c);
}

int log_wait(struct client *c, uint64_t position)
{
	uint64_t generation = c->session.generation;
	int rc = 0;

	if (c->log.done < position)
		log_push(c);
	while (rc == 0 && c->log.done < position)
		rc = wait_progress(c);
	return rc == 0 && generation != c->session.generation ? -EIO : rc;
}

int log_wait_room(struct client *c)
{
	int rc = 0;

	while (rc == 0 && c->log.bytes > UNCOMMITTED_MAX)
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

int log_receive_done(struct client *c, struct slice body)
{
	struct wire w = wire_reader(body);
	uint64_t done = 0;

	wire_u64(&w, &done);
	if (w.bad || done > c->log.last || done < c->log.done)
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
	trim(&c->log, done);
	ledger_note_log(c);
	runs_committed(c, done);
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

void log_resend(struct client *c)
{
	merge_batches(&c->log);
	LIST_EACH(b, &c->log.batches, struct batch, link)
		post_batch(c, b);
	log_post(c);
}

void log_discard(struct client *c)
{
	buf_free(&c->log.open);
	trim(&c->log, c->log.last);
	ledger_note_log(c);
	c->log.bytes = 0;
}

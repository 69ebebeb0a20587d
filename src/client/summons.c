#include "client/summons.h"

#include "base/hash.h"
#include "client/calls.h"
#include "client/extents.h"
#include "client/inodes.h"
#include "client/log.h"
#include "client/updates.h"
#include "client/wait.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#define CONNECT_TIMEOUT (3 * SECOND)
#define ANSWER_TIMEOUT (20 * SECOND)
#define RETRY_EVERY (100 * MILLISECOND)
#define IDLE_MAX 32
#define AWAY 1

struct line {
	struct line *next;
	struct rpc_conn *conn;
	struct address server;
};

struct exchange {
	struct mover_request *request;
	struct buf reply;
	uint8_t *into; /* for as many bulk bytes as were asked for */
	uint32_t got;
};

static void close_line(struct line *l)
{
	rpc_close(l->conn);
	free(l);
}

void summons_free(struct client *c)
{
	for (struct line *l; (l = c->lines);) {
		c->lines = l->next;
		close_line(l);
	}
	c->line_count = 0;
}

static struct line *take_line(struct client *c)
{
	struct address server = session_server(c->sessions);
	struct line *l = c->lines;

	if (l && l->server.port == server.port && strcmp(l->server.host, server.host) == 0) {
		c->lines = l->next;
		c->line_count--;
		return l;
	}
	summons_free(c);
	return mem_copy(&(struct line){.server = server}, sizeof(*l));
}

/* Without the lock. Returns the mover's status, or AWAY. */
static int converse(const struct key *key, struct line *l, struct exchange *x)
{
	struct rpc_header h = {.op = x->request->op};
	struct wire w = wire_writer(&x->reply);
	int rc = l->conn ? 0 : rpc_connect(&l->server, RPC_MOVER, key, CONNECT_TIMEOUT, &l->conn, NULL);

	x->reply.len = 0;
	if (rc == -ENOPROTOOPT)
		return rc;
	wire_mover_request(&w, x->request);
	if (rc < 0 || rpc_send(l->conn, &h, buf_slice(&x->reply), NULL, 0) < 0 ||
	    rpc_recv(l->conn, ANSWER_TIMEOUT, &h, &x->reply) < 0 || h.op != x->request->op || h.status > 0 ||
	    h.bulk_len > (x->into ? x->request->length : 0) ||
	    (h.bulk_len && rpc_recv_bulk(l->conn, x->into, h.bulk_len) < 0))
		return AWAY;
	x->got = h.bulk_len;
	return h.status == -ENOTCONN ? AWAY : h.status;
}

static int try_once(struct client *c, struct exchange *x)
{
	struct line *l = take_line(c);

	unlock_to_block(c);
	int rc = converse(&c->config.key, l, x);

	lock_take(&c->lock);
	if (rc == AWAY || !l->conn || c->line_count == IDLE_MAX) {
		close_line(l);
		return rc;
	}
	l->next = c->lines;
	c->lines = l;
	c->line_count++;
	return rc;
}

static int ask(struct client *c, struct exchange *x)
{
	for (unsigned absences = 0;;) {
		int rc = try_once(c, x);

		if (rc != AWAY && rc != -EINPROGRESS)
			return rc;
		x->reply.len = 0;
		/* A line that has lain idle may only have been cut. Any wait notices a caller that has gone.
		 */
		if ((rc = wait_for(c, rc == AWAY && absences++ > IDLE_MAX ? RETRY_EVERY : 10 * MICROSECOND)) <
		    0)
			return rc;
	}
}

/* Programs know these errors for what they are. The log has the whole cause. */
static int explain(const struct exchange *x, int rc)
{
	if (rc == 0 || rc == -EINTR || rc == -EREMCHG || (rc == -ENOENT && x->request->op == MOVER_LIST))
		return rc;
	if (x->reply.len)
		log_error("inode %" PRIu64 ": %.*s", x->request->ino,
			  (int)MIN(x->reply.len, sizeof(struct fault)), x->reply.data);
	return rc == -ESTALE || rc == -ENOMEDIUM || rc == -EACCES || rc == -ENOSPC || rc == -ETIMEDOUT ? rc
												       : -EIO;
}

static int ask_simply(struct client *c, struct mover_request *request)
{
	struct exchange x = {.request = request};
	int rc = explain(&x, ask(c, &x));

	buf_free(&x.reply);
	return rc;
}

int summon_bytes(struct client *c, uint64_t ino, uint64_t edition, uint64_t offset, uint8_t *into,
		 uint32_t length)
{
	struct mover_request request = {
		.op = MOVER_READ, .ino = ino, .edition = edition, .offset = offset, .length = length};
	struct exchange x = {.request = &request};
	int rc = 0;

	for (x.into = into; rc == 0 && request.length;) {
		lock_take(&c->lock);
		rc = ask(c, &x);
		lock_drop(&c->lock);
		if ((rc = explain(&x, rc)) < 0)
			break;
		struct wire w = wire_reader(buf_slice(&x.reply));
		uint32_t crc = 0;

		wire_u32(&w, &crc);
		if (wire_end(&w) < 0 || !x.got || crc != hash_crc32c(0, x.into, x.got))
			rc = -EBADMSG;
		x.into += x.got;
		request.offset += x.got;
		request.length -= x.got;
	}
	buf_free(&x.reply);
	return rc;
}

int summon_file(struct client *c, struct inode *inode)
{
	/* The front may have a page locked for this write, so a recall must not wait for the pages. */
	if (inode->awaiting++ == 0 && inode->invalidating)
		note_progress(c);
	int rc = log_wait_edits(
		c, inode); /* or the mover might not know the file, and we would not believe it */

	if (rc == 0)
		rc = ask_simply(c, &(struct mover_request){.op = MOVER_LOAD, .ino = ino_of(inode)});
	inode->awaiting--;
	return rc < 0 ? rc : call_simple(c, MDS_GETATTR, &(struct mds_request){.ino = ino_of(inode)}, NULL);
}

int summon_names(struct client *c, uint64_t dir, struct slice name)
{
	return ask_simply(c, &(struct mover_request){.op = MOVER_LIST, .ino = dir, .name = name});
}

int summons_receive_loaded(struct session *s, struct slice body)
{
	struct client *c = s->client;
	struct wire w = wire_reader(body);
	struct mds_reply news = {0};
	bool outdated = false;

	wire_mds_reply(&w, MDS_LOADED, &news);
	if (wire_end(&w) < 0)
		return -EBADMSG;
	struct inode *inode = inode_find(c, news.ino);

	if (!inode || !inode->valid || !(inode->attr.flags & ATTR_COLD) || inode_has_writes(inode) ||
	    inode->edited > MAX(news.log_applied, s->log.done))
		return 0;
	inode->attr.flags &= ~ATTR_COLD;
	inode->attr.stored = news.used;
	extents_clear(c, &inode->map);
	return updates_apply(s, &news, &outdated);
}

int client_ask_mover(struct client *c, struct mover_request *request, struct buf *page, struct fault *f)
{
	struct exchange x = {.request = request};

	lock_take(&c->lock);
	request->asker.read_only = c->config.read_only;
	/* The mover sees only what has been logged. */
	int rc = log_wait_changes(c, NULL);

	if (rc == 0)
		rc = ask(c, &x);
	lock_drop(&c->lock);
	if (rc == 0 && x.reply.len > MOVER_PAGE_MAX)
		rc = -EBADMSG;
	else if (rc == 0)
		buf_append(page, x.reply.data, x.reply.len);
	else if (rc == -ENOPROTOOPT)
		fault_set(f, rc, "the metadata server is too old to link buckets; upgrade it");
	else if (x.reply.len)
		fault_set(f, rc, "%.*s", (int)MIN(x.reply.len, sizeof(f->text)), x.reply.data);
	buf_free(&x.reply);
	return rc;
}

#include "client/session.h"

#include "client/budget.h"
#include "client/calls.h"
#include "client/cluster.h"
#include "client/inodes.h"
#include "client/keeper.h"
#include "client/ledger.h"
#include "client/log.h"
#include "client/placement.h"
#include "client/recalls.h"
#include "client/resume.h"
#include "client/runs.h"
#include "client/wait.h"
#include "format/layout.h"

#include <errno.h>
#include <string.h>

#define CONNECT_TIMEOUT (3 * SECOND)
/* Where there is a standby, a silent server is found out sooner, and at first is not waited for. */
#define RENEW_EVERY_WITH_STANDBY SECOND
#define SILENCE_WITH_STANDBY (2 * SECOND)
#define HASTY_CONNECT_TIMEOUT SECOND
#define HASTY_FOR (5 * SECOND)
#define TAKEOVER_PATIENCE (6 * SECOND)
#define OPEN_TIMEOUT (10 * SECOND)
#define RETRY_MIN (10 * MILLISECOND)
#define RETRY_MAX (250 * MILLISECOND)
#define MDT_FULL_FOR (3 * SECOND) /* the server says so again every second */
#define RECLAIM_BYTES (256 * KIB)

static void set_root_layout(struct client *c, struct slice layout)
{
	c->root_layout.len = 0;
	buf_append(&c->root_layout, layout.data, layout.len);
}

static void add_reclaim(struct client *c, struct buf *body, struct reclaim item)
{
	struct wire w = wire_writer(body);

	wire_reclaim(&w, &item);
	if (body->len >= RECLAIM_BYTES || item.kind == RECLAIM_END)
		outbox_post(c, MDS_RECLAIM, 0, body);
}

static void reclaim(struct client *c)
{
	struct buf body = {0};

	LIST_EACH(inode, &c->inode_lru, struct inode, in_lru) {
		struct reclaim lease = {
			.kind = RECLAIM_LEASE, .ino = ino_of(inode), .leases = inode->leases & ~LEASE_RANGE};

		if (lease.leases)
			add_reclaim(c, &body, lease);
		lease.leases = LEASE_RANGE;
		for (const struct range *r = NULL; (r = ranges_next(&inode->ranges, r));) {
			lease.start = r->start;
			lease.end = r->end;
			add_reclaim(c, &body, lease);
		}
		for (size_t i = 0; i < inode->locks.count; i++)
			add_reclaim(c, &body,
				    (struct reclaim){.kind = RECLAIM_LOCK,
						     .ino = ino_of(inode),
						     .lock = inode->locks.locks[i]});
	}
	add_reclaim(c, &body, (struct reclaim){.kind = RECLAIM_END, .space = budget_held(c)});
}

void session_forget(struct client *c)
{
	c->session.former = c->session.id;
	c->session.id = 0;
	c->session.generation++;
	c->session.valid_until = 0;
	LIST_EACH(inode, &c->inode_lru, struct inode, in_lru) {
		if (!list_empty(&inode->runs) || inode->edited > c->log.done) {
			runs_lose(c, inode, -EIO, true);
			inode_invalidate(c, inode); /* the front's pages have what the server never got */
		}
		LIST_EACH(f, &inode->files, struct client_file, link)
			if (f->locker_count && inode->locks.count)
				f->error = -EIO;
		ledger_note_errors(inode);
		lockset_clear(&inode->locks);
		ledger_note_locks(c, inode);
		inode_forget_leases(c, inode);
	}
	placement_close_all(c);
	c->writeback.space = 0;
	calls_fail(c, false);
	log_discard(c);
	ledger_note_session(c);
	note_progress(c);
}

/* Without the lock. */
static int exchange_open(struct rpc_conn *conn, struct mds_request *args, struct buf *body,
			 struct mds_reply *reply, int64_t patience)
{
	struct rpc_header h = {.op = MDS_OPEN};
	struct wire w = wire_writer(body);

	wire_mds_request(&w, MDS_OPEN, args);
	int rc = rpc_send(conn, &h, buf_slice(body), NULL, 0);

	if (rc < 0 || (rc = rpc_recv(conn, patience, &h, body)) < 0)
		return rc;
	if (h.op == MDS_ROSTER) {
		reply->roster = buf_slice(body);
		return -EREMOTE;
	}
	if (h.op != MDS_REPLY || h.bulk_len || h.status < 0)
		return h.status < 0 ? h.status : -EPROTO;
	w = wire_reader(buf_slice(body));
	wire_mds_reply(&w, MDS_OPEN, reply);
	return wire_end(&w);
}

static void hear_roster(struct session *s, struct slice roster, bool follow)
{
	(void)roster_decode(roster, &s->roster); /* it only advises */
	managers_learn(&s->servers, &s->roster, follow);
}

/* On a shared engine, renewals also bring the roster and its warnings. */
static int64_t renewal_interval(const struct session *s)
{
	return s->roster.count ? MIN(s->term / 3, RENEW_EVERY_WITH_STANDBY) : s->term / 3;
}

static void adopt(struct client *c, struct rpc_conn *conn, const struct mds_reply *reply, int64_t asked)
{
	struct session *s = &c->session;

	s->conn = conn;
	s->id = reply->session;
	s->epoch = reply->epoch;
	s->term = reply->term;
	s->valid_until = asked + s->term;
	hear_roster(s, reply->roster, false);
	s->renew_at = asked + renewal_interval(s);
	s->heard = clock_now();
	s->takeover = 0;
	c->hash_key = reply->hash_key;
	ledger_note_session(c);
	set_root_layout(c, reply->text);
	log_resend(c);
	calls_resend(c); /* a new epoch must know of unanswered changes before it grants anybody anything */
	if (reply->reclaim)
		reclaim(c);
	keeper_wake(c); /* this thread must not block on sending */
	note_progress(c);
}

/* Tries the current server. A standby makes the active one current. */
static int connect_once(struct client *c, struct fault *f)
{
	struct mds_request args = {.session = c->session.id,
				   .replaces = c->session.former,
				   .takeover = c->session.takeover,
				   .opening = {.log_applied = c->log.done, .read_only = c->config.read_only}};
	struct managers *servers = &c->session.servers;
	struct address to = servers->at[servers->current];
	bool hasty = servers->count > 1 && c->session.lost_at && clock_now() < c->session.lost_at + HASTY_FOR;
	/* If it dies before it answers, another must still hear from us within the term. */
	int64_t patience = servers->count > 1 && c->session.id ? CONNECT_TIMEOUT : OPEN_TIMEOUT;
	struct rpc_conn *conn = NULL;
	struct mds_reply reply = {0};
	struct buf body = {0};
	int64_t asked = clock_now();

	memcpy(args.opening.label, c->label, sizeof(c->label));
	args.opening.process = c->config.process;
	lock_drop(&c->lock);
	if (!args.opening.process.pid)
		process_self(&args.opening.process);
	int rc = rpc_connect(&to, RPC_MDS, &c->config.key, hasty ? HASTY_CONNECT_TIMEOUT : CONNECT_TIMEOUT,
			     &conn, f);

	if (rc == 0 && (rc = exchange_open(conn, &args, &body, &reply, patience)) < 0)
		fault_set(f, rc, "the metadata server at %s port %u gave no session: %s; see its log",
			  to.host, to.port, rc == -EREMOTE ? "it is a standby" : strerror(-rc));
	lock_take(&c->lock);
	if (rc == -EREMOTE)
		hear_roster(&c->session, reply.roster, true);
	if (rc == 0 && !c->stopping) {
		adopt(c, conn, &reply, asked);
	} else {
		rpc_close(conn);
	}
	buf_free(&body);
	return rc;
}

int client_check_server(const struct client_config *config, struct fault *f)
{
	struct rpc_conn *conn = NULL;
	struct managers servers;
	int rc = fault_set(f, -EINVAL, "no server was named");

	session_list_servers(config, &servers);
	for (size_t i = 0; i < servers.count && rc < 0; i++)
		rc = rpc_connect(&servers.at[(servers.current + i) % servers.count], RPC_MDS, &config->key,
				 CONNECT_TIMEOUT, &conn, f);
	rpc_close(conn);
	return rc;
}

void client_stand_alone(struct client *c)
{
	lock_take(&c->lock);
	c->config.process = (struct process_id){0};
	if (c->session.conn)
		rpc_shutdown(c->session.conn); /* the next connection tells the server */
	lock_drop(&c->lock);
}

void session_list_servers(const struct client_config *config, struct managers *out)
{
	const struct ledger_head *head = config->ledger ? config->ledger->head : NULL;

	*out = (struct managers){.given = config->server_count, .count = config->server_count};
	memcpy(out->at, config->servers, sizeof(config->servers));
	if (!head)
		return;
	out->current = head->server < out->given ? head->server : 0;
	for (size_t i = 0; i < ROSTER_MAX && head->roster[i].port; i++) {
		struct address learnt = head->roster[i];

		learnt.host[sizeof(learnt.host) - 1] = '\0';
		size_t index = managers_add(out, &learnt);

		if (i == 0 && head->server >= out->given)
			out->current = index;
	}
}

/* Tries each server once. -EREMOTE if the best that answered is a standby. */
static int session_connect(struct client *c, struct fault *f)
{
	struct managers *servers = &c->session.servers;
	bool tried[MANAGERS_MAX] = {false}, standby = false;
	int rc = fault_set(f, -EINVAL, "no server was named");

	while (servers->count && !tried[servers->current] && !c->stopping) {
		tried[servers->current] = true;
		rc = connect_once(c, f);
		if (rc == 0 || rc == -ESTALE)
			return rc;
		standby |= rc == -EREMOTE;
		for (size_t i = 0; i < servers->count && tried[servers->current]; i++)
			servers->current = (servers->current + 1) % servers->count;
	}
	return standby ? -EREMOTE : rc;
}

static void pause_for(struct client *c, int64_t duration)
{
	int64_t end = clock_now() + duration;

	while (!c->stopping && cond_wait_until(&c->progress, &c->lock, end))
		;
}

int session_begin(struct client *c, struct fault *f)
{
	int64_t deadline = clock_now() + TAKEOVER_PATIENCE;
	int rc;

	session_list_servers(&c->config, &c->session.servers);
	while ((rc = session_connect(c, f)) == -EREMOTE && clock_now() < deadline)
		pause_for(c, RETRY_MAX);
	return rc;
}

static void reconnect(struct client *c)
{
	struct fault f;
	int told = 0, rc;

	for (int64_t pause = RETRY_MIN; !c->stopping && (rc = session_connect(c, &f)) < 0;
	     pause = MIN(2 * pause, RETRY_MAX)) {
		if (rc == -ESTALE) {
			int64_t front_caches_for = MIN(FRONT_TIMEOUT, c->session.valid_until - clock_now());

			log_error("the metadata server has evicted this client; joining again");
			session_forget(c);
			pause_for(c, front_caches_for + FRONT_MARGIN);
		} else if (rc != told) {
			log_warn("%s", f.text);
		}
		told = rc;
		pause_for(c, pause);
	}
	if (!c->stopping)
		log_info("connected to the metadata server again");
}

static int take_message(struct client *c, const struct rpc_header *h, struct buf *body)
{
	struct layout layout;

	c->session.heard = clock_now();
	switch (h->bulk_len ? 0 : h->op) {
	case MDS_REPLY:
		return calls_receive(c, h, body);
	case MDS_LOG_DONE:
		return log_receive_done(c, buf_slice(body));
	case MDS_RECALL:
		return recall_receive(c, buf_slice(body));
	case MDS_NEARLY_FULL:
		c->mdt_full_until = clock_now() + MDT_FULL_FOR;
		c->next_ino = c->end_ino;
		c->writeback.space = MIN(c->writeback.space, 0);
		return 0;
	case MDS_ROOT_LAYOUT:
		if (layout_decode(buf_slice(body), &layout) < 0)
			return -EBADMSG;
		set_root_layout(c, buf_slice(body));
		return 0;
	default:
		return -EPROTO;
	}
}

static int receive(struct client *c)
{
	struct rpc_conn *conn = c->session.conn;
	struct buf body = {0};
	struct rpc_header h;
	int rc = 0;

	while (rc == 0) {
		lock_drop(&c->lock);
		rc = rpc_recv(conn, NEVER, &h, &body);
		lock_take(&c->lock);
		if (rc == 0)
			rc = take_message(c, &h, &body);
	}
	buf_free(&body);
	return rc;
}

static void disconnect(struct client *c)
{
	struct session *s = &c->session;
	struct rpc_conn *conn = s->conn;

	s->conn = NULL;
	s->lost_at = clock_now();
	outbox_clear(c);
	rpc_shutdown(conn);
	while (s->sending)
		cond_wait_until(&c->progress, &c->lock, clock_now() + MILLISECOND);
	rpc_close(conn);
	/* If it is only the connection that broke, a standby sends us straight back. */
	s->servers.current = (s->servers.current + (s->roster.count > 1)) % s->servers.count;
}

void session_run(void *arg)
{
	struct client *c = arg;

	lock_take(&c->lock);
	if (c->session.takeover) {
		(void)cluster_refresh(c, NULL); /* a renewal, or whoever needs the map, tries again */
		resume_await_front(c);
		reconnect(c);
	}
	while (c->session.conn) {
		int rc = receive(c);

		disconnect(c);
		if (c->stopping)
			break;
		log_warn("lost the metadata server: %s; calls wait until it is back", strerror(-rc));
		reconnect(c);
	}
	lock_drop(&c->lock);
}

/* The term runs from when we asked, so our clock need not agree with the server's. */
static void renewed(struct client *c, struct call *call)
{
	struct session *s = &c->session;

	s->renewal = NULL;
	if (call->status < 0)
		return;
	s->valid_until = MAX(s->valid_until, call->sent + s->term);
	hear_roster(s, call->reply.roster, false);
	ledger_note_session(c);
	s->renew_at = call->sent + renewal_interval(s);
	if (call->reply.map_version != c->map_version)
		cluster_refresh_soon(c);
	note_progress(c);
}

void session_renew(struct client *c, int64_t now)
{
	struct session *s = &c->session;
	int64_t silence =
		MAX(s->roster.count > 1 ? MIN(s->term / 3, SILENCE_WITH_STANDBY) : s->term / 3, SECOND);

	if (!s->conn)
		return;
	/* The connection may have died without a word; a new one finds out sooner than TCP does. */
	if (s->renewal && now > MAX(s->heard, s->renewal->sent) + silence)
		rpc_shutdown(s->conn);
	if (s->renewal || now < s->renew_at)
		return;
	s->renewal = call_new(c, MDS_RENEW, &(struct mds_request){0});
	s->renewal->finish = renewed;
	call_start(c, s->renewal);
}

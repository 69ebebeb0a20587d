#include "client/session.h"

#include "base/crew.h"
#include "client/accounts.h"
#include "client/budget.h"
#include "client/calls.h"
#include "client/cluster.h"
#include "client/encryption.h"
#include "client/flows.h"
#include "client/inodes.h"
#include "client/keys.h"
#include "client/lanes.h"
#include "client/ledger.h"
#include "client/log.h"
#include "client/outbox.h"
#include "client/placement.h"
#include "client/recalls.h"
#include "client/resume.h"
#include "client/runs.h"
#include "client/summons.h"
#include "client/terms.h"
#include "client/wait.h"
#include "format/layout.h"
#include "rpc/audit.h"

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

void sessions_add(struct client *c, unsigned mdts)
{
	for (; c->mdts < mdts; c->mdts++) {
		struct session *s = &c->sessions[c->mdts];

		s->client = c;
		s->mdt = c->mdts;
		s->servers = c->sessions->servers;
		s->term = c->sessions->term;
		s->heard = clock_now();
		list_init(&s->calls);
		list_init(&s->outbox);
		list_init(&s->log.batches);
		list_init(&s->log.runs);
	}
	if (mdts > 1)
		c->couriers = crew_new("courier", mdts);
}

static void note_validity(struct client *c)
{
	int64_t until = NEVER;

	c->term = NEVER;
	EACH_SESSION(s, c) {
		until = MIN(until, s->valid_until);
		c->term = MIN(c->term, s->term);
	}
	c->valid_until = until;
}

static void set_root_layout(struct client *c, struct slice layout)
{
	c->root_layout.len = 0;
	buf_append(&c->root_layout, layout.data, layout.len);
}

static void add_reclaim(struct session *s, struct buf *body, struct reclaim item)
{
	struct wire w = wire_writer(body);

	wire_reclaim(&w, &item);
	if (body->len >= RECLAIM_BYTES || item.kind == RECLAIM_END)
		outbox_post(s, MDS_RECLAIM, 0, body);
}

static void reclaim(struct session *s)
{
	struct client *c = s->client;
	struct buf body = {0};

	LIST_EACH(inode, &c->inode_lru, struct inode, in_lru) {
		if (session_for(c, ino_of(inode)) != s)
			continue;
		struct reclaim lease = {
			.kind = RECLAIM_LEASE, .ino = ino_of(inode), .leases = inode->leases & ~LEASE_RANGE};

		if (lease.leases)
			add_reclaim(s, &body, lease);
		lease.leases = LEASE_RANGE;
		for (const struct range *r = NULL; (r = ranges_next(&inode->ranges, r));) {
			lease.start = r->start;
			lease.end = r->end;
			add_reclaim(s, &body, lease);
		}
		for (size_t i = 0; i < inode->locks.count; i++)
			add_reclaim(s, &body,
				    (struct reclaim){.kind = RECLAIM_LOCK,
						     .ino = ino_of(inode),
						     .lock = inode->locks.locks[i]});
	}
	accounts_reclaim(s, &body, add_reclaim);
	add_reclaim(s, &body, (struct reclaim){.kind = RECLAIM_END, .space = s->mdt ? 0 : budget_held(c)});
}

void sessions_forget(struct client *c)
{
	c->rejoin_at = MAX(c->rejoin_at, MIN(clock_now() + FRONT_TIMEOUT, c->valid_until) + FRONT_MARGIN);
	EACH_SESSION(s, c) {
		s->former = s->id ? s->id : s->former;
		s->id = 0;
		if (c->terms.directory)
			s->next_ino = s->end_ino; /* a restored server would not know of the grant */
		s->valid_until = 0;
		if (s->conn)
			rpc_shutdown(s->conn);
	}
	c->generation++;
	c->valid_until = 0;
	ledger_note_session(c);
	LIST_EACH(inode, &c->inode_lru, struct inode, in_lru) {
		if (!list_empty(&inode->runs) || inode->edited > log_of(c, inode)->done) {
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
	accounts_lapse(c);
	calls_fail(c, false);
	EACH_SESSION(s, c)
		log_discard(s);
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
	audit_put_uid(conn, audit_uid(), body);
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
	/* Any server may take any MDT, and the one that another session knows may be gone before it can tell.
	 */
	EACH_SESSION(other, s->client)
		if (other != s && s->roster.count > 1)
			managers_learn(&other->servers, &s->roster, false);
}

/* On a shared engine, renewals also bring the roster and its warnings. */
static int64_t renewal_interval(const struct session *s)
{
	return s->roster.count ? MIN(s->term / 3, RENEW_EVERY_WITH_STANDBY) : s->term / 3;
}

static void adopt(struct session *s, struct rpc_conn *conn, const struct mds_reply *reply, int64_t asked)
{
	struct client *c = s->client;

	c->refusal = 0;
	s->conn = conn;
	s->id = reply->session;
	s->epoch = reply->epoch;
	s->term = reply->term;
	s->valid_until = asked + s->term;
	hear_roster(s, reply->roster, false);
	s->renew_at = asked + renewal_interval(s);
	s->heard = clock_now();
	c->takeovers_due -= s->takeover != 0;
	s->takeover = 0;
	if (reply->mdts > c->mdts)
		sessions_add(c, reply->mdts);
	note_validity(c);
	s->knows_quotas = reply->quotas & QUOTAS_UNDERSTOOD;
	if (s->mdt == 0) {
		accounts_connected(c, reply->quotas);
		terms_adopt(c, &reply->terms);
		c->hash_key = reply->hash_key;
		set_root_layout(c, reply->text);
	}
	ledger_note_session(c);
	log_resend(s);
	calls_resend(s); /* a new epoch must know of unanswered changes before it grants anybody anything */
	if (reply->reclaim)
		reclaim(s);
	outbox_flush_soon(s); /* this thread must not block on sending */
	note_progress(c);
}

/* Tries the current server. A standby makes the active one current. -ECANCELED after an eviction. */
static int connect_once(struct session *s, struct fault *f)
{
	struct client *c = s->client;
	uint64_t generation = c->generation;
	struct mds_request args = {.session = s->id,
				   .replaces = s->former,
				   .takeover = s->takeover,
				   .known_as = c->sessions->id,
				   .opening = {.log_applied = s->log.done, .read_only = c->config.read_only}};
	struct managers *servers = &s->servers;
	struct address to = servers->at[servers->current];
	bool hasty = servers->count > 1 && s->lost_at && clock_now() < s->lost_at + HASTY_FOR;
	/* If it dies before it answers, another must still hear from us within the term. */
	int64_t patience = servers->count > 1 && s->id ? CONNECT_TIMEOUT : OPEN_TIMEOUT;
	struct rpc_conn *conn = NULL;
	struct mds_reply reply = {0};
	struct buf body = {0};
	int64_t asked = clock_now();

	memcpy(args.opening.label, c->label, sizeof(c->label));
	args.opening.process = c->config.process;
	lock_drop(&c->lock);
	if (!args.opening.process.pid)
		process_self(&args.opening.process);
	int rc = mdt_connect(&to, s->mdt, &c->config.key, hasty ? HASTY_CONNECT_TIMEOUT : CONNECT_TIMEOUT,
			     &conn, f);

	if (rc == 0 && (rc = exchange_open(conn, &args, &body, &reply, patience)) < 0)
		fault_set(f, rc, "the metadata server at %s port %u gave no session: %s; see its log",
			  to.host, to.port, rc == -EREMOTE ? "it is a standby" : strerror(-rc));
	lock_take(&c->lock);
	if (rc == -EREMOTE)
		hear_roster(s, reply.roster, true);
	if (rc == 0 && c->term && reply.mdts != c->mdts)
		rc = fault_set(f, -EPROTO, "the file system now has %u MDTs, not %u; mount it again",
			       reply.mdts, c->mdts);
	if (rc == 0 && (rc = encryption_agree(c, reply.encrypted, f)) < 0 && !s->id)
		s->former = reply.session;
	if (generation != c->generation) {
		s->former = rc == 0 ? reply.session : s->former;
		rc = -ECANCELED;
	}
	if (rc == 0 && !c->stopping)
		adopt(s, conn, &reply, asked);
	else
		rpc_close(conn);
	buf_free(&body);
	return rc;
}

int client_check_server(const struct client_config *config, struct fault *f)
{
	struct rpc_conn *conn = NULL;
	struct managers servers;
	int rc = fault_set(f, -EINVAL, "no server was named");

	session_list_servers(config, 0, &servers);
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
	EACH_SESSION(s, c)
		if (s->conn)
			rpc_shutdown(s->conn); /* the next connection tells the server */
	lock_drop(&c->lock);
}

void session_list_servers(const struct client_config *config, unsigned mdt, struct managers *out)
{
	const struct ledger_head *head = config->ledger ? config->ledger->head : NULL;

	*out = (struct managers){.given = config->server_count, .count = config->server_count};
	memcpy(out->at, config->servers, sizeof(config->servers));
	if (!head)
		return;
	uint32_t server = head->sessions[mdt].server;

	out->current = server < out->given ? server : 0;
	for (size_t i = 0; i < ROSTER_MAX && head->roster[i].port; i++) {
		struct address learnt = head->roster[i];

		learnt.host[sizeof(learnt.host) - 1] = '\0';
		size_t index = managers_add(out, &learnt);

		if (i == 0 && server >= out->given)
			out->current = index;
	}
}

/* Tries each server once. -EREMOTE if the best that answered is a standby. */
static int session_connect(struct session *s, struct fault *f)
{
	struct managers *servers = &s->servers;
	bool tried[MANAGERS_MAX] = {false}, standby = false;
	int rc = fault_set(f, -EINVAL, "no server was named");

	while (servers->count && !tried[servers->current] && !s->client->stopping) {
		tried[servers->current] = true;
		rc = connect_once(s, f);
		if (rc == 0 || rc == -ESTALE || rc == -ECANCELED || key_refused(rc))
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

	session_list_servers(&c->config, 0, &c->sessions->servers);
	while ((rc = session_connect(c->sessions, f)) == -EREMOTE && clock_now() < deadline)
		pause_for(c, RETRY_MAX);
	return rc;
}

static void reconnect(struct session *s)
{
	struct client *c = s->client;
	struct fault f;
	int told = 0, rc;

	for (int64_t pause = RETRY_MIN;; pause = MIN(2 * pause, RETRY_MAX)) {
		while (!c->stopping && clock_now() < c->rejoin_at)
			pause_for(c, c->rejoin_at - clock_now());
		while (!c->stopping &&
		       ((s->mdt && !s->id && !c->sessions->id) || (c->config.mortal && c->generation)))
			cond_wait(&c->progress, &c->lock);
		if (c->stopping || (rc = session_connect(s, &f)) == 0)
			return;
		/* Only the answer was lost. The other sessions are about to close too, and must not start
		 * anew. */
		if (rc == -ESTALE && s->closing) {
			calls_fail_session(s, true);
			return;
		}
		if (rc == -ESTALE) {
			log_error("the metadata server has evicted this client; joining again");
			c->give_up = c->config.mortal ? clock_now() : c->give_up;
			sessions_forget(c);
		} else if (key_refused(rc)) {
			keys_note_refusal(c, rc, &f);
			pause_for(c, SECOND);
		} else if (rc != told && rc != -ECANCELED) {
			log_warn("%s", f.text);
		}
		told = rc;
		pause_for(c, pause);
	}
}

static int take_message(struct session *s, const struct rpc_header *h, struct buf *body)
{
	struct client *c = s->client;
	struct layout layout;

	s->heard = clock_now();
	switch (h->bulk_len ? 0 : h->op) {
	case MDS_REPLY:
		return calls_receive(s, h, body);
	case MDS_LOG_DONE:
		return log_receive_done(s, buf_slice(body));
	case MDS_RECALL:
		return recall_receive(s, buf_slice(body));
	case MDS_LOADED:
		return summons_receive_loaded(s, buf_slice(body));
	case MDS_QUOTA_NOTICE:
		return s->mdt ? -EPROTO : accounts_receive_notice(c, buf_slice(body));
	case MDS_CAPS:
		return s->mdt ? -EPROTO : flows_receive_caps(c, buf_slice(body));
	case MDS_RIVALS:
		lanes_hear_of_rivals(c);
		return 0;
	case MDS_TERMS:
		return s->mdt ? -EPROTO : terms_receive(c, buf_slice(body));
	case MDS_BUSY:
		return 0;
	case MDS_NEARLY_FULL:
		c->mdt_full_until = clock_now() + MDT_FULL_FOR;
		s->next_ino = s->end_ino;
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

static int receive(struct session *s)
{
	struct client *c = s->client;
	struct rpc_conn *conn = s->conn;
	struct buf body = {0};
	struct rpc_header h;
	int rc = 0;

	while (rc == 0) {
		lock_drop(&c->lock);
		rc = rpc_recv(conn, NEVER, &h, &body);
		lock_take(&c->lock);
		if (rc == 0)
			rc = s->id ? take_message(s, &h, &body) : -ESTALE;
	}
	buf_free(&body);
	return rc;
}

void session_disconnect(struct session *s)
{
	struct client *c = s->client;
	struct rpc_conn *conn = s->conn;

	if (!conn)
		return;
	s->conn = NULL;
	s->lost_at = clock_now();
	outbox_clear(s);
	rpc_shutdown(conn);
	while (s->sending)
		cond_wait_until(&c->progress, &c->lock, clock_now() + MILLISECOND);
	rpc_close(conn);
	/* If it is only the connection that broke, a standby sends us straight back. */
	s->servers.current = (s->servers.current + (s->roster.count > 1)) % s->servers.count;
}

void session_run(void *arg)
{
	struct session *s = arg;
	struct client *c = s->client;

	lock_take(&c->lock);
	if (s->takeover && s->mdt == 0)
		(void)cluster_refresh(c, NULL); /* a renewal, or whoever needs the map, tries again */
	if (s->takeover)
		resume_await_front(c);
	if (!s->conn)
		reconnect(s);
	while (s->conn) {
		int rc = receive(s);

		session_disconnect(s);
		if (c->stopping || s->closed)
			break;
		if (s->id)
			log_warn("lost the metadata server: %s; calls wait until it is back", strerror(-rc));
		reconnect(s);
		if (s->conn)
			log_info("connected to the metadata server again");
	}
	lock_drop(&c->lock);
}

/* The term runs from when we asked, so our clock need not agree with the server's. */
static void renewed(struct client *c, struct call *call)
{
	struct session *s = call->session;

	s->renewal = NULL;
	if (call->status < 0)
		return;
	s->valid_until = MAX(s->valid_until, call->sent + s->term);
	note_validity(c);
	hear_roster(s, call->reply.roster, false);
	ledger_note_session(c);
	s->renew_at = call->sent + renewal_interval(s);
	if (s->mdt == 0 && call->reply.map_version != c->map_version)
		cluster_refresh_soon(c);
	note_progress(c);
}

void session_renew(struct session *s, int64_t now)
{
	int64_t silence =
		MAX(s->roster.count > 1 ? MIN(s->term / 3, SILENCE_WITH_STANDBY) : s->term / 3, SECOND);

	if (!s->conn)
		return;
	/* The connection may have died without a word; a new one finds out sooner than TCP does. */
	if (s->renewal && now > MAX(s->heard, s->renewal->sent) + silence)
		rpc_shutdown(s->conn);
	if (s->renewal || s->closing || now < s->renew_at)
		return;
	s->renewal = call_new(s->client, MDS_RENEW, &(struct mds_request){.ino = mdt_base(s->mdt)});
	s->renewal->finish = renewed;
	call_start(s->client, s->renewal);
}

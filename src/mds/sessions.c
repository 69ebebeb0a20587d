#include "mds/sessions.h"

#include "base/failpoint.h"
#include "mds/activity.h"
#include "mds/backups.h"
#include "mds/barriers.h"
#include "mds/caps.h"
#include "mds/changes.h"
#include "mds/collector.h"
#include "mds/commit.h"
#include "mds/confine.h"
#include "mds/leases.h"
#include "mds/locks.h"
#include "mds/namespace.h"
#include "mds/quotas.h"
#include "mds/requests.h"
#include "mds/rows.h"
#include "mds/segments.h"
#include "mds/space.h"
#include "mds/terms.h"
#include "mds/witness.h"

#include <errno.h>
#include <inttypes.h>

#define WATCH_EVERY (100 * MILLISECOND)
#define EXPIRY_MARGIN (500 * MILLISECOND)
/* A dead client's kernel answers from its caches for this long at most. */
#define KERNEL_TIMEOUT_MAX (1100 * MILLISECOND)
#define LOOK_EVERY (500 * MILLISECOND)
#define BUSY_EVERY (400 * MILLISECOND)
#define SEARCH_TIME (2 * MILLISECOND)
#define SESSIONS_MAX 131072
#define LEASES_PER_SESSION 1000000
#define HINTS_PER_WATCH 1024

static struct session *add_session(struct mdt *m, uint64_t id, const struct session_record *record)
{
	struct session *s = mem_zalloc(sizeof(*s));

	s->id = s->known_as = id;
	s->record = *record;
	s->renewed = clock_now();
	list_init(&s->leases);
	list_init(&s->recalls);
	list_init(&s->quota.holdings);
	list_init(&s->requests);
	list_append(&m->sessions, &s->link);
	m->session_count++;
	return s;
}

struct session *session_find(const struct mdt *m, uint64_t id)
{
	LIST_EACH(s, &m->sessions, struct session, link)
		if (s->id == id)
			return s;
	return NULL;
}

void session_save(struct mdt *m, struct session *s)
{
	row_put(m, row_key1(TABLE_SESSION, s->id), &(struct record){.session = s->record});
}

static bool has_ended(struct session *s, int64_t now)
{
	if (s->channel || now < s->look_after)
		return false;
	s->look_after = now + LOOK_EVERY;
	return process_gone(&s->record.process);
}

static void end_if_expired(struct mdt *m, struct session *s, int64_t now)
{
	if (now > s->renewed + m->term + EXPIRY_MARGIN)
		session_end(m, s, "it did not renew its lease");
	else if (has_ended(s, now))
		session_end(m, s, "its process has ended");
}

int sessions_load(struct mdt *m)
{
	struct slice key;
	struct record row;
	int64_t former_term = m->config->turn ? m->config->turn->former_term : 0;
	int rc;

	for (struct row_key from = row_key1(TABLE_SESSION, mdt_base(m->index));
	     (rc = row_seek(m, from, PREFIX_TABLE, &key, &row)) == 0; from = row_key_after(key)) {
		struct session *s = add_session(m, row_key_first(key), &row.session);

		s->renewed += MAX(former_term - m->term, 0);
		s->reclaiming = true;
		m->reclaiming++;
	}
	commit_step(m, 0);
	LIST_EACH(s, &m->sessions, struct session, link)
		end_if_expired(m, s, clock_now());
	return rc == -ENOENT ? 0 : rc;
}

/* Those that must wait longer come back. */
static void run_waiting(struct mdt *m)
{
	LIST_EACH(r, &m->after_grace, struct request, in_queue)
		list_move(&m->runnable, &r->in_queue);
}

void session_reclaimed(struct mdt *m, struct session *s)
{
	if (!s->reclaiming)
		return;
	s->reclaiming = false;
	if (--m->reclaiming > 0)
		return;
	run_waiting(m);
	collector_note(m);
}

void session_detach(struct mdt *m, struct session *s)
{
	if (s->channel)
		s->channel->session = NULL;
	s->channel = NULL;
	s->look_after = clock_now() + KERNEL_TIMEOUT_MAX;
	LIST_EACH(r, &s->requests, struct request, in_session)
		request_abandon(m, r); /* it will send them again */
}

static void disconnect(struct mdt *m, struct session *s)
{
	if (s->channel)
		rpc_shutdown(s->channel->conn);
	session_detach(m, s);
}

void session_banish(struct mdt *m, struct session *s)
{
	if (!s->banished)
		log_warn("the administrator is evicting client %016" PRIx64 " (%s)", s->known_as,
			 s->record.label);
	s->banished = true;
	if (s->channel)
		disconnect(m, s);
}

static void release_leases(struct mdt *m, struct session *s)
{
	LIST_EACH(held, &s->leases, struct lease_held, in_session) {
		uint64_t ino = held->object->link.key;

		locks_drop(m, s, ino);
		lease_release(m, s, ino, LEASE_ALL);
	}
}

static void free_session(struct mdt *m, struct session *s)
{
	release_leases(m, s);
	recalls_forget(m, s);
	space_set(m, s, 0);
	quotas_forget(m, s);
	session_reclaimed(m, s);
	list_remove(&s->link);
	m->session_count--;
	free(s);
}

void session_end(struct mdt *m, struct session *s, const char *reason)
{
	if (m->index == 0 && !store_failed(m->store))
		witness_unmount(s, reason);
	if (reason) {
		activity_count_eviction(m);
		/* Otherwise this will not be committed, and the next epoch knows nothing of it. */
		if (!store_failed(m->store))
			log_warn("evicting client %016" PRIx64 " (%s): %s", s->known_as, s->record.label,
				 reason);
		disconnect(m, s);
	} else {
		session_detach(m, s);
	}
	/* A failure has been logged, and costs only space: the session ends all the same. */
	(void)segment_seal_all(m, s);
	s->answers_from = 0;
	(void)change_forget_answers(m, s, UINT64_MAX);
	row_erase(m, row_key1(TABLE_SESSION, s->id));
	failpoint_staged(m->index, STEP_FENCE_SESSION);
	/* Were this lost in a crash, the client could reclaim what we are about to give to others. */
	m->fence = commit_step(m, 0);
	free_session(m, s);
}

void sessions_free(struct mdt *m)
{
	LIST_EACH(s, &m->sessions, struct session, link)
		session_detach(m, s);
	LIST_EACH(s, &m->sessions, struct session, link)
		free_session(m, s);
	requests_run(m); /* all are abandoned, so this only frees them */
}

static int begin_session(struct mdt *m, struct channel *ch, struct mds_request *args, struct session **out)
{
	if (m->session_count >= SESSIONS_MAX)
		return -EUSERS;
	args->opening.key_id = rpc_peer_key(ch->conn);
	args->opening.log_applied = 0;
	*out = add_session(m, mdt_base(m->index) | random_u64() >> (64 - MDT_SHIFT) | 1, &args->opening);
	session_save(m, *out);
	if (m->index == 0)
		log_info("client %016" PRIx64 " (%s) joined from %s", (*out)->id, args->opening.label,
			 rpc_peer_host(ch->conn));
	return 0;
}

/*
 * What the last process had stored but not logged must never enter a map, and the new one numbers its
 * requests afresh. It asks for this until it has had an answer, and does nothing else meanwhile.
 */
static int take_over(struct mdt *m, struct session *s, uint64_t takeover)
{
	int rc = segment_seal_all(m, s);

	s->answers_from = 0;
	if (rc < 0 || (rc = change_forget_answers(m, s, UINT64_MAX)) < 0)
		return rc;
	s->answers_from = 0;
	quotas_forget(m, s);
	s->takeover = takeover;
	s->inheriting = !s->reclaiming;
	if (m->index == 0)
		log_info("client %016" PRIx64 " (%s) has a new process", s->id, s->record.label);
	return 0;
}

void session_inherited(struct mdt *m, struct session *s)
{
	s->inheriting = false;
	LIST_EACH(held, &s->leases, struct lease_held, in_session) {
		uint64_t ino = held->object->link.key;
		bool open = held->inherited;

		lease_release(m, s, ino, open ? LEASE_ALL & ~LEASE_HOLD : LEASE_ALL);
		if (!open)
			locks_drop(m, s, ino); /* the old process ended before it could */
	}
	run_waiting(m);
}

static void note_process(struct mdt *m, struct session *s, const struct process_id *now)
{
	if (s->record.process.pid == now->pid && s->record.process.started == now->started)
		return;
	s->record.process = *now;
	session_save(m, s);
}

static int resume_session(struct mdt *m, struct channel *ch, const struct mds_request *args,
			  struct session **out)
{
	struct session *s = session_find(m, args->session);

	if (!s || s->banished || s->record.key_id != rpc_peer_key(ch->conn))
		return -ESTALE;
	/* It was held up on the way, and another has overtaken it. */
	if (args->takeover && args->takeover < s->takeover)
		return -EALREADY;
	disconnect(m, s);
	int rc = args->takeover > s->takeover ? take_over(m, s, args->takeover) : 0;

	if (rc < 0)
		return rc;
	note_process(m, s, &args->opening.process);
	if (s->inheriting)
		LIST_EACH(held, &s->leases, struct lease_held, in_session)
			held->inherited = false;
	if (s->reclaiming)
		release_leases(m, s); /* from a reclaim that was cut short */
	s->record.log_applied = MAX(s->record.log_applied, args->opening.log_applied);
	*out = s;
	return 0;
}

void sessions_roster(const struct mdt *m, struct buf *out)
{
	if (m->config->turn)
		m->config->turn->roster(m->config->turn->context, out);
}

void session_open(struct mdt *m, struct channel *ch, uint64_t id, struct mds_request *args)
{
	struct mds_reply reply = {.epoch = store_epoch(m->store),
				  .hash_key = m->record.hash_key,
				  .term = m->term,
				  .quotas = quotas_standing(m),
				  .encrypted = m->config->cipher != NULL,
				  .mdts = (uint8_t)m->count};
	struct buf body = {0}, roster = {0};
	struct wire w = wire_writer(&body);
	struct session *s = NULL, *former = args->replaces ? session_find(m, args->replaces) : NULL;

	if (former && former->record.key_id == rpc_peer_key(ch->conn))
		session_end(m, former, "it has dropped its leases");
	int rc = m->index ? 0 : namespace_root_layout(m, &reply.text);

	if (reply.encrypted && !rpc_peer_knows(ch->conn, RPC_ENCRYPTION))
		rc = -EPROTONOSUPPORT; /* it would store plain bytes */
	if (rc == 0 && (rc = terms_admit(m, ch->conn, args)) == 0)
		rc = args->session ? resume_session(m, ch, args, &s) : begin_session(m, ch, args, &s);
	if (s) {
		s->known_as = m->index && args->known_as ? args->known_as : s->id;
		s->channel = ch;
		s->renewed = clock_now();
		ch->session = s;
		terms_assign(m, s, !args->session);
		if (rpc_peer_knows(ch->conn, RPC_TERMS))
			reply.terms = s->terms;
		if (m->index == 0)
			witness_mount(s, ch->conn, args);
		reply.session = s->id;
		reply.reclaim = s->reclaiming || s->inheriting;
		sessions_roster(m, &roster);
		reply.roster = buf_slice(&roster);
		wire_mds_reply(&w, MDS_OPEN, &reply);
		buf_free(&roster);
	}
	commit_step(m, rc);
	/* Like a renewal, it proves that this epoch is still the current one. */
	channel_post(m, ch, (struct rpc_header){.op = MDS_REPLY, .id = id, .status = rc}, &body,
		     store_open_group(m->store));
	if (!s)
		return;
	quotas_greet(m, s, args->session != 0);
	caps_greet(m, s);
	recalls_resend(m, s);
	/* Nothing recalls a hold, so one whose grant was lost with the connection would never end. */
	LIST_EACH(held, &s->leases, struct lease_held, in_session)
		if ((held->bits & LEASE_HOLD) && !s->inheriting)
			recall_idle(m, s, held->object->link.key);
}

static bool any_answer_due(const struct mdt *m)
{
	LIST_EACH(s, &m->sessions, struct session, link)
		if (s->channel && !list_empty(&s->recalls))
			return true;
	return false;
}

void sessions_sync(struct mdt *m, int64_t deadline)
{
	LIST_EACH(s, &m->sessions, struct session, link)
		if (s->channel && !s->reclaiming && !s->record.read_only)
			barrier_sync(m, request_of_our_own(), s);
	while (!m->stopping && any_answer_due(m) && clock_now() < deadline)
		cond_wait_until(&m->commit_done, &m->lock, clock_now() + MILLISECOND);
	commit_wait(m);
}

void sessions_excuse(struct mdt *m, int64_t duration)
{
	int64_t now = clock_now();

	if (duration < EXPIRY_MARGIN)
		return;
	LIST_EACH(s, &m->sessions, struct session, link)
		s->renewed = MAX(s->renewed, MIN(now, s->renewed + duration));
}

/* The delay is ours. Were it taken for a failure, on either side, the recovery would add to the load. */
static void reassure_queued(struct mdt *m, struct session *s, int64_t now)
{
	if (!s->channel || !s->channel->queued || now < s->renewed + BUSY_EVERY)
		return;
	s->renewed = now;
	channel_post(m, s->channel, (struct rpc_header){.op = MDS_BUSY}, &(struct buf){0}, 0);
}

static void hint_excess_leases(struct mdt *m, struct session *s)
{
	for (int i = 0; i < HINTS_PER_WATCH && s->lease_count > LEASES_PER_SESSION; i++) {
		struct lease_held *held = LIST_FIRST(&s->leases, struct lease_held, in_session);

		recall_idle(m, s, held->object->link.key);
		list_move(&s->leases, &held->in_session);
	}
}

void sessions_watch(void *arg)
{
	struct mdt *m = arg;

	lock_take(&m->lock);
	while (!m->stopping) {
		int64_t due = clock_now() + WATCH_EVERY;

		while (!m->stopping && cond_wait_until(&m->tick, &m->lock, due))
			;
		int64_t now = clock_now();

		sessions_excuse(m, now - due); /* this process was not running */
		if (m->stopping || (m->commit_began && now - m->commit_began >= EXPIRY_MARGIN))
			continue;
		LIST_EACH(s, &m->sessions, struct session, link) {
			confine_tend(m, s, now, now + SEARCH_TIME);
			hint_excess_leases(m, s);
			locks_end_yielding(m, s, now);
			reassure_queued(m, s, now);
			if (m->config->deaf && *m->config->deaf)
				s->renewed = MAX(s->renewed, now);
			end_if_expired(m, s, now);
		}
		activity_tend(m, clock_now());
		backups_tend(m, now);
		terms_tend(m, now);
		caps_tend(m, now);
		requests_run(m);
		if (m->count > 1)
			store_rest(m->store);
	}
	/* After a failed commit, this is what sends the clients to the next epoch. */
	LIST_EACH(ch, &m->channels, struct channel, link)
		rpc_shutdown(ch->conn);
	lock_drop(&m->lock);
}

#include "mds/joint.h"

#include "base/failpoint.h"
#include "engine/parcel.h"
#include "mds/changes.h"
#include "mds/commit.h"
#include "mds/envoys.h"
#include "mds/grafts.h"
#include "mds/guard.h"
#include "mds/loans.h"
#include "mds/migrate.h"
#include "mds/orders.h"
#include "mds/requests.h"
#include "mds/rows.h"
#include "mds/sessions.h"
#include "mds/showing.h"
#include "mds/witness.h"

#include <errno.h>

#define TAKE_PATIENCE (2 * SECOND)
#define TURN SECOND
#define RETRY_MAX (100 * MILLISECOND)
/* The plan's result when there is nothing to change. */
#define NO_CHANGE 1

struct joint {
	uint64_t session, id; /* of the request, which may be abandoned whenever the lock is dropped */
	uint64_t oldest;
	int64_t turn_ends;
	struct buf change; /* what asked points into */
	struct loan_request asked;
	uint32_t lenders; /* a bit for each MDT but ours */
	struct loan ours;
	uint64_t subject, victim; /* of the latest plan */
	bool ordered;		  /* by no request */
};

#define EACH_LENDER(i, j) \
	for (unsigned i = 1; (i) < MDTS_MAX; (i)++) /* NOLINT(bugprone-macro-parentheses) */ \
		if ((j)->lenders >> (i)&1)

int joint_request(struct mdt *m, struct request *r)
{
	uint8_t kind = r->args.change.kind;
	struct record stored;

	if (r->session->record.read_only)
		return -EROFS;
	if (m->count == 1 || m->index)
		return -EINVAL;
	int rc = row_get(m, row_key2(TABLE_ANSWER, r->session->id, r->id), &stored);

	if (rc != -ENOENT)
		return rc;
	if (r->refusal)
		return r->refusal == NO_CHANGE ? 0 : r->refusal;
	if (kind != CHANGE_REMOVE && kind != CHANGE_RENAME && m->space.engine.available < ENGINE_RESERVE)
		return -ENOSPC;
	list_move(&m->joints, &r->in_queue);
	cond_wake_one(&m->joint_work);
	return PARKED;
}

int joint_errand(struct mdt *m, struct request *r)
{
	if (r->refusal || m->count == 1 || m->index)
		return r->refusal == NO_CHANGE ? 0 : r->refusal ?: -EINVAL;
	r->id = random_u64(); /* errands have no sessions to tell them apart */
	list_move(&m->joints, &r->in_queue);
	cond_wake_one(&m->joint_work);
	return PARKED;
}

static struct request *request_of(struct mdt *m, const struct joint *j)
{
	LIST_EACH(r, &m->joints, struct request, in_queue)
		if (r->session->id == j->session && r->id == j->id)
			return r;
	return NULL;
}

/*
 * A client may take any time to let go, as when its storage server is away, and what has been lent meanwhile
 * is of no use to anybody. So a change gives way now and then. Its turns last 1, 2, 1, 4, 1, 2, 1, 8... which
 * is mostly short, and in the end enough for a client that takes its lease again each time.
 */
static int64_t turn_length(unsigned nth)
{
	return TURN * (nth & -nth);
}

static void begin(struct mdt *m, struct joint *j, struct request *r)
{
	struct change *c = &j->asked.change;
	struct wire w = wire_writer(&j->change);

	*j = (struct joint){r->session->id, r->id, r->args.oldest, clock_now() + turn_length(r->yields + 1),
			    .asked = {LOAN_TAKE, .token = r->args.token}};
	wire_change(&w, &r->args.change);
	wire_slice(&w, &r->graft, RPC_BODY_MAX);
	w = wire_reader(buf_slice(&j->change));
	wire_change(&w, c);
	wire_slice(&w, &j->asked.graft, RPC_BODY_MAX);
	/* The plan would ask for these, one round after another. */
	const uint64_t named[] = {c->dir, c->to_dir == c->dir ? 0 : c->to_dir, c->created.attr.ino,
				  c->kind == CHANGE_LINK ? c->ino : 0};

	for (size_t i = 0; i < COUNT_OF(named); i++)
		if (named[i] && mdt_of(named[i]) < m->count)
			j->asked.scope.inos[j->asked.scope.count++] = named[i];
}

/* Of two results, the one that matters more. */
static int worse(int a, int b)
{
	return a == 0 || (a == -EINPROGRESS && b < 0) ? b : a;
}

/* One round, which also keeps the loans that we have from lapsing. */
static int borrow(struct mdt *m, struct joint *j)
{
	int rc = 0;

	for (unsigned i = 0; i < j->asked.scope.count; i++)
		j->lenders |= 1U << mdt_of(j->asked.scope.inos[i]);
	EACH_LENDER(i, j)
		rc = worse(rc, envoy_send(m, &m->borrowing, i, &j->asked));
	rc = worse(rc, loan_take(m, &j->ours, &j->asked));
	EACH_LENDER(i, j)
		rc = worse(rc, envoy_receive(m, &m->borrowing, i, TAKE_PATIENCE, NULL));
	return rc;
}

/* -EAGAIN if more must be borrowed first. */
static int plan(struct mdt *m, struct joint *j)
{
	uint32_t before = j->lenders | 1;
	struct plan p;

	m->scope = &j->asked.scope;
	int rc = j->asked.graft.len ? graft_plan(m, &j->asked.change, j->asked.graft, &p)
				    : namespace_plan(m, NULL, &j->asked.change, &p);

	m->scope = NULL;
	j->subject = rc == 0 ? p.subject.attr.ino : 0;
	j->victim = rc == 0 ? p.victim.attr.ino : 0;
	if (j->asked.change.kind == CHANGE_MIGRATE && audited_has(&m->map.rules.audited, j->subject))
		rc = -EPERM; /* its new number would not be audited */
	if (rc == 0)
		rc = change_check_room(m, &p);
	if (rc == 0) /* a directory may have moved, or become a replica, while it waited */
		rc = guard_request(m, request_of(m, j)) ?: showing_guard(m, request_of(m, j));
	if (rc == 0 && j->asked.change.kind == CHANGE_MIGRATE &&
	    (rc = migrate_survey(m, &p, &j->lenders)) == 0 && (j->lenders | 1) != before)
		rc = -EAGAIN;
	commit_step(m, rc);
	return store_failed(m->store) ? -ENOTCONN : rc == 0 && p.nothing ? NO_CHANGE : rc;
}

/* On 0 the change can be made, and everything that it needs has just been lent. -EINPROGRESS if its turn is
 * over. */
static int prepare(struct mdt *m, struct joint *j)
{
	for (;;) {
		int64_t began = clock_now();
		int rc = borrow(m, j);

		if (m->stopping || (!j->ordered && !request_of(m, j)))
			return -ENOTCONN;
		if (rc == 0 && !j->ordered)
			rc = plan(m, j);
		if (rc == 0 && j->ordered && !j->asked.scope.count) { /* see cuts.h */
			j->asked.scope = (struct scope){{INO_ROOT}, 1};
			rc = -EAGAIN;
		}
		/* After a pause some loan may have lapsed, and what was read under it means nothing. */
		if (clock_now() > began + loan_patience(&j->asked.change) / 2)
			return -ENOTCONN;
		if (rc == -EINPROGRESS ? clock_now() > j->turn_ends : rc != -EAGAIN)
			return rc;
	}
}

/* The request finds this, and so its answer waits for the commit. */
static int apply_ours(struct mdt *m, struct joint *j, struct buf *parcel)
{
	if (j->ordered || j->asked.graft.len)
		return loan_apply(m, &j->ours, parcel);
	struct request *r = request_of(m, j);
	int rc = change_forget_answers(m, r->session, MIN(j->oldest, j->id));

	row_put(m, row_key2(TABLE_ANSWER, j->session, j->id), &(struct record){0});
	if (rc == 0)
		return loan_apply(m, &j->ours, parcel);
	commit_step(m, rc);
	return rc;
}

/* Ours goes first, since a lender that has applied it cannot go back except by a new epoch. */
static int carry_out(struct mdt *m, struct joint *j)
{
	struct buf parcels[MDTS_MAX] = {0};
	int rc = apply_ours(m, j, &parcels[0]);

	if (rc < 0)
		return rc;
	EACH_LENDER(i, j)
		rc = worse(rc, envoy_send(m, &m->borrowing, i, &(struct loan_request){.step = LOAN_APPLY}));
	EACH_LENDER(i, j) {
		rc = worse(rc,
			   envoy_receive(m, &m->borrowing, i, loan_patience(&j->asked.change), &parcels[i]));
		rc = worse(rc, parcels[i].len ? 0 : -EPROTO);
	}
	lock_drop(&m->lock);
	if (rc == 0) {
		failpoint_before(STEP_COMMIT_JOINT);
		rc = parcels_commit(m->config->engine, parcels, MDTS_MAX);
		failpoint_after(STEP_COMMIT_JOINT);
	}
	for (unsigned i = 0; i < MDTS_MAX; i++)
		buf_free(&parcels[i]);
	lock_take(&m->lock);
	return rc < 0 ? -ENOTCONN : 0;
}

static int attempt(struct mdt *m, struct joint *j)
{
	if (m->parting)
		return -ENOTCONN;
	m->coordinating = true;
	int rc = prepare(m, j);

	if (rc == 0)
		rc = carry_out(m, j);
	loan_end(m, &j->ours, rc == 0);
	EACH_LENDER(i, j)
		(void)envoy_send(m, &m->borrowing, i,
				 &(struct loan_request){LOAN_SETTLE, .committed = rc == 0});
	m->coordinating = false;
	return rc;
}

void joint_withdraw(struct mdt *m, int64_t deadline)
{
	m->parting = true;
	while (!m->stopping && (m->loan || m->handover.group || m->coordinating) && clock_now() < deadline)
		cond_wait_until(&m->commit_done, &m->lock, clock_now() + MILLISECOND);
}

int joint_order(struct mdt *m, const struct change *c, int64_t turn)
{
	return attempt(m, &(struct joint){.turn_ends = clock_now() + turn,
					  .asked = {.step = LOAN_TAKE, .change = *c},
					  .lenders = (1U << m->count) - 1,
					  .ordered = true});
}

/* False if it must be tried again. */
static bool coordinate(struct mdt *m, struct request *first)
{
	struct joint j;

	begin(m, &j, first);
	int rc = attempt(m, &j);
	struct request *r = request_of(m, &j);

	if (rc == 0) {
		witness_change(m, session_find(m, j.session), &j.asked.change, j.subject, j.victim);
		commit_step(m, 0);
	}
	if (r && rc == -EINPROGRESS) {
		r->yields++;
		r->yields_until = clock_now() + TURN;
	} else if (r) {
		r->refusal = rc == -ENOTCONN ? 0 : rc == 0 && r->graft.len ? NO_CHANGE : rc;
		list_move(&m->runnable, &r->in_queue);
	}
	if (!m->stopping)
		requests_run(m);
	buf_free(&j.change);
	return rc != -ENOTCONN;
}

/* Or NULL, and then lowers *when to the time at which there will be one. */
static struct request *next_due(struct mdt *m, int64_t *when)
{
	int64_t now = clock_now();

	LIST_EACH(r, &m->joints, struct request, in_queue) {
		if (r->yields_until <= now)
			return r;
		*when = MIN(*when, r->yields_until);
	}
	return NULL;
}

void joint_run(void *arg)
{
	struct mdt *m = arg;
	int64_t pause = 0;

	lock_take(&m->lock);
	while (!m->stopping) {
		int64_t when = NEVER;
		bool ordered = orders_turn(m, &when);
		struct request *r = m->stopping ? NULL : next_due(m, &when);

		if (!r) {
			if (!ordered)
				cond_wait_until(&m->joint_work, &m->lock, when);
		} else if (coordinate(m, r)) {
			pause = 0;
		} else if (!m->stopping) {
			pause = MIN(2 * pause + MILLISECOND, RETRY_MAX);
			cond_wait_until(&m->joint_work, &m->lock, clock_now() + pause);
		}
	}
	envoys_close(&m->borrowing);
	lock_drop(&m->lock);
}

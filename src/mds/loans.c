#include "mds/loans.h"

#include "mds/barriers.h"
#include "mds/commit.h"
#include "mds/crowds.h"
#include "mds/cuts.h"
#include "mds/grafts.h"
#include "mds/migrate.h"
#include "mds/namespace.h"
#include "mds/requests.h"
#include "mds/rows.h"

#include <errno.h>
#include <sys/stat.h>

#define TAKE_WAIT (100 * MILLISECOND)
/* A file that is looked up again each time that its holders have let go is in use. */
#define MOVES_ASKED_MAX 4

static void begin(struct mdt *m, struct loan *l, const struct loan_request *asked)
{
	struct request *r = l->request = request_of_our_own();
	struct wire w = wire_writer(&r->body);

	r->op = MDS_LOAN;
	r->session = &l->nobody;
	r->args.token = asked->token;
	wire_change(&w, (struct change *)&asked->change);
	wire_slice(&w, (struct slice *)&asked->graft, RPC_BODY_MAX);
	w = wire_reader(buf_slice(&r->body));
	wire_change(&w, &r->args.change);
	wire_slice(&w, &r->graft, RPC_BODY_MAX);
	l->moves_asked = 0;
	m->loan = l;
}

/* Leaves the number 0 in those that are missing or another MDT's. */
static int load_lent(struct mdt *m, struct loan *l, struct inode_record lent[CHANGE_INODES_MAX])
{
	for (unsigned i = 0; i < l->scope.count; i++) {
		uint64_t ino = l->scope.inos[i];
		const struct attr *a = &lent[i].attr;

		if (!mdt_has(m, ino))
			continue;
		int rc = inode_row_get(m, ino, &lent[i]);

		if (rc == -ENOENT && migrate_has_moved(m, ino))
			return -ESTALE; /* the coordinator knows that only of its own files */
		if (rc < 0 && rc != -ENOENT)
			return rc;
		barrier_lend(m, l->request, ino);
		barrier_keep_shared(m, l->request, S_ISDIR(a->mode) ? ino : a->parent);
		crowd_disperse(m, l->request, ino);
	}
	return 0;
}

static void each_name(struct mdt *m, struct request *r, bool renew)
{
	const struct change *c = &r->args.change;
	const uint64_t dirs[] = {c->dir, c->to_dir};
	const struct slice names[] = {c->name, c->to_name};

	for (size_t i = 0; i < COUNT_OF(dirs); i++) {
		if (!dirs[i] || !mdt_has(m, dirs[i]))
			continue;
		if (renew)
			barrier_renew_name(m, r, dirs[i], names[i]);
		else
			barrier_clear_name(m, r, dirs[i], names[i]);
	}
}

/* A file is shut only once nobody has it, since a client may need answers about it before it can let go. */
static int clear_to_move(struct mdt *m, struct loan *l, const struct attr *a)
{
	bool held = !S_ISDIR(a->mode) && !list_empty(&object_find(m, a->ino)->leases);

	if (l->request->refusal || (held && l->moves_asked == MOVES_ASKED_MAX))
		return -EBUSY;
	if (S_ISDIR(a->mode) || (l->moves_asked && !held))
		barrier_shut(m, l->request, a->ino);
	if (!l->moves_asked || held) {
		l->moves_asked++;
		barrier_move(m, l->request, a->ino);
	}
	return 0;
}

/* It is done once a run of this sends no recall. */
static int clear(struct mdt *m, struct loan *l)
{
	struct inode_record lent[CHANGE_INODES_MAX] = {0};
	struct request *r = l->request;
	const struct change *c = &r->args.change;

	if (c->kind == CHANGE_SNAPSHOT) {
		cut_clear(m, l);
		return 0;
	}
	int rc = load_lent(m, l, lent);

	if (rc < 0 || barriers_pending(r))
		return rc;
	for (unsigned i = 0; r->graft.len && i < l->scope.count; i++)
		if (lent[i].attr.ino && graft_meets_writer(m, r, &lent[i].attr))
			return -EBUSY;
	if (barriers_pending(r))
		return 0;
	each_name(m, r, false);
	for (unsigned i = 0; i < l->scope.count; i++)
		if (lent[i].attr.ino)
			barrier_clear_inode(m, r, &lent[i].attr, 0, FILE_SIZE_MAX);
	for (unsigned i = 0; i < l->scope.count && !barriers_pending(r); i++)
		if (c->kind == CHANGE_MIGRATE && c->ino && lent[i].attr.ino == c->ino)
			return clear_to_move(m, l, &lent[i].attr);
	return 0;
}

static int advance(struct mdt *m, struct loan *l, const struct loan_request *asked)
{
	if (m->stopping || m->parting)
		return -ENOTCONN;
	if (m->reclaiming || m->handover.group || (m->loan && m->loan != l))
		return -EINPROGRESS;
	int rc = asked->change.kind == CHANGE_MIGRATE ? migrate_warm(m, &asked->change) : 0;

	if (rc < 0) {
		commit_step(m, 0);
		return rc;
	}
	if (!m->loan)
		begin(m, l, asked);
	l->scope = asked->scope;
	rc = barriers_pending(l->request) ? -EINPROGRESS : clear(m, l);
	uint64_t needs = commit_step(m, 0);

	return needs > m->committed || (rc == 0 && barriers_pending(l->request)) ? -EINPROGRESS : rc;
}

int loan_take(struct mdt *m, struct loan *l, const struct loan_request *asked)
{
	int64_t deadline = clock_now() + TAKE_WAIT;
	int rc;

	while ((rc = advance(m, l, asked)) == -EINPROGRESS &&
	       cond_wait_until(&m->commit_done, &m->lock, deadline))
		;
	return rc;
}

static void release(struct mdt *m, struct loan *l)
{
	struct request *r = l->request;

	if (!r)
		return;
	l->request = NULL;
	m->loan = NULL;
	cut_end(m);
	r->session = NULL;
	if (!barriers_pending(r))
		list_move(&m->runnable, &r->in_queue);
	if (!m->stopping)
		requests_run(m);
}

static int apply(struct mdt *m, struct loan *l)
{
	struct plan plan;

	if (m->stopping || !l->request || barriers_pending(l->request))
		return -ENOTCONN;
	if (l->request->args.change.kind == CHANGE_SNAPSHOT)
		return cut_apply(m, l);
	struct change *c = &l->request->args.change;
	struct slice graft = l->request->graft;

	m->scope = &l->scope;
	int rc = graft.len ? graft_plan(m, c, graft, &plan) : namespace_plan(m, NULL, c, &plan);

	m->scope = NULL;
	return rc < 0 ? rc : graft.len ? graft_apply(m, graft, &plan) : namespace_apply(m, &plan);
}

int loan_apply(struct mdt *m, struct loan *l, struct buf *parcel)
{
	struct handover *h = &m->handover;
	int rc = apply(m, l);

	commit_step(m, rc);
	if (rc < 0)
		return rc;
	l->handed = store_open_group(m->store);
	*h = (struct handover){l->handed, loan_patience(&l->request->args.change), .verdict = 1};
	commit_want(m, l->handed);
	each_name(m, l->request, true); /* the asker's front may take a live timeout to the new name */
	release(m, l);
	while (!m->stopping && !h->parcel.len)
		cond_wait(&m->commit_done, &m->lock);
	*parcel = h->parcel;
	h->parcel = (struct buf){0};
	return m->stopping ? -ENOTCONN : 0;
}

void loan_end(struct mdt *m, struct loan *l, bool committed)
{
	release(m, l);
	if (l->handed && l->handed == m->handover.group) {
		m->handover.verdict = committed ? 0 : -ECANCELED;
		cond_wake_one(&m->commit_work);
	}
	l->handed = 0;
}

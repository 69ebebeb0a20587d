#include "mds/errands.h"

#include "base/failpoint.h"
#include "mds/barriers.h"
#include "mds/collector.h"
#include "mds/commit.h"
#include "mds/guard.h"
#include "mds/jobs.h"
#include "mds/news.h"
#include "mds/requests.h"
#include "mds/showing.h"
#include "mds/sightings.h"
#include "mds/space.h"
#include "mds/terms.h"
#include "rpc/policy.h"

#include <errno.h>

#define RELIEF_LASTS (2 * SECOND)
#define LOOK_EVERY (50 * MILLISECOND)

static int give_inos(struct mdt *m, struct request *r, const struct errand *e, struct wire *items)
{
	(void)e, (void)items;
	int rc = space_grant_inos(m, r);

	r->reply.cookie = r->reply.first_ino;
	return rc;
}

static int put(struct mdt *m, struct request *r, const struct errand *e, struct wire *items)
{
	(void)r, (void)items;
	failpoint_staged(m->index, STEP_PUT_NOTES);
	return note_rows_put(m, e->items);
}

static int tell_news(struct mdt *m, struct request *r, const struct errand *e, struct wire *items)
{
	(void)e;
	r->reply.cookie = news_take(m, items);
	return 0;
}

static int tell_space(struct mdt *m, struct request *r, const struct errand *e, struct wire *items)
{
	uint64_t capacity = 0, available = 0;

	wire_bool(items, &(bool){m->space.garbage_unsealed || !collector_current(m)});
	m->space.relief_until = e->whole ? clock_now() + RELIEF_LASTS : 0;
	collector_count_targets(m);
	for (uint32_t i = 0; i < m->map.count; i++) {
		struct target_usage u = collector_watch(m, i).usage;

		if (m->map.targets[i].state == TARGET_ACTIVE && u.reachable) {
			capacity += u.capacity;
			available += MIN(u.available, u.capacity);
		}
	}
	uint64_t limit = m->map.rules.service.capacity,
		 room = service_room(&m->map.rules.service, space_used(m));

	/* Whichever is the fuller. */
	if (limit && (double)room * (double)capacity < (double)available * (double)limit) {
		capacity = limit;
		available = room;
	}
	r->reply.cookie = capacity - available;
	r->reply.available = capacity;
	collector_hurry(m);
	return 0;
}

static int tell_written(struct mdt *m, struct request *r, const struct errand *e, struct wire *items)
{
	(void)e, (void)items;
	r->reply.cookie = m->written;
	return 0;
}

static int admit(struct mdt *m, struct request *r, const struct errand *e, struct wire *items)
{
	(void)r, (void)e, (void)items;
	return mdt_require(m, FEATURE_LINKS);
}

static int list_jobs(struct mdt *m, struct request *r, const struct errand *e, struct wire *items)
{
	struct buf all = {0};
	int rc = jobs_load(m, &all);

	(void)r, (void)e;
	for (size_t at = 0; at < all.len; at += sizeof(struct job_record))
		wire_job(items, (void *)(all.data + at));
	buf_free(&all);
	return rc;
}

static int keep_job(struct mdt *m, struct request *r, const struct errand *e, struct wire *items)
{
	struct wire in = wire_reader(e->items);
	struct job_record job = {0};

	(void)items;
	wire_job(&in, &job);
	if (in.bad || !job_of_bucket(job.kind))
		return -EINVAL;
	if (e->op == ERRAND_SAVE)
		return jobs_save(m, job.id, &job.progress);
	int rc = jobs_start(m, &job, &job.id);
	struct note n = {0};
	struct buf notes = {0};
	struct wire out = wire_writer(&notes);

	for (; wire_more(&in); wire_note(&out, &n)) {
		wire_note(&in, &n);
		n.second = job.id;
	}
	r->reply.cookie = job.id;
	rc = rc < 0 ? rc : in.bad ? -EINVAL : note_rows_put(m, buf_slice(&notes));
	buf_free(&notes);
	return rc;
}

static int reach(struct mdt *m, struct request *r, const struct errand *e, struct wire *items)
{
	struct wire in = wire_reader(e->items);
	struct reaching asked = {0};

	(void)r;
	wire_reaching(&in, &asked);
	if (wire_end(&in) < 0)
		return -EINVAL;
	struct standing terms = terms_of(m, &asked.key, asked.host);

	wire_standing(items, &terms);
	return guard_reach(m, &terms, asked.ino);
}

static errand_handler *const handlers[ERRAND_OPS] = {
	[ERRAND_INOS] = give_inos,	 [ERRAND_GET] = answer_get,
	[ERRAND_SCAN] = answer_scan,	 [ERRAND_PUT] = put,
	[ERRAND_STAT] = answer_stat,	 [ERRAND_LOOK] = answer_look,
	[ERRAND_LIST] = answer_list,	 [ERRAND_NAMES] = answer_names,
	[ERRAND_COLD] = answer_cold,	 [ERRAND_SYNC] = answer_sync,
	[ERRAND_QUIET] = answer_quiet,	 [ERRAND_GRAFT] = answer_graft,
	[ERRAND_MARK] = answer_mark,	 [ERRAND_RELEASE] = answer_release,
	[ERRAND_NEWS] = tell_news,	 [ERRAND_SPACE] = tell_space,
	[ERRAND_WRITTEN] = tell_written, [ERRAND_ADMIT] = admit,
	[ERRAND_JOBS] = list_jobs,	 [ERRAND_START] = keep_job,
	[ERRAND_SAVE] = keep_job,	 [ERRAND_JOIN] = answer_join,
	[ERRAND_REACH] = reach,
};

static int handle(struct mdt *m, struct request *r, const struct errand *e, struct wire *items)
{
	int rc = e->op == ERRAND_GRAFT || e->op == ERRAND_MARK ? showing_guard_inode(m, e->ino) : 0;

	return rc < 0 ? rc : handlers[e->op](m, r, e, items);
}

/* Until every session is back, nobody knows who has which leases, or what is yet to be logged. */
static int run(struct mdt *m, struct request *r, const struct errand *e, uint64_t *needs)
{
	for (;;) {
		if (m->stopping)
			return -ENOTCONN;
		if (!m->reclaiming && !barriers_pending(r) && list_empty(&r->in_queue)) {
			struct wire items = wire_writer(&r->text);

			r->text.len = 0;
			int rc = e->op >= ERRAND_ADMIT && m->index ? -EXDEV : handle(m, r, e, &items);

			*needs = commit_step(m, rc);
			if (rc != PARKED)
				return rc;
		}
		cond_wait_until(&m->commit_done, &m->lock, clock_now() + LOOK_EVERY);
	}
}

static void answer(struct mdt *m, struct channel *ch, uint64_t id, struct request *r, const struct errand *e)
{
	uint64_t needs = 0;
	int status = policy_check(ch->conn, FAMILY_METADATA, MDS_ERRAND) ?: run(m, r, e, &needs);
	struct buf out = {0};
	struct wire w = wire_writer(&out);

	if (status == 0)
		wire_errand_reply(
			&w, &(struct errand_reply){r->reply.cookie, r->reply.available, buf_slice(&r->text)});
	if (!m->stopping)
		channel_post(m, ch, (struct rpc_header){.op = MDS_ERRAND, .id = id, .status = status}, &out,
			     needs);
	buf_free(&out);
}

int errand_request(struct mdt *m, struct channel *ch, const struct rpc_header *h, struct slice body)
{
	struct request *r = request_of_our_own();
	struct session nobody = {0};
	struct errand e = {0};

	r->op = MDS_ERRAND;
	r->session = &nobody;
	buf_append(&r->body, body.data, body.len); /* its barriers borrow names */
	struct wire w = wire_reader(buf_slice(&r->body));

	wire_errand(&w, &e);
	int rc = wire_end(&w);

	if (rc == 0)
		answer(m, ch, h->id, r, &e);
	r->session = NULL;
	list_remove(&r->in_queue);
	if (!barriers_pending(r))
		list_move(&m->runnable, &r->in_queue);
	return rc;
}

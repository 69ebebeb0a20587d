#include "client/flows.h"

#include "base/hash.h"
#include "client/calls.h"
#include "client/pace.h"

#include <errno.h>

#define IDLE_AFTER SECOND
#define EAGER_PART 4	  /* of a term */
#define WORTH_WAKING 1.05 /* a rise of a share */
#define FLOWS_MAX 4096	  /* further jobs count as one */

struct known_cap {
	struct cap cap;
	uint32_t sharers[LIMIT_MEASURES]; /* as last heard */
};

static int by_key(const void *key, const void *item)
{
	uint64_t first = *(const uint64_t *)key, second = ((const struct known_cap *)item)->cap.key;

	return (first > second) - (first < second);
}

static struct known_cap *cap_find(const struct pacer *p, uint64_t key)
{
	return p->count ? bsearch(&key, p->caps, p->count, sizeof(*p->caps), by_key) : NULL;
}

static struct pacer *pacer_new(void)
{
	struct pacer *p = mem_zalloc(sizeof(*p));

	list_init(&p->all);
	return p;
}

static void follow_caps(struct client *c)
{
	struct pacer *p = c->pacer;
	int64_t now = clock_now();
	bool any = false, by_job = false;

	LIST_EACH(f, &p->all, struct flow, in_all) {
		const struct known_cap *k = cap_find(p, f->key);
		double cap = k ? (double)k->cap.rate[f->measure] : 0;

		if (cap != 0 && f->cap != 0)
			allowance_set_rate(&f->allowance, f->allowance.rate * cap / f->cap, now);
		f->cap = f->cap != 0 ? cap : 0;
	}
	for (const struct known_cap *k = p->caps; k < p->caps + p->count; k++) {
		bool set = k->cap.rate[LIMIT_BYTES] || k->cap.rate[LIMIT_OPS];

		any |= set;
		by_job |= set && k->cap.key >= limit_key_of(LIMIT_JOB, 0);
	}
	p->by_job = by_job;
	c->paced = any;
	pace_follow_caps(c);
}

int flows_receive_caps(struct client *c, struct slice body)
{
	struct known_cap *caps =
		mem_resize(NULL, MIN(body.len / sizeof(struct cap), LIMITS_MAX), sizeof(*caps));
	struct wire w = wire_reader(body);
	uint32_t sessions;
	size_t count = 0;

	wire_u32(&w, &sessions);
	while (wire_more(&w) && count < LIMITS_MAX) {
		struct known_cap k = {0};

		wire_cap(&w, &k.cap);
		wire_require(&w, count == 0 || k.cap.key > caps[count - 1].cap.key);
		if (!w.bad)
			caps[count++] = k;
	}
	if (wire_end(&w) < 0) {
		free(caps);
		return -EBADMSG;
	}
	if (!c->pacer) /* it is read without the lock from then on */
		c->pacer = pacer_new();
	struct pacer *p = c->pacer;

	free(p->caps);
	p->caps = caps;
	p->count = count;
	p->sessions = sessions;
	follow_caps(c);
	return 0;
}

bool flows_capped(const struct client *c, uint64_t key, enum limit_measure measure)
{
	const struct known_cap *k = cap_find(c->pacer, key);

	return k && k->cap.rate[measure];
}

static uint64_t flow_hash(uint64_t key, enum limit_measure measure, uint64_t job)
{
	const uint64_t parts[] = {key, job};

	return hash_keyed(measure, parts, sizeof(parts));
}

static struct flow *flow_find(const struct pacer *p, uint64_t hash)
{
	for (struct table_link *link = table_find(&p->flows, hash); link; link = table_find_next(link))
		if (CONTAINER_OF(link, struct flow, link)->cap != 0)
			return CONTAINER_OF(link, struct flow, link);
	return NULL;
}

struct flow *flow_for(struct client *c, uint64_t key, enum limit_measure measure, uint64_t job, bool start)
{
	struct pacer *p = c->pacer;
	const struct known_cap *k = cap_find(p, key);

	if (!k || !k->cap.rate[measure])
		return NULL;
	struct flow *f = flow_find(p, flow_hash(key, measure, job));

	if (!f && p->flows.count >= FLOWS_MAX)
		f = flow_find(p, flow_hash(key, measure, job = 0));
	if (f || !start)
		return f;
	f = mem_alloc(sizeof(*f));
	*f = (struct flow){.key = key, .job = job, .measure = measure, .cap = (double)k->cap.rate[measure]};
	/* Every mount may be starting at this very moment. */
	allowance_start(&f->allowance, f->cap / MAX(p->sessions, k->sharers[measure] + 1.0), clock_now());
	table_add(&p->flows, &f->link, flow_hash(key, measure, job));
	list_append(&p->all, &f->in_all);
	p->eager = true;
	return f;
}

static void take_grant(struct client *c, struct flow *f, const struct share_grant *g)
{
	struct pacer *p = c->pacer;
	struct known_cap *k = cap_find(p, f->key);
	double rate = (double)g->rate / SHARE_SCALE;

	p->term = MIN(p->term, g->term);
	if (!k || f->cap == 0)
		return;
	k->sharers[f->measure] = g->sharers;
	if (!g->rate) {
		k->cap.rate[f->measure] = 0;
		follow_caps(c);
		return;
	}
	if (f->sleepers && rate > WORTH_WAKING * f->allowance.rate)
		pace_wake(c);
	allowance_set_rate(&f->allowance, rate, clock_now());
}

static void answered(struct client *c, struct call *call)
{
	struct wire w = wire_reader(call->status == 0 ? call->reply.text : (struct slice){0});
	struct pacer *p = c->pacer;
	uint32_t sessions;

	wire_u32(&w, &sessions);
	p->sessions = w.bad ? p->sessions : sessions;
	p->term = SHARE_TERM_MAX;
	for (size_t i = 0; i < p->asking_count; i++) {
		struct share_grant g = {0};

		wire_share_grant(&w, &g);
		if (!w.bad)
			take_grant(c, p->asking[i], &g);
		p->asking[i]->pins--;
	}
	/* Each flow is to be claimed within its term, even if that takes several requests. */
	p->term = w.bad ? SECOND : p->term / (int64_t)(p->flows.count / SHARE_CLAIMS_MAX + 1);
	p->asking_count = 0;
}

static void flow_free(struct pacer *p, struct flow *f)
{
	table_remove(&p->flows, &f->link);
	list_remove(&f->in_all);
	free(f);
}

static void forget_idle(struct pacer *p, int64_t now)
{
	LIST_EACH(f, &p->all, struct flow, in_all) {
		int64_t done = MAX(f->used, allowance_due(&f->allowance, f->allowance.charged));

		if (!f->pins && (f->cap == 0 || (now > done + IDLE_AFTER && !f->hungry)))
			flow_free(p, f);
	}
}

int64_t flows_due(const struct client *c)
{
	const struct pacer *p = c->pacer;
	const struct rpc_conn *conn = c->sessions->conn;

	if (!p || list_empty(&p->all) || p->asking_count || !conn || c->closing ||
	    !rpc_peer_knows(conn, RPC_LIMITS))
		return NEVER;
	return p->claimed + (p->eager ? MIN(p->term, SHARE_TERM_MAX / 10) / EAGER_PART : p->term);
}

void flows_tend(struct client *c, int64_t now)
{
	struct pacer *p = c->pacer;
	struct buf body = {0};
	struct wire w = wire_writer(&body);

	if (now < flows_due(c))
		return;
	forget_idle(p, now);
	p->claimed = now;
	p->eager = false;
	for (size_t left = p->flows.count; left && p->asking_count < SHARE_CLAIMS_MAX; left--) {
		struct flow *f = LIST_FIRST(&p->all, struct flow, in_all);
		struct share_claim claim = {.key = f->key, .job = f->job, .measure = f->measure};

		list_move(&p->all, &f->in_all);
		if (f->cap == 0)
			continue;
		allowance_claim(&f->allowance, now, &claim);
		wire_share_claim(&w, &claim);
		f->hungry = claim.hungry;
		f->pins++;
		p->asking[p->asking_count++] = f;
	}
	if (!p->asking_count)
		return;
	struct call *call = call_new(c, MDS_SHARES, &(struct mds_request){.limits = buf_slice(&body)});

	buf_free(&body);
	call->overtakes = true;
	call->finish = answered;
	call_start(c, call);
}

void flows_free(struct client *c)
{
	struct pacer *p = c->pacer;

	if (!p)
		return;
	LIST_EACH(f, &p->all, struct flow, in_all)
		flow_free(p, f);
	table_free(&p->flows);
	free(p->caps);
	free(p);
}

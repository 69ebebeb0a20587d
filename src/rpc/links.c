#include "rpc/links.h"

#include "base/crew.h"
#include "base/hash.h"
#include "base/sys.h"
#include "base/table.h"

#include <errno.h>
#include <string.h>

#define DIAL_TIMEOUT (3 * SECOND)
#define DIAL_THREADS 256
#define PROBE_WAIT (100 * MILLISECOND) /* long enough for a silent server that is back to answer */
#define IDLE_LIMIT (30 * SECOND)
#define SHUNNED_FOR (5 * SECOND)
#define MEASURE_EVERY (3 * SECOND)
#define TRIAL_SHARE 100 /* a slow peer's trials take about one part in this many of the time */
#define UNKNOWN_COST (10 * SECOND)

struct peer {
	struct links *links;
	struct address address;
	struct table_link by_address;
	struct list member;
	struct lock lock; /* guards what follows, though peer_outlook reads what is atomic without it */
	struct cond changed;
	struct list idle; /* oldest first */
	struct list borrowed;
	unsigned idle_count, dialing, waiting;
	uint64_t generation; /* links from an earlier one are presumed dead */
	uint64_t failed_dials;
	int64_t dialed_at;
	_Atomic bool reported, silent, optional;
	_Atomic unsigned lent;
	_Atomic int64_t cost; /* how long a MiB takes, divided by the number of transfers under way */
	_Atomic int64_t measured_at, failed_at, heard_at;
};

struct links {
	struct key key;
	struct crew *dialers;
	_Atomic bool shut;
	struct lock lock; /* guards what follows, and is taken before a peer's */
	struct table by_address;
	struct list peers;
};

struct links *links_new(const struct key *key)
{
	struct links *l = mem_zalloc(sizeof(*l));

	l->key = *key;
	l->dialers = crew_new("dial", DIAL_THREADS);
	lock_init(&l->lock);
	list_init(&l->peers);
	return l;
}

static void link_close(struct link *link)
{
	list_remove(&link->member);
	rpc_close(link->conn);
	buf_free(&link->body);
	free(link);
}

static void close_idle(struct peer *p, int64_t idle_before)
{
	LIST_EACH(link, &p->idle, struct link, member) {
		if (link->since >= idle_before)
			break;
		link_close(link);
		p->idle_count--;
	}
}

static void make_idle(struct peer *p, struct link *link)
{
	link->since = clock_now();
	list_move(&p->idle, &link->member);
	p->idle_count++;
	cond_wake_one(&p->changed);
}

void links_free(struct links *l)
{
	links_shutdown(l);
	crew_free(l->dialers);
	LIST_EACH(p, &l->peers, struct peer, member) {
		close_idle(p, NEVER);
		cond_destroy(&p->changed);
		lock_destroy(&p->lock);
		free(p);
	}
	table_free(&l->by_address);
	lock_destroy(&l->lock);
	explicit_bzero(&l->key, sizeof(l->key));
	free(l);
}

struct peer *links_peer(struct links *l, const struct address *at)
{
	uint64_t hash = hash_keyed(at->port, at->host, strlen(at->host));
	struct peer *p;

	lock_take(&l->lock);
	for (struct table_link *t = table_find(&l->by_address, hash); t; t = table_find_next(t)) {
		p = CONTAINER_OF(t, struct peer, by_address);
		if (p->address.port == at->port && strcmp(p->address.host, at->host) == 0)
			goto unlock;
	}
	p = mem_zalloc(sizeof(*p));
	p->links = l;
	p->address = *at;
	lock_init(&p->lock);
	cond_init(&p->changed);
	list_init(&p->borrowed);
	list_init(&p->idle);
	list_append(&l->peers, &p->member);
	table_add(&l->by_address, &p->by_address, hash);
unlock:
	lock_drop(&l->lock);
	return p;
}

const struct address *peer_address(const struct peer *p)
{
	return &p->address;
}

void peer_set_optional(struct peer *p)
{
	p->optional = true;
}

int64_t peer_outlook(const struct peer *p, bool trial)
{
	int64_t now = clock_now(), cost = p->cost;

	if (p->silent || (p->failed_at && now - p->failed_at < SHUNNED_FOR))
		return NEVER;
	if (trial && !p->lent && (!cost || now - p->measured_at > MAX(MEASURE_EVERY, TRIAL_SHARE * cost)))
		return 0;
	return (cost ? cost : UNKNOWN_COST) * (p->lent + 1);
}

bool peer_down(const struct peer *p)
{
	return p->silent || p->reported;
}

int64_t peer_heard(const struct peer *p)
{
	return p->heard_at;
}

int64_t peer_cost(const struct peer *p)
{
	int64_t cost = p->cost;

	return clock_now() - p->measured_at > MAX(MEASURE_EVERY, TRIAL_SHARE * cost) ? 0 : cost;
}

void peer_give_up(struct peer *p, bool cut)
{
	lock_take(&p->lock);
	p->silent = true;
	p->failed_at = clock_now();
	if (cut) {
		p->generation++;
		close_idle(p, NEVER);
		LIST_EACH(link, &p->borrowed, struct link, member)
			rpc_shutdown(link->conn);
	}
	cond_wake_all(&p->changed);
	lock_drop(&p->lock);
}

void links_tidy(struct links *l)
{
	int64_t idle_before = clock_now() - IDLE_LIMIT;

	lock_take(&l->lock);
	LIST_EACH(p, &l->peers, struct peer, member) {
		lock_take(&p->lock);
		close_idle(p, idle_before);
		lock_drop(&p->lock);
	}
	lock_drop(&l->lock);
}

void links_shutdown(struct links *l)
{
	lock_take(&l->lock);
	l->shut = true;
	LIST_EACH(p, &l->peers, struct peer, member) {
		lock_take(&p->lock);
		LIST_EACH(link, &p->borrowed, struct link, member)
			rpc_shutdown(link->conn);
		cond_wake_all(&p->changed);
		lock_drop(&p->lock);
	}
	lock_drop(&l->lock);
}

int links_error(struct links *l)
{
	return l->shut ? -ESHUTDOWN : -EHOSTUNREACH;
}

static void dial(void *arg)
{
	struct peer *p = arg;
	struct links *l = p->links;
	struct rpc_conn *conn = NULL;
	struct fault f = {{0}};
	int64_t began = clock_now();
	int rc = links_error(l);

	if (rc != -ESHUTDOWN)
		rc = rpc_connect(&p->address, RPC_OSS, &l->key, DIAL_TIMEOUT, &conn, &f);

	lock_take(&p->lock);
	bool report = rc < 0 && !p->reported && !p->optional && !l->shut;
	p->reported = rc < 0;
	p->dialing--;
	/* A prompt refusal is cheap to repeat, and repeating it notices a restart at once. */
	p->silent = rc < 0 && clock_now() - began > DIAL_TIMEOUT / 4;
	if (rc < 0) {
		p->failed_dials++;
		p->failed_at = clock_now();
		cond_wake_all(&p->changed);
	} else {
		struct link *link = mem_alloc(sizeof(*link));

		*link = (struct link){.conn = conn, .peer = p, .generation = p->generation};
		list_init(&link->member);
		make_idle(p, link);
		cond_wake_all(&p->changed); /* those who shared a probe may now dial for themselves */
	}
	lock_drop(&p->lock);
	if (report)
		log_warn("storage server unreachable: %s", f.text);
}

static void dial_up_to(struct peer *p, unsigned count)
{
	while (p->idle_count + p->dialing < (p->silent ? 1 : count)) {
		p->dialing++;
		p->dialed_at = clock_now();
		crew_run(p->links->dialers, dial, p);
	}
}

void links_prepare(struct links *l, struct peer *p, unsigned count)
{
	lock_take(&p->lock);
	if (!l->shut)
		dial_up_to(p, count);
	lock_drop(&p->lock);
}

int link_borrow(struct links *l, struct peer *p, int64_t deadline, struct link **out)
{
	lock_take(&p->lock);
	uint64_t failed_before = p->failed_dials;
	p->waiting++;
	while (!l->shut && p->idle_count == 0 && p->failed_dials == failed_before) {
		dial_up_to(p, p->waiting);
		int64_t until = p->silent ? MIN(deadline, p->dialed_at + PROBE_WAIT) : deadline;
		if (!cond_wait_until(&p->changed, &p->lock, until))
			break;
	}
	p->waiting--;
	int rc = l->shut ? -ESHUTDOWN : p->idle_count == 0 ? -EHOSTUNREACH : 0;
	if (rc == 0) {
		*out = CONTAINER_OF(p->idle.prev, struct link, member);
		list_move(&p->borrowed, &(*out)->member);
		(*out)->since = clock_now();
		(*out)->company = ++p->lent;
		(*out)->moved = 0;
		(*out)->misled = false;
		p->idle_count--;
	}
	lock_drop(&p->lock);
	return rc;
}

static void measure(struct peer *p, const struct link *link)
{
	int64_t now = clock_now(), company = MAX(link->company, p->lent);
	int64_t cost = 1 + (now - link->since) * (int64_t)KIB / (int64_t)(link->moved / KIB + 1) / company;

	p->cost = p->cost && now - p->measured_at < MEASURE_EVERY ? (3 * p->cost + cost) / 4 : cost;
	p->measured_at = now;
}

void link_return(struct link *link)
{
	struct peer *p = link->peer;

	lock_take(&p->lock);
	if (link->moved)
		measure(p, link);
	p->lent--;
	if (link->generation == p->generation) {
		p->silent = link->misled && p->optional;
		make_idle(p, link);
		p->heard_at = link->since;
	} else {
		link_close(link);
	}
	lock_drop(&p->lock);
}

void link_abandon(struct link *link)
{
	struct peer *p = link->peer;

	lock_take(&p->lock);
	p->lent--;
	link_close(link);
	lock_drop(&p->lock);
}

bool link_fail(struct links *l, struct link *link, int error)
{
	struct peer *p = link->peer;

	lock_take(&p->lock);
	if (link->generation == p->generation) {
		p->generation++;
		p->failed_at = clock_now();
		p->silent |= error == -ETIMEDOUT;
		close_idle(p, NEVER);
		cond_wake_all(&p->changed);
	}
	/* It may pass the small packets of a probe and no large ones, so its next trial must wait. */
	if (error == -ETIMEDOUT && p->optional) {
		p->measured_at = clock_now();
		p->cost = p->measured_at - link->since;
	}
	p->lent--;
	link_close(link);
	bool retry = !l->shut && error != -ETIMEDOUT;
	lock_drop(&p->lock);
	return retry;
}

#include "client/pace.h"

#include "base/hash.h"
#include "client/calls.h"
#include "client/flows.h"
#include "client/inodes.h"
#include "client/lanes.h"

#include <errno.h>

/* A call goes this much early, so that its job's next is here before the share lies idle. */
#define HEAD_START (20 * MILLISECOND)
#define DEEP_DEBT (250 * MILLISECOND)
#define DEEP_DEBT_MIN 16 /* operations */
#define DROPPING_TAKES (250 * MILLISECOND)
#define LOOK_EVERY (250 * MILLISECOND)
#define SLEEPERS_MAX 3072 /* which leaves the front threads for other calls */
#define READS_IN_A_STREAM 8
#define FETCHED_AHEAD 0.5 /* seconds of a share */

struct turn {
	struct flow *flow;
	double place;
	double leeway; /* of debt */
};

struct sleeper {
	struct list link;
	struct paced_call *call;
	struct turn turns[LIMIT_KINDS * LIMIT_MEASURES];
	unsigned count;
	struct entrant entrant;
	struct cond woken;
	bool released, has_slept, owes_pages;
};

struct changed_file {
	struct list link;
	uint64_t ino;
	int64_t until;
};

static _Thread_local uint64_t window_max = UINT64_MAX;
static _Thread_local struct cap_keys caller;

bool client_is_paced(const struct client *c)
{
	return c->paced;
}

/* The pacer is made before the first limit is told of, and lasts as long as c. */
bool client_is_paced_by_job(const struct client *c)
{
	return c->paced && c->pacer->by_job;
}

bool client_has_rivals(const struct client *c)
{
	return c->rivalled;
}

uint64_t pace_window(uint64_t window)
{
	return MIN(window, window_max);
}

static bool is_in_the_way(const struct paced_call *call, uint64_t ino)
{
	return call->holds != PACE_NOTHING && call->ino == ino;
}

void pace_wake(struct client *c)
{
	LIST_EACH(s, &c->sleepers, struct sleeper, link)
		cond_wake_one(&s->woken);
}

static void release(struct client *c, uint64_t ino, const struct client_file *closed)
{
	LIST_EACH(s, &c->sleepers, struct sleeper, link) {
		if (!is_in_the_way(s->call, ino) || (closed && (s->call->file != closed || !s->call->reads)))
			continue;
		s->released = true;
		cond_wake_one(&s->woken);
	}
}

static bool reads_pages_of(const struct paced_call *call, uint64_t ino)
{
	return call->reads && is_in_the_way(call, ino);
}

void pace_note_change(struct client *c, uint64_t ino)
{
	bool any = false;

	LIST_EACH(s, &c->sleepers, struct sleeper, link) {
		if (!reads_pages_of(s->call, ino))
			continue;
		any = s->released = true;
		cond_wake_one(&s->woken);
	}
	if (!any)
		return;
	struct changed_file *f = mem_alloc(sizeof(*f));

	*f = (struct changed_file){.ino = ino, .until = clock_now() + DROPPING_TAKES};
	list_append(&c->changed, &f->link);
}

void pace_forget_changes(struct client *c, int64_t now)
{
	while (!list_empty(&c->changed) && now >= LIST_FIRST(&c->changed, struct changed_file, link)->until)
		free(LIST_POP(&c->changed, struct changed_file, link));
}

void pace_hurry(struct client *c, struct hurry *h, uint64_t ino)
{
	h->ino = ino;
	list_append(&c->hurries, &h->link);
	release(c, ino, NULL);
}

void pace_hurry_end(struct hurry *h)
{
	list_remove(&h->link);
}

static bool is_capped_for_all(const struct client *c, const struct inode *inode)
{
	return flows_capped(c, limit_key_of(LIMIT_ALL, 0), LIMIT_BYTES) ||
	       flows_capped(c, limit_key_of(LIMIT_DIRECTORY, inode->attr.project), LIMIT_BYTES);
}

/* Whether its user would have to wait for the file's bytes anyway, or wants none. */
static bool can_wait(const struct client *c, const struct client_file *f)
{
	return (f->flags & OPEN_ASIDE) || flows_capped(c, f->user.job, LIMIT_BYTES) ||
	       flows_capped(c, f->user.user, LIMIT_BYTES);
}

/* Whether a program that has no cap may come to need the pages that the call has locked. */
static bool shares_pages(const struct client *c, const struct paced_call *call)
{
	if (call->holds != PACE_PAGES || !call->file || !call->bytes_capped ||
	    is_capped_for_all(c, call->file->inode))
		return false;
	LIST_EACH(f, &call->file->inode->files, struct client_file, link)
		if (!can_wait(c, f))
			return true;
	return false;
}

void pace_opened(struct client *c, struct client_file *f)
{
	f->user = caller;
	if (c->paced && !is_dir(f->inode) && !can_wait(c, f) && !is_capped_for_all(c, f->inode))
		release(c, ino_of(f->inode), NULL);
}

void pace_follow_caps(struct client *c)
{
	LIST_EACH(s, &c->sleepers, struct sleeper, link)
		s->released |= shares_pages(c, s->call);
	pace_wake(c);
}

void client_pace_closed(struct client *c, const struct client_file *f)
{
	lock_take(&c->lock);
	release(c, ino_of(f->inode), f);
	lock_drop(&c->lock);
}

void client_pace_suspend(struct client *c, bool suspended)
{
	lock_take(&c->lock);
	c->pace_suspended = suspended;
	pace_wake(c);
	lock_drop(&c->lock);
}

static void take_turn(struct sleeper *s, struct flow *f, uint64_t cost, int64_t now)
{
	bool locking = s->call->holds == PACE_INODE;

	s->call->short_of_ops |=
		f->measure == LIMIT_OPS && (f->hungry || f->allowance.charged > f->allowance.paid);
	if (!cost && s->call->holds != PACE_NOTHING)
		return;
	struct turn *t = &s->turns[s->count++];

	*t = (struct turn){f, cost ? allowance_charge(&f->allowance, (double)cost, now) : f->unwaited,
			   f->allowance.rate * (double)(locking ? DEEP_DEBT : HEAD_START) / SECOND};
	t->leeway = locking ? MAX(t->leeway, DEEP_DEBT_MIN) : t->leeway;
	f->used = cost ? now : f->used;
	f->pins++;
	if (f->measure == LIMIT_BYTES && cost) {
		unsigned streams = f->sleepers / READS_IN_A_STREAM + 1;
		uint64_t soon = (uint64_t)(f->allowance.rate * FETCHED_AHEAD / streams);

		window_max = MIN(window_max, soon);
	}
}

/* Two users who run the same command are not one job. */
static uint64_t sharer_of(const struct paced_call *call)
{
	return hash_keyed(call->uid, &call->job, sizeof(call->job));
}

static void take_turns(struct client *c, struct sleeper *s, int64_t now)
{
	struct paced_call *call = s->call;
	const struct inode *inode = inode_find(c, call->ino);
	const uint64_t keys[LIMIT_KINDS] = {limit_key_of(LIMIT_ALL, 0),
					    limit_key_of(LIMIT_DIRECTORY, inode ? inode->attr.project : 0),
					    limit_key_of(LIMIT_USER, call->uid), call->job};

	call->on_directory = inode && is_dir(inode);
	if (call->on_directory && call->free_for_directory)
		call->cost[LIMIT_OPS] = 0;
	if (call->reads && inode && inode->valid)
		call->cost[LIMIT_BYTES] =
			MIN(call->cost[LIMIT_BYTES], inode->attr.size - MIN(inode->attr.size, call->offset));
	for (const uint64_t *key = keys; key < keys + LIMIT_KINDS; key++) {
		call->bytes_capped |= flows_capped(c, *key, LIMIT_BYTES);
		for (int i = 0; i < LIMIT_MEASURES; i++) {
			struct flow *f = flow_for(c, *key, i, sharer_of(call), call->cost[i] != 0);

			if (f)
				take_turn(s, f, call->cost[i], now);
		}
	}
}

static int64_t due_of_turn(const struct turn *t)
{
	return t->flow->cap == 0 ? 0 : allowance_due(&t->flow->allowance, t->place - t->leeway);
}

static int64_t due_of(const struct sleeper *s)
{
	int64_t due = 0;

	for (const struct turn *t = s->turns; t < s->turns + s->count; t++)
		due = MAX(due, due_of_turn(t));
	return due;
}

static bool may_sleep(struct client *c, const struct sleeper *s)
{
	pace_forget_changes(c, clock_now());
	LIST_EACH(f, &c->changed, struct changed_file, link)
		if (reads_pages_of(s->call, f->ino))
			return false;
	LIST_EACH(h, &c->hurries, struct hurry, link)
		if (is_in_the_way(s->call, h->ino))
			return false;
	return s->call->holds != PACE_TOO_MUCH && c->sleeper_count < SLEEPERS_MAX;
}

static void look_at_caller(struct client *c, struct sleeper *s)
{
	lock_drop(&c->lock);
	bool unwanted = s->call->unwanted(s->call);

	lock_take(&c->lock);
	s->released |= unwanted;
	s->call->dropped = unwanted && s->call->reads && s->call->holds == PACE_PAGES;
}

/* Until its turn under every cap, and in its lane. */
static void sleep_for_turn(struct client *c, struct sleeper *s)
{
	int64_t look_at = clock_now() + LOOK_EVERY;

	list_append(&c->sleepers, &s->link);
	c->sleeper_count++;
	if (!s->has_slept) {
		s->has_slept = true;
		lock_drop(&c->lock);
		s->call->sleeping(s->call);
		lock_take(&c->lock);
	}
	for (;;) {
		flows_tend(c, clock_now());
		int64_t now = clock_now(),
			due = s->entrant.waiting && !lane_is_stuck(now) ? NEVER : due_of(s);

		if (s->released || c->pace_suspended || c->stopping || now >= due)
			break;
		if (now < look_at) {
			int64_t claim_at = c->sleepers.next == &s->link ? flows_due(c) : NEVER;

			cond_wait_until(&s->woken, &c->lock, MIN(MIN(due, look_at), claim_at));
			continue;
		}
		look_at_caller(c, s);
		look_at = now + LOOK_EVERY;
	}
	/* Its file may have been closed because its process is ending. */
	if (s->released && !s->call->dropped)
		look_at_caller(c, s);
	list_remove(&s->link);
	c->sleeper_count--;
}

/* Those that were behind it move up. */
static void refund(struct client *c, const struct turn *gone, double cost)
{
	struct flow *f = gone->flow;

	allowance_charge(&f->allowance, -cost, clock_now());
	f->unwaited -= f->unwaited > gone->place ? cost : 0;
	LIST_EACH(s, &c->sleepers, struct sleeper, link)
		for (struct turn *t = s->turns; t < s->turns + s->count; t++)
			t->place -= t->flow == f && t->place > gone->place ? cost : 0;
}

static void keep_to_caps(struct client *c, struct sleeper *s)
{
	int64_t now = clock_now();

	take_turns(c, s, now);
	caller = (struct cap_keys){limit_key_of(LIMIT_USER, s->call->uid), s->call->job};
	/* Read-ahead may come when its thread has gone. */
	if (s->call->file && (!s->call->nameless || !s->call->file->user.job))
		s->call->file->user = caller;
	bool waits = due_of(s) > now && may_sleep(c, s) && !shares_pages(c, s->call);

	for (struct turn *t = s->turns; waits && t < s->turns + s->count; t++) {
		t->flow->sleepers++;
		c->pacer->eager |= !t->flow->hungry && due_of_turn(t) > now;
	}
	if (waits)
		sleep_for_turn(c, s);
	bool early = s->call->holds == PACE_INODE || due_of(s) > clock_now();

	for (struct turn *t = s->turns; t < s->turns + s->count; t++) {
		if (s->call->dropped)
			refund(c, t, (double)s->call->cost[t->flow->measure]);
		else if (early)
			t->flow->unwaited = MAX(t->flow->unwaited, t->place);
		t->flow->sleepers -= waits;
		t->flow->pins--;
	}
	s->owes_pages = early && s->call->holds == PACE_PAGES && !s->call->dropped;
	s->count = 0;
	flows_tend(c, clock_now());
}

static void keep_to_lane(struct client *c, struct sleeper *s)
{
	lane_join(c, sharer_of(s->call));
	if (!s->call->reads)
		return;
	s->entrant = (struct entrant){.admitted = &s->woken, .bytes = s->call->cost[LIMIT_BYTES]};
	lane_queue(c, &s->entrant, clock_now());
	if (s->entrant.waiting && may_sleep(c, s))
		sleep_for_turn(c, s);
	if (lane_enter(&s->entrant, clock_now()))
		window_max = 0;
}

void client_pace(struct client *c, struct paced_call *call)
{
	struct sleeper s = {.call = call};

	cond_init(&s.woken);
	lock_take(&c->lock);
	if (c->paced)
		keep_to_caps(c, &s);
	if (c->rivalled && !call->dropped && call->cost[LIMIT_BYTES] >= PACE_LARGE)
		keep_to_lane(c, &s);
	const struct client_front *front = c->front; /* which outlives its own call */

	lock_drop(&c->lock);
	/* The program's next read then begins by asking for them, and can wait there with no page locked. */
	if (s.owes_pages && front)
		(void)front->forget_attr(front->context, call->ino);
	cond_destroy(&s.woken);
}

void client_pace_end(struct client *c)
{
	window_max = UINT64_MAX;
	caller = (struct cap_keys){0};
	lane_leave(c);
}

/* Takes over body. */
static int ask(struct client *c, enum mds_op op, struct buf *body, struct buf *page)
{
	lock_take(&c->lock);
	const struct rpc_conn *conn = c->sessions->conn;
	int rc = -EOPNOTSUPP;

	/* An older server would hang up on it. */
	if (!conn || rpc_peer_knows(conn, RPC_LIMITS)) {
		struct call *call = call_new(c, op, &(struct mds_request){.limits = buf_slice(body)});

		if ((rc = call_run(c, call, NEVER)) == 0)
			buf_append(page, call->reply.text.data, call->reply.text.len);
		call_free(c, call);
	}
	lock_drop(&c->lock);
	buf_free(body);
	return rc;
}

int client_list_limits(struct client *c, struct limit_query *q, struct buf *page)
{
	struct buf body = {0};
	struct wire w = wire_writer(&body);

	wire_limit_query(&w, q);
	return ask(c, MDS_LIMITS, &body, page);
}

int client_set_limit(struct client *c, struct limit_order *o, struct buf *page)
{
	struct buf body = {0};
	struct wire w = wire_writer(&body);

	wire_limit_order(&w, o);
	return ask(c, MDS_SET_LIMIT, &body, page);
}

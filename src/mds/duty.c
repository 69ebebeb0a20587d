/* One thread watches the engine, and begins and ends turns. Its lock is taken after an mdt's. */
#include "mds/duty.h"

#include "engine/fenced.h"
#include "mds/peers.h"
#include "mds/state.h"
#include "rpc/mgs_messages.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define LOOK_EVERY (200 * MILLISECOND)
/* Time in which we did not look says little: the whole machine, or the engine, may have stood still. */
#define LOOK_COUNTS_FOR (500 * MILLISECOND)
#define BEAT_EVERY (500 * MILLISECOND)
/* A step that reads many rows afresh keeps a server from committing, and would keep its successor too. */
#define BUSY_FOR_AT_MOST (30 * SECOND)
#define FIRST_MESSAGE_WAIT (10 * SECOND)
/* After so many turns that ended at once, the other servers get their chance, for a while. */
#define FALSE_STARTS_MAX 3
#define FALSE_STARTS_COUNT_FOR (20 * SECOND)
#define ALIVE_WITHIN (3 * BEAT_EVERY)
#define DEFER_FOR SECOND /* to a server that has fewer MDTs */
#define SETTLED_AFTER SECOND
/* If an MDT that was given up comes back, the other server may be unable to take it. */
#define GIVE_UP_EVERY (30 * SECOND)

struct guest {
	struct list link;
	struct rpc_conn *conn; /* NULL for one of our own threads */
};

struct duty {
	struct duty_config config;
	struct row_key owner_key;
	struct thread *watcher;
	char title[24]; /* for the log */

	/* The watcher's own. */
	struct peer self;
	struct peers peers;
	struct store_owner seen;
	uint64_t holders[MDTS_MAX];
	int64_t gave_up, uneven_for;
	int64_t looked, beaten, still_for, began;
	uint64_t epoch; /* the last that we took or tried to; 0 before the first look */
	uint64_t held;	/* the last that we know we took */
	unsigned false_starts;
	struct mds_turn turn;
	struct engine *fenced; /* NULL between turns */

	struct lock lock; /* guards what follows */
	struct cond changed;
	struct duty_roles roles; /* zeroed unless guests are admitted */
	struct list guests;
	struct buf roster;
	struct peer active; /* its id is 0 if it is not known */
	uint8_t hazards;
	bool winding_down, closing;
};

const char *duty_warning(uint8_t hazards)
{
	if (hazards & HAZARD_NO_FSYNC)
		return "PostgreSQL runs with fsync off, so a power failure there can destroy the file system";
	if (hazards & HAZARD_NO_STANDBY)
		return "PostgreSQL has no synchronous standby, so losing its primary can lose files that were synced";
	return NULL;
}

void duty_roster(void *context, struct buf *out)
{
	struct duty *d = context;

	lock_take(&d->lock);
	buf_append(out, d->roster.data, d->roster.len);
	lock_drop(&d->lock);
}

static void publish_roster(struct duty *d, uint8_t hazards)
{
	struct roster roster = {.hazards = hazards};
	struct wire w = wire_writer(&d->roster);

	peers_list(&d->peers, d->seen.holder, &roster);
	lock_take(&d->lock);
	bool news = hazards != d->hazards && d->config.index == 0;

	if (news && hazards)
		log_warn("%s", duty_warning(hazards));
	else if (news)
		log_info("commits have a synchronous standby behind them again");
	d->hazards = hazards;
	d->active = d->seen.holder == d->self.id ? d->self : (struct peer){0};
	for (size_t i = 0; i < d->peers.count; i++)
		if (d->peers.all[i].id == d->seen.holder)
			d->active = d->peers.all[i];
	d->roster.len = 0;
	wire_roster(&w, &roster);
	lock_drop(&d->lock);
}

static unsigned load_of(const struct duty *d, uint64_t server)
{
	unsigned load = 0;

	for (unsigned i = 0; i < d->config.count; i++)
		load += d->holders[i] == server;
	return load;
}

/* How many more MDTs we have than the living server with the fewest. */
static unsigned excess(const struct duty *d)
{
	unsigned ours = load_of(d, d->self.id), least = ours;

	for (size_t i = 0; i < d->peers.count; i++)
		if (d->peers.all[i].silent_for < ALIVE_WITHIN && d->peers.all[i].id != d->seen.holder)
			least = MIN(least, load_of(d, d->peers.all[i].id));
	return ours - least;
}

/* It is our last MDT that goes, and only while all are served. */
static bool ought_to_give_up(const struct duty *d)
{
	for (unsigned i = 0; i < d->config.count; i++)
		if (!d->holders[i] || (i > d->config.index && d->holders[i] == d->self.id))
			return false;
	return d->fenced && excess(d) >= 2;
}

/* They only advise, so one that cannot be read counts as nobody's. */
static void read_holders(struct duty *d, struct engine_view *v)
{
	for (unsigned i = 0; d->config.count > 1 && i < d->config.count; i++) {
		struct row_key key = row_key1(TABLE_OWNER, i);
		struct store_owner owner;

		d->holders[i] = store_read_owner(v, row_key_slice(&key), &owner) == 0 ? owner.holder : 0;
	}
}

static int look(struct duty *d)
{
	struct engine *e = d->config.engine;
	int64_t began = clock_now(), elapsed = MIN(began - d->looked, LOOK_COUNTS_FOR);
	struct engine_space space;
	struct store_owner owner;
	struct engine_view *v;
	int rc = e->ops->view_open(e, &v);

	if (rc < 0)
		return rc;
	if ((rc = store_read_owner(v, row_key_slice(&d->owner_key), &owner)) == 0)
		rc = peers_read(&d->peers, v, elapsed);
	read_holders(d, v);
	e->ops->view_close(v);
	d->looked = clock_now();
	if (rc < 0 || (rc = e->ops->space(e, &space)) < 0)
		return rc;
	bool still = owner.epoch == d->seen.epoch && owner.batch == d->seen.batch;

	d->still_for = still ? d->still_for + elapsed : 0;
	d->seen = owner;
	d->uneven_for = ought_to_give_up(d) ? d->uneven_for + elapsed : 0;
	publish_roster(d, space.hazards);
	return 0;
}

static int beat(struct duty *d)
{
	if (d->beaten && clock_now() < d->beaten + BEAT_EVERY)
		return 0;
	d->beaten = clock_now();
	d->self.epoch = d->fenced ? d->epoch : 0;
	return peers_beat(&d->peers, d->config.engine, &d->self);
}

static void end_turn(struct duty *d)
{
	lock_take(&d->lock);
	d->roles = (struct duty_roles){0};
	LIST_EACH(g, &d->guests, struct guest, link)
		if (g->conn)
			rpc_shutdown(g->conn);
	while (!list_empty(&d->guests))
		cond_wait(&d->changed, &d->lock);
	lock_drop(&d->lock);
	d->config.end(d->config.context);
	store_close(d->turn.store);
	d->fenced->ops->close(d->fenced);
	d->fenced = NULL;
	d->false_starts = clock_now() < d->began + MDS_DEPOSED_AFTER ? d->false_starts + 1 : 0;
}

/* Unless its last commit has said so, which an MDT that had stopped could not make. */
static int let_go(struct duty *d)
{
	struct engine *e = d->config.engine;
	struct slice key = row_key_slice(&d->owner_key);
	struct store_owner owner;
	struct engine_view *v;
	int rc = d->held ? -ESTALE : 0;

	/* A group that was handed over may yet commit, once. */
	while (rc == -ESTALE && (rc = e->ops->view_open(e, &v)) == 0) {
		struct store *nobodys = NULL;

		rc = store_read_owner(v, key, &owner);
		e->ops->view_close(v);
		if (rc == 0 && owner.epoch == d->held && owner.holder == d->self.id)
			rc = store_take_over(e, key, &owner, 0, owner.term, &nobodys);
		store_close(nobodys);
	}
	return rc;
}

static int begin_turn(struct duty *d, struct fault *f)
{
	struct engine *e = d->config.engine;
	int64_t term = d->config.lease_term ? d->config.lease_term : MDS_DEFAULT_TERM;
	struct duty_roles roles;

	d->turn = (struct mds_turn){
		.holder = d->self.id, .former_term = d->seen.term, .roster = duty_roster, .context = d};
	d->epoch = d->seen.epoch + 1;
	int rc = store_take_over(e, row_key_slice(&d->owner_key), &d->seen, d->self.id,
				 MAX(term, d->seen.term), &d->turn.store);

	if (rc < 0)
		return fault_set(f, rc, "cannot take a new epoch: %s", strerror(-rc));
	d->began = clock_now();
	d->held = d->epoch;
	d->seen.holder = d->self.id;
	publish_roster(d, duty_hazards(d));
	d->fenced = engine_fenced(e, row_key_slice(&d->owner_key), d->epoch);
	if ((rc = d->config.begin(d->config.context, d->fenced, &d->turn, &roles, f)) < 0) {
		end_turn(d);
		return rc;
	}
	log_info("this is now the active metadata server%s, in epoch %" PRIu64, d->title, d->epoch);
	lock_take(&d->lock);
	d->roles = roles;
	lock_drop(&d->lock);
	return 0;
}

static bool is_our_turn(const struct duty *d)
{
	/* If it is ours but we did not take it, a copy of this server's directory is running too. */
	bool ours = d->seen.holder == d->self.id && (d->epoch == 0 || d->epoch == d->seen.epoch);
	int64_t silence = d->still_for >= BUSY_FOR_AT_MOST
				  ? d->still_for
				  : MIN(d->still_for, peers_silence(&d->peers, d->seen.epoch));

	if (d->false_starts >= FALSE_STARTS_MAX && clock_now() < d->began + FALSE_STARTS_COUNT_FOR)
		return silence >= 2 * MDS_DEPOSED_AFTER;
	int64_t defer = excess(d) ? DEFER_FOR : 0;

	return ours || (d->seen.holder == 0 && d->still_for >= defer) || silence >= MDS_DEPOSED_AFTER + defer;
}

static void tend(struct duty *d, bool may_begin)
{
	struct fault f;
	int rc = d->fenced && d->turn.stopped ? -ECANCELED : look(d);

	if (d->fenced && (rc == -ECANCELED || (rc == 0 && d->seen.epoch > d->epoch))) {
		log_warn("this is no longer the active metadata server%s", d->title);
		end_turn(d);
		return;
	}
	if (rc == 0 && may_begin && d->uneven_for >= SETTLED_AFTER &&
	    (!d->gave_up || clock_now() > d->gave_up + GIVE_UP_EVERY)) {
		log_info("leaving MDT %u to a server that has fewer", d->config.index);
		d->gave_up = clock_now();
		duty_withdraw(d, d->gave_up + DUTY_WITHDRAWS_WITHIN);
		end_turn(d);
		(void)let_go(d); /* or it comes back */
		return;
	}
	if (rc == -EIO)
		log_error("the row that names the active metadata server is damaged");
	if (rc < 0) {
		d->still_for = 0;
		return;
	}
	if (!d->fenced && may_begin && is_our_turn(d) && (rc = begin_turn(d, &f)) < 0 && rc != -ESTALE &&
	    rc != -ENOTCONN)
		log_error("%s", f.text);
	(void)beat(d); /* the engine has said why */
}

static void watch(void *arg)
{
	struct duty *d = arg;

	lock_take(&d->lock);
	for (;;) {
		int64_t due = clock_now() + LOOK_EVERY;

		while (!d->closing && cond_wait_until(&d->changed, &d->lock, due))
			;
		if (d->closing)
			break;
		bool may_begin = !d->winding_down;

		lock_drop(&d->lock);
		tend(d, may_begin);
		lock_take(&d->lock);
	}
	lock_drop(&d->lock);
}

static int start(struct duty *d, struct fault *f)
{
	int rc;

	if ((rc = beat(d)) < 0 || (rc = look(d)) < 0)
		return fault_set(f, rc, "cannot find the active metadata server in the engine: %s",
				 strerror(-rc));
	if (is_our_turn(d) && (rc = begin_turn(d, f)) < 0 && rc != -ESTALE && rc != -ENOTCONN)
		return rc;
	if (!d->fenced)
		log_info("this is a standby metadata server%s", d->title);
	d->epoch = d->epoch ? d->epoch : UINT64_MAX;
	rc = thread_start("mds-duty", watch, d, &d->watcher);
	return rc < 0 ? fault_set(f, rc, "cannot start a thread: %s", strerror(-rc)) : 0;
}

int duty_open(const struct duty_config *config, struct duty **out, struct fault *f)
{
	struct duty *d = mem_zalloc(sizeof(*d));

	d->config = *config;
	d->owner_key = row_key1(TABLE_OWNER, config->index);
	d->peers.mdt = (uint8_t)config->index;
	if (config->count > 1)
		(void)snprintf(d->title, sizeof(d->title), " of MDT %u", config->index);
	d->self = (struct peer){.id = config->id, .address = config->address};
	lock_init(&d->lock);
	cond_init(&d->changed);
	list_init(&d->guests);
	int rc = start(d, f);

	if (rc < 0)
		duty_close(d, &(bool){false});
	else
		*out = d;
	return rc;
}

void duty_close(struct duty *d, bool *engine_away)
{
	if (!d)
		return;
	lock_take(&d->lock);
	d->closing = true;
	cond_wake_all(&d->changed);
	lock_drop(&d->lock);
	thread_join(d->watcher);
	if (d->fenced)
		end_turn(d);
	/* Without these a standby waits, and lists it as silent. */
	*engine_away = *engine_away || let_go(d) == -ENOTCONN ||
		       peers_leave(&d->peers, d->config.engine, &d->self) == -ENOTCONN;
	peers_free(&d->peers);
	buf_free(&d->roster);
	cond_destroy(&d->changed);
	lock_destroy(&d->lock);
	free(d);
}

uint8_t duty_hazards(struct duty *d)
{
	lock_take(&d->lock);
	uint8_t hazards = d->hazards;

	lock_drop(&d->lock);
	return hazards;
}

bool duty_locate(struct duty *d, struct address *out, bool *ours)
{
	lock_take(&d->lock);
	bool known = d->active.id != 0;

	*out = d->active.address;
	*ours = d->active.id == d->config.id;
	lock_drop(&d->lock);
	return known;
}

/* If it returns roles, they last until g departs. */
static struct duty_roles admit(struct duty *d, struct guest *g)
{
	lock_take(&d->lock);
	struct duty_roles roles = d->roles;

	if (roles.mds)
		list_append(&d->guests, &g->link);
	lock_drop(&d->lock);
	return roles;
}

static void depart(struct duty *d, struct guest *g)
{
	lock_take(&d->lock);
	list_remove(&g->link);
	if (list_empty(&d->guests))
		cond_wake_all(&d->changed);
	lock_drop(&d->lock);
}

static void turn_away(struct duty *d, struct rpc_conn *c, enum rpc_service service)
{
	struct fault reason = {"a standby, and the active metadata server has not been reached"};
	struct buf body = {0};
	struct wire w = wire_writer(&body);
	struct rpc_header h;

	if (rpc_recv(c, FIRST_MESSAGE_WAIT, &h, &body) == 0) {
		h = (struct rpc_header){
			.op = service == RPC_MDS ? MDS_ROSTER : h.op, .id = h.id, .status = -EREMOTE};
		body.len = 0;
		if (service == RPC_MDS)
			duty_roster(d, &body);
		else
			wire_mgs_refusal(&w, &reason);
		(void)rpc_send(c, &h, buf_slice(&body), NULL, 0);
	}
	buf_free(&body);
}

static void serve(struct duty *d, struct rpc_conn *c, enum rpc_service service)
{
	struct guest g = {.conn = c};
	struct duty_roles roles = admit(d, &g);

	if (!roles.mds) {
		turn_away(d, c, service);
		return;
	}
	if (service == RPC_MDS)
		mds_serve(roles.mds, c);
	else
		roles.serve_manager(roles.manager, c);
	depart(d, &g);
}

void duty_serve_manager(void *context, struct rpc_conn *c)
{
	serve(context, c, RPC_MGS);
}

void duty_serve_metadata(void *context, struct rpc_conn *c)
{
	serve(context, c, RPC_MDS);
}

void duty_wind_down(struct duty *d)
{
	struct guest g = {0};

	lock_take(&d->lock);
	d->winding_down = true;
	lock_drop(&d->lock);
	struct duty_roles roles = admit(d, &g);

	if (!roles.mds)
		return;
	mds_sync_clients(roles.mds);
	depart(d, &g);
}

void duty_withdraw(struct duty *d, int64_t deadline)
{
	struct guest g = {0};
	struct duty_roles roles = admit(d, &g);

	if (!roles.mds)
		return;
	mds_withdraw(roles.mds, deadline);
	depart(d, &g);
}

#include "mds/host.h"

#include "base/mem.h"
#include "mds/duty.h"
#include "rpc/mds_messages.h"

#include <errno.h>
#include <string.h>

#define CHOICE_WAIT (10 * SECOND)

struct seat {
	struct host *host;
	unsigned index;
	struct duty *duty; /* on a shared engine. The next is then its own, and comes and goes */
	struct mds *mds;
};

struct host {
	struct host_config config;
	unsigned count;
	void *manager;
	_Atomic bool deaf;
	struct lock lock; /* for the MDTs' threads to read a seat's duty */
	struct seat seats[MDTS_MAX];
};

/* How many MDTs the file system in e has, or an error. */
static int host_count_mdts(struct engine *e)
{
	struct engine_view *v;
	int rc = e->ops->view_open(e, &v), count = 0;

	if (rc < 0)
		return rc;
	/* The first has no record until it has been served. */
	while (rc == 0 && ++count < MDTS_MAX) {
		struct row_key key = row_key1(TABLE_MDT, (unsigned)count);
		struct slice value;

		rc = e->ops->get(v, row_key_slice(&key), &value);
	}
	e->ops->view_close(v);
	return rc == 0 || rc == -ENOENT ? count : rc;
}

unsigned host_mdts(const struct host *h)
{
	return h->count;
}

bool host_locate(void *host, unsigned index, struct address *out)
{
	struct host *h = host;
	bool ours = true;

	lock_take(&h->lock);
	struct duty *duty = h->seats[index].duty;
	bool known = !h->config.id || (duty && duty_locate(duty, out, &ours));

	lock_drop(&h->lock);
	if (ours)
		*out = h->config.local;
	return known;
}

static int open_seat(struct seat *s, struct engine *for_manager, struct mds_turn *turn, struct fault *f)
{
	struct host *h = s->host;
	struct mds_config config = h->config.mds;
	int rc = s->index ? 0 : h->config.begin_manager(h->config.context, for_manager, &h->manager, f);

	config.index = s->index;
	config.count = h->count;
	config.turn = turn;
	config.locate = host_locate;
	config.host = h;
	config.deaf = &h->deaf;
	if (turn && s->index) {
		config.cluster_map = NULL;
		config.require = NULL;
	} else {
		config.context = h->manager;
	}
	if (rc == 0)
		rc = mds_open(&config, &s->mds, f);
	explicit_bzero(&config.admin, sizeof(config.admin));
	return rc;
}

static void close_seat(void *seat)
{
	struct seat *s = seat;

	mds_close(s->mds);
	s->mds = NULL;
	if (s->index == 0)
		s->host->config.end_manager(s->host->config.context);
}

static int begin_turn(void *seat, struct engine *fenced, struct mds_turn *turn, struct duty_roles *out,
		      struct fault *f)
{
	struct seat *s = seat;
	int rc = open_seat(s, fenced, turn, f);

	*out = (struct duty_roles){s->mds, s->host->config.serve_manager, s->index ? NULL : s->host->manager};
	return rc;
}

static int take_turns(struct seat *s, struct fault *f)
{
	struct host *h = s->host;
	struct duty_config config = {
		.engine = h->config.mds.engine,
		.index = s->index,
		.count = h->count,
		.id = h->config.id,
		.address = h->config.address,
		.lease_term = h->config.mds.lease_term,
		.begin = begin_turn,
		.end = close_seat,
		.context = s,
	};
	struct duty *duty = NULL;
	int rc = duty_open(&config, &duty, f);

	lock_take(&h->lock);
	s->duty = duty;
	lock_drop(&h->lock);
	return rc;
}

/* A storage server needs the roster, and gets nothing else. */
static void serve_roster(struct seat *s, struct rpc_conn *c)
{
	struct rpc_header h;
	struct buf body = {0};

	if (rpc_recv(c, CHOICE_WAIT, &h, &body) == 0) {
		bool asked = h.op == MDS_ROSTER;

		h = (struct rpc_header){asked ? MDS_ROSTER : MDS_REPLY, asked ? 0 : -EACCES, .id = h.id};
		body.len = 0;
		if (asked && s->duty)
			duty_roster(s->duty, &body);
		(void)rpc_send(c, &h, buf_slice(&body), NULL, 0);
	}
	buf_free(&body);
}

static void serve_seat(void *seat, struct rpc_conn *c)
{
	struct seat *s = seat;

	if (rpc_peer_role(c) == KEY_SERVER)
		serve_roster(s, c);
	else if (s->duty)
		duty_serve_metadata(s->duty, c);
	else
		mds_serve(s->mds, c);
}

static void serve_chosen(void *host, struct rpc_conn *c)
{
	struct host *h = host;
	struct rpc_header choice;
	struct buf body = {0};
	int rc = rpc_recv(c, CHOICE_WAIT, &choice, &body);

	buf_free(&body);
	if (rc == 0 && choice.op == MDS_CHOOSE && !choice.bulk_len && choice.id < h->count)
		serve_seat(&h->seats[choice.id], c);
}

int host_open(const struct host_config *config, struct rpc_server *server, struct host **out, struct fault *f)
{
	int count = host_count_mdts(config->mds.engine), rc = 0;

	if (count < 0)
		return fault_set(f, count, "cannot count the MDTs: %s", strerror(-count));
	struct host *h = mem_zalloc(sizeof(*h));

	h->config = *config;
	h->count = (unsigned)count;
	h->deaf = true;
	lock_init(&h->lock);
	for (unsigned i = 0; i < h->count; i++)
		h->seats[i] = (struct seat){.host = h, .index = i};
	for (struct seat *s = h->seats; s < h->seats + h->count && rc == 0; s++)
		rc = config->id ? take_turns(s, f) : open_seat(s, config->mds.engine, NULL, f);
	if (rc < 0) {
		host_close(h);
		return rc;
	}
	if (config->id)
		rpc_server_offer(server, RPC_MGS, duty_serve_manager, h->seats[0].duty);
	else
		rpc_server_offer(server, RPC_MGS, config->serve_manager, h->manager);
	rpc_server_offer(server, RPC_MDS, serve_seat, &h->seats[0]);
	rpc_server_offer(server, RPC_MDT, serve_chosen, h);
	*out = h;
	return 0;
}

void host_note_listening(struct host *h, bool listening)
{
	h->deaf = !listening;
}

void host_wind_down(struct host *h)
{
	for (struct seat *s = h->seats; s < h->seats + h->count; s++) {
		if (s->duty)
			duty_wind_down(s->duty);
		else
			mds_sync_clients(s->mds);
	}
}

void host_withdraw(struct host *h)
{
	/* They all stop lending before any is waited for. */
	const int64_t deadlines[] = {0, clock_now() + DUTY_WITHDRAWS_WITHIN};

	for (size_t i = 0; i < COUNT_OF(deadlines); i++)
		for (struct seat *s = h->seats; s < h->seats + h->count && s->duty; s++)
			duty_withdraw(s->duty, deadlines[i]);
}

const char *host_warning(struct host *h)
{
	return h->seats[0].duty ? duty_warning(duty_hazards(h->seats[0].duty)) : NULL;
}

void host_close(struct host *h)
{
	bool engine_away = false;

	if (!h)
		return;
	for (unsigned i = h->count; i-- > 0;) {
		struct seat *s = &h->seats[i];

		lock_take(&h->lock);
		struct duty *duty = s->duty;

		s->duty = NULL;
		lock_drop(&h->lock);
		if (h->config.id)
			duty_close(duty, &engine_away);
		else
			close_seat(s);
	}
	lock_destroy(&h->lock);
	explicit_bzero(&h->config.mds.admin, sizeof(h->config.mds.admin));
	free(h);
}

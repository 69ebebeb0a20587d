#include "rpc/probe.h"

#include "base/crew.h"
#include "base/mem.h"
#include "rpc/targets_internal.h"

#include <errno.h>
#include <stdatomic.h>

#define LANES_MAX 256
#define LANES_MIN 16
#define LANES_PER_TARGET 8
#define PROBES_MAX 4
#define PATIENCE (10 * SECOND)

/* One connection's part in a probe. */
struct lane {
	struct targets *targets;
	unsigned number;
	struct oss_probe request;
	int64_t began, ended;
	uint64_t bytes;
	int status;
};

void wire_probe(struct wire *w, struct probe *p)
{
	wire_u8(w, &p->kind);
	wire_u16(w, &p->milliseconds);
	wire_require(w, p->kind < PROBE_KINDS && p->milliseconds <= PROBE_MILLISECONDS_MAX);
}

static int receive(struct link *link, struct rpc_header *h, uint8_t *scrap)
{
	int rc = rpc_recv(link->conn, PATIENCE, h, &link->body);

	if (rc < 0)
		return rc;
	if (h->op != OSS_PROBE || h->bulk_len > PROBE_PIECE)
		return -EPROTO;
	return h->bulk_len ? rpc_recv_bulk(link->conn, scrap, h->bulk_len) : 0;
}

/* Returns an error only if the link is of no more use. */
static int converse(struct lane *l, struct link *link, uint8_t *scrap)
{
	struct rpc_header h = {.op = OSS_PROBE};
	struct wire w = wire_writer(&link->body);

	link->body.len = 0;
	wire_oss_probe(&w, &l->request);
	l->began = clock_now();
	int rc = rpc_send(link->conn, &h, buf_slice(&link->body), NULL, 0);

	while (rc == 0 && (rc = receive(link, &h, scrap)) == 0 && h.bulk_len > 0)
		rc = clock_now() - l->began > PATIENCE ? -ETIMEDOUT : 0;
	l->ended = clock_now();
	if (rc < 0)
		return rc;
	if (h.status != 0) {
		l->status = h.status == -EOPNOTSUPP || h.status == -EIO ? h.status : -EHOSTUNREACH;
		return 0;
	}
	w = wire_reader(buf_slice(&link->body));
	wire_u64(&w, &l->bytes);
	return wire_end(&w) < 0 || l->bytes > 1024 * GIB ? -EPROTO : 0;
}

/* Lanes take a server's addresses in turn, so that the network's probe fills them all. */
static struct peer *lane_rail(const struct lane *l)
{
	struct rails *r = atomic_load(&l->targets->table)->servers[l->request.target];
	unsigned others = 0;

	while (others < ADDRESSES_MAX && r->others[others])
		others++;
	struct peer *other = l->number % (others + 1) < others ? r->others[l->number % (others + 1)] : NULL;

	return other ? other : r->first;
}

static void run_lane(void *arg)
{
	struct lane *l = arg;
	struct links *links = l->targets->links;
	struct peer *tries[] = {lane_rail(l), targets_peer(l->targets, l->request.target)};
	uint8_t *scrap = mem_alloc(PROBE_PIECE);
	struct link *link;
	int rc = -EHOSTUNREACH;

	for (size_t i = 0; i < 2 && rc < 0 && rc != -ETIMEDOUT; i++) {
		if (link_borrow(links, tries[i], clock_after(PATIENCE), &link) < 0)
			continue;
		rc = converse(l, link, scrap);
		if (rc == 0)
			link_return(link);
		else if (rc == -ETIMEDOUT) /* a slow probe is no reason to keep real reads from the server */
			link_abandon(link);
		else
			link_fail(links, link, rc);
	}
	if (rc < 0)
		l->status = -EHOSTUNREACH;
	free(scrap);
}

static int run_lanes(struct targets *t, struct probe p, uint64_t *rate)
{
	uint64_t targets = targets_count(t), bytes = 0;
	uint64_t count =
		MIN(MAX(targets * (p.kind == PROBE_DISK ? LANES_PER_TARGET : 1), LANES_MIN), LANES_MAX);
	struct lane *lanes = mem_resize(NULL, count, sizeof(*lanes));
	struct crew *crew = crew_new("probe", count);
	int64_t began = NEVER, ended = 0;
	int rc = 0;

	for (uint64_t i = 0; i < count; i++) {
		lanes[i] = (struct lane){.targets = t, .number = i, .request = {i * targets / count, p}};
		crew_run(crew, run_lane, &lanes[i]);
	}
	crew_free(crew);
	for (struct lane *l = lanes; l < lanes + count; l++) {
		rc = rc < 0 ? rc : l->status;
		bytes += l->bytes;
		began = MIN(began, l->began);
		ended = MAX(ended, l->ended);
	}
	free(lanes);
	*rate = (double)bytes * SECOND / MAX(ended - began, MILLISECOND);
	return rc == 0 && bytes == 0 ? -ENODATA : rc;
}

int probe_targets(struct targets *t, struct probe p, uint64_t *rate)
{
	static atomic_int running;
	int rc = ++running > PROBES_MAX ? -EBUSY : targets_count(t) ? run_lanes(t, p, rate) : -ENODATA;

	running--;
	return rc;
}

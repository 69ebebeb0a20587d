#include "mds/envoys.h"

#include "rpc/roster.h"

#include <errno.h>

#define CONNECT_TIMEOUT SECOND
#define SEND_PATIENCE (2 * SECOND)
#define PARCEL_MAX (512 * MIB)

static int hang_up(struct envoys *e, unsigned index)
{
	rpc_close(e->to[index]);
	e->to[index] = NULL;
	return -ENOTCONN;
}

static void dial(struct mdt *m, struct envoys *e, unsigned to)
{
	const struct mds_config *config = m->config;
	struct rpc_conn *conn = NULL;
	struct address at;

	lock_drop(&m->lock);
	if (config->locate(config->host, to, &at) &&
	    mdt_connect(&at, to, &config->admin, CONNECT_TIMEOUT, &conn, NULL) == 0)
		rpc_set_patience(conn, SEND_PATIENCE);
	lock_take(&m->lock);
	e->to[to] = conn;
}

int envoy_send(struct mdt *m, struct envoys *e, unsigned to, const struct loan_request *request)
{
	bool opens = request->step != LOAN_APPLY && request->step != LOAN_SETTLE;

	if (!e->to[to] && opens && !m->stopping)
		dial(m, e, to);
	if (!e->to[to] || (opens && m->stopping))
		return hang_up(e, to);
	struct buf body = {0};
	struct wire w = wire_writer(&body);

	wire_loan_request(&w, (struct loan_request *)request);
	lock_drop(&m->lock);
	int rc = rpc_send(e->to[to], &(struct rpc_header){.op = MDS_LOAN}, buf_slice(&body), NULL, 0);

	lock_take(&m->lock);
	buf_free(&body);
	return rc < 0 ? hang_up(e, to) : 0;
}

int envoy_receive(struct mdt *m, struct envoys *e, unsigned from, int64_t patience, struct buf *parcel)
{
	struct rpc_header h = {0};
	struct buf page = {0};
	bool sound = e->to[from];

	lock_drop(&m->lock);
	while (sound) {
		sound = rpc_recv(e->to[from], patience, &h, &page) == 0 && h.op == MDS_LOAN && !h.bulk_len &&
			h.status <= 0 && (!page.len || (parcel && parcel->len < PARCEL_MAX));
		if (!sound || !page.len)
			break;
		buf_append(parcel, page.data, page.len);
	}
	lock_take(&m->lock);
	buf_free(&page);
	return sound && h.status != -ENOTCONN ? h.status : hang_up(e, from);
}

void envoys_shutdown(struct envoys *e)
{
	for (unsigned i = 0; i < MDTS_MAX; i++)
		if (e->to[i])
			rpc_shutdown(e->to[i]);
}

void envoys_close(struct envoys *e)
{
	for (unsigned i = 0; i < MDTS_MAX; i++)
		hang_up(e, i);
}

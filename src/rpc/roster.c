#include "rpc/roster.h"

#include "rpc/mds_messages.h"

#include <errno.h>
#include <string.h>

void wire_roster(struct wire *w, struct roster *r)
{
	wire_u8(w, &r->hazards);
	wire_u8(w, &r->count);
	wire_require(w, r->count <= ROSTER_MAX);
	for (size_t i = 0; !w->bad && i < r->count; i++) {
		struct roster_entry *s = &r->servers[i];

		wire_address(w, &s->address);
		wire_u8(w, &s->state);
		wire_require(w, s->address.host[0] && s->state >= SERVER_ACTIVE && s->state <= SERVER_SILENT);
	}
	if (w->bad && !w->out)
		r->hazards = r->count = 0;
}

int roster_decode(struct slice bytes, struct roster *out)
{
	struct wire w = wire_reader(bytes);

	out->hazards = out->count = 0;
	if (bytes.len)
		wire_roster(&w, out);
	if (wire_end(&w) == 0)
		return 0;
	out->hazards = out->count = 0;
	return -EBADMSG;
}

int mdt_connect(const struct address *server, unsigned mdt, const struct key *key, int64_t timeout,
		struct rpc_conn **out, struct fault *f)
{
	struct rpc_conn *c;
	int rc = rpc_connect(server, mdt ? RPC_MDT : RPC_MDS, key, timeout, &c, f);

	if (rc < 0)
		return rc;
	if (mdt && (rc = rpc_send(c, &(struct rpc_header){.op = MDS_CHOOSE, .id = mdt}, (struct slice){0},
				  NULL, 0)) < 0) {
		rpc_close(c);
		return fault_set(f, rc, "%s port %u hung up: %s", server->host, server->port, strerror(-rc));
	}
	*out = c;
	return 0;
}

int roster_fetch(const struct address *server, const struct key *key, int64_t timeout, struct roster *out)
{
	struct rpc_header h = {.op = MDS_ROSTER};
	struct buf body = {0};
	struct rpc_conn *c;
	int rc = rpc_connect(server, RPC_MDS, key, timeout, &c, NULL);

	if (rc < 0)
		return rc;
	rpc_set_patience(c, timeout);
	if ((rc = rpc_send(c, &h, buf_slice(&body), NULL, 0)) == 0 &&
	    (rc = rpc_recv(c, timeout, &h, &body)) == 0)
		rc = h.op == MDS_ROSTER ? roster_decode(buf_slice(&body), out) : -EPROTO;
	rpc_close(c);
	buf_free(&body);
	return rc;
}

size_t managers_add(struct managers *m, const struct address *a)
{
	for (size_t i = 0; i < m->count; i++)
		if (m->at[i].port == a->port && strcmp(m->at[i].host, a->host) == 0)
			return i;
	if (m->count == MANAGERS_MAX) {
		size_t oldest = m->given + (m->current == m->given);

		m->count--;
		memmove(&m->at[oldest], &m->at[oldest + 1], (m->count - oldest) * sizeof(*m->at));
		m->current -= m->current > oldest;
	}
	m->at[m->count] = *a;
	return m->count++;
}

void managers_learn(struct managers *m, const struct roster *r, bool follow)
{
	m->alone = r->count == 0;
	/* A lone server is the one that has just answered, by whatever name. */
	for (size_t i = r->count; r->count > 1 && i-- > 0;) {
		size_t index = managers_add(m, &r->servers[i].address);

		if (follow && r->servers[i].state == SERVER_ACTIVE)
			m->current = index;
	}
}

#include "rpc/server.h"

#include "base/crew.h"
#include "base/list.h"
#include "rpc/lobby.h"
#include "rpc/socket.h"

#include <assert.h>
#include <errno.h>
#include <limits.h>
#include <unistd.h>

struct service {
	rpc_handler *serve;
	void *context;
	struct crew *crew;
};

struct rpc_server {
	int listener;
	uint16_t port;
	struct service services[RPC_SERVICES];
	struct lobby *lobby;
	struct lock lock; /* a connection stays open while it is in clients */
	struct list clients;
};

struct client {
	struct list link;
	struct rpc_server *server;
	const struct service *service;
	struct rpc_conn *conn;
};

static void serve_client(void *arg)
{
	struct client *c = arg;

	c->service->serve(c->service->context, c->conn);
	lock_take(&c->server->lock);
	list_remove(&c->link);
	lock_drop(&c->server->lock);
	rpc_close(c->conn);
	free(c);
}

static void admit(void *context, enum rpc_service service, struct rpc_conn *conn)
{
	struct rpc_server *s = context;
	struct client *c = mem_alloc(sizeof(*c));

	*c = (struct client){.server = s, .service = &s->services[service], .conn = conn};
	lock_take(&s->lock);
	list_append(&s->clients, &c->link);
	lock_drop(&s->lock);
	crew_run(s->services[service].crew, serve_client, c);
}

int rpc_server_bind(const struct address *at, struct rpc_server **out, struct fault *f)
{
	uint16_t port;
	int listener = socket_listen(at, &port, f);

	if (listener < 0)
		return listener;
	struct rpc_server *s = mem_zalloc(sizeof(*s));
	s->listener = listener;
	s->port = port;
	lock_init(&s->lock);
	list_init(&s->clients);
	*out = s;
	return 0;
}

uint16_t rpc_server_port(const struct rpc_server *s)
{
	return s->port;
}

void rpc_server_offer(struct rpc_server *s, enum rpc_service service, rpc_handler *serve, void *context)
{
	static const char *const names[] = {[RPC_MGS] = "mgs-conn",
					    [RPC_MDS] = "mds-conn",
					    [RPC_OSS] = "oss-conn",
					    [RPC_MDT] = "mds-conn",
					    [RPC_MOVER] = "mover-conn"};

	assert(!s->lobby && service >= RPC_MGS && service < RPC_SERVICES && !s->services[service].serve);
	s->services[service] = (struct service){serve, context, crew_new(names[service], UINT_MAX)};
}

int rpc_server_start(struct rpc_server *s, const struct key *admin)
{
	unsigned offered = 0;

	assert(!s->lobby);
	if (admin->role != KEY_ADMIN)
		return -EKEYREJECTED;
	for (unsigned i = 0; i < RPC_SERVICES; i++)
		if (s->services[i].serve)
			offered |= 1u << i;
	return lobby_open(s->listener, admin, offered, admit, s, &s->lobby);
}

void rpc_server_stop(struct rpc_server *s)
{
	if (!s)
		return;
	lobby_close(s->lobby);
	close(s->listener);
	lock_take(&s->lock);
	LIST_EACH(c, &s->clients, struct client, link)
		rpc_shutdown(c->conn);
	lock_drop(&s->lock);
	for (unsigned i = 0; i < RPC_SERVICES; i++)
		crew_free(s->services[i].crew);
	lock_destroy(&s->lock);
	free(s);
}

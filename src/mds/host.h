/* host.h: the manager and the MDTs of one process: all of them, or those for which it is its turn. */
#pragma once

#include "mds/mds.h"

struct host;

struct host_config {
	struct mds_config mds; /* for every MDT. Its callbacks' context will be the manager */
	struct address local;  /* how this process reaches itself */
	/* As in duty_config. The id is 0 unless the engine is shared. */
	uint64_t id;
	struct address address;
	/* The manager lasts until end, which is called even after a failure. */
	int (*begin_manager)(void *context, struct engine *engine, void **manager, struct fault *f);
	void (*end_manager)(void *context);
	rpc_handler *serve_manager;
	void *context;
};

/* Also offers them on server, which has not started. */
int host_open(const struct host_config *config, struct rpc_server *server, struct host **out,
	      struct fault *f);
/* No client's term runs before the server accepts connections, nor once it has stopped doing so. */
void host_note_listening(struct host *h, bool listening);
unsigned host_mdts(const struct host *h);
/* As mds_config's locate. */
bool host_locate(void *host, unsigned index, struct address *out);
/* As mds_sync_clients. From then on it takes no new turn. */
void host_wind_down(struct host *h);
/* As mds_withdraw, after host_wind_down. */
void host_withdraw(struct host *h);
/* A sentence on what could lose commits, or NULL. */
const char *host_warning(struct host *h);
/* After the rpc server has stopped. NULL is allowed. */
void host_close(struct host *h);

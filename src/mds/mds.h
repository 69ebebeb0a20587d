/* mds.h: the metadata server. */
#pragma once

#include "engine/engine.h"
#include "rpc/server.h"

struct mds;

struct mds_config {
	struct engine *engine; /* borrowed */
	struct key admin;
	uint32_t root_uid, root_gid; /* of the root directory, if the MDT is new */
	int64_t lease_term;	     /* 0 for ten seconds */
	char manager_host[256];	     /* how this process reaches the manager's own targets */
	/* Fills a map that the MDS frees. Called from any thread, and must be quick. */
	void (*cluster_map)(void *context, struct cluster_map *out);
	void *context;
};

/* Takes a new epoch, and formats the MDT if the engine has none. */
int mds_open(const struct mds_config *config, struct mds **out, struct fault *f);
/* An rpc_handler for RPC_MDS, whose context is the mds. */
void mds_serve(void *context, struct rpc_conn *c);
/* Before a planned stop: gives the clients a few seconds to store what they have buffered. */
void mds_sync_clients(struct mds *m);
/* After the rpc server has stopped. NULL is allowed. */
void mds_close(struct mds *m);

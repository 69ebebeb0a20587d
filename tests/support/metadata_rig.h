/* metadata_rig.h: a manager and a metadata server on loopback, for cmocka tests. Calls assert. */
#pragma once

#include "client/client.h"
#include "mds/mds.h"
#include "mgs/mgs.h"

#include <stdatomic.h>

struct metadata_rig {
	/* A test may change these two until the rig serves. */
	struct mds_config config;
	struct engine_ops ops;
	const struct engine_ops *real_ops;
	atomic_uint connections; /* that the metadata server has accepted */

	char *dir;
	struct mgs *mgs;
	struct mds *mds;
	struct rpc_server *rpc;
};

struct metadata_rig *metadata_rig_new(void);
void metadata_rig_serve(struct metadata_rig *r);
/* The caller closes it before the rig stops. */
struct client *metadata_rig_client(struct metadata_rig *r);
/* Frees r. */
void metadata_rig_stop(struct metadata_rig *r);

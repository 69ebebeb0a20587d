/* roles.h: the manager, metadata server and storage server that one directory calls for. */
#pragma once

#include "cli/statedir.h"
#include "rpc/server.h"

/* Each is NULL unless it is open. */
struct roles {
	struct engine *engine;
	struct mgs *mgs;
	struct mds *mds;
	struct oss *oss;
};

/* Opens the roles and offers them on server. Call roles_close even after a failure. */
int roles_open(const struct statedir *d, const struct settings *s, const struct key *admin,
	       struct rpc_server *server, struct roles *out, struct fault *f);
/* After the rpc server has stopped. */
void roles_close(struct roles *r);

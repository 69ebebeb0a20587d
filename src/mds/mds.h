/* mds.h: the server of one MDT. host.h runs those of a process. */
#pragma once

#include "base/sys.h"
#include "engine/engine.h"
#include "rpc/server.h"

#define MDS_DEFAULT_TERM (10 * SECOND)
/* A standby takes over once the active server has committed nothing for this long. */
#define MDS_DEPOSED_AFTER (2 * SECOND)

struct mds;
struct replica_record;

/* One epoch on a shared engine: see duty.h. */
struct mds_turn {
	struct store *store; /* that has the epoch. mds_open takes it, and leaves NULL */
	uint64_t holder;
	int64_t former_term;  /* for which earlier epochs may have given leases */
	_Atomic bool stopped; /* set once a commit has failed */
	/* Appends the encoded roster. Called from any thread, and must be quick. */
	void (*roster)(void *context, struct buf *out);
	void *context;
};

struct mds_config {
	struct engine *engine; /* borrowed */
	unsigned index, count; /* which MDT, of how many; a count of 0 means 1 */
	struct mds_turn *turn; /* borrowed. Without one, a failed commit leads to a new epoch */
	struct key admin;
	struct cipher *cipher;	     /* borrowed; NULL unless the file system is encrypted */
	uint32_t root_uid, root_gid; /* of the root directory, if the MDT is new */
	int64_t lease_term;	     /* 0 for ten seconds */
	struct service service;	     /* what this server goes by where the map has nothing; only reported */
	char manager_host[256];	     /* how this process reaches the manager's own targets */
	/* Fills a map that the MDS frees. Called from any thread, and must be quick. If it is NULL, the
	 * first MDT's server is asked. */
	void (*cluster_map)(void *context, struct cluster_map *out);
	/* Durably keeps out servers that lack a feature. Must be quick after the first time. May be NULL. */
	int (*require)(void *context, uint64_t feature);
	void *context;
	/* With several MDTs: where one was last seen to be served. Called from any thread, with no lock. */
	bool (*locate)(void *host, unsigned index, struct address *out);
	void *host;
	/* While this is set no client can connect, so none is late. Borrowed, and may be NULL. */
	const _Atomic bool *deaf;
	/* Hears of each replica as the first MDT begins an epoch, and after each order; and gets NULL as its
	 * turn ends. Must be quick, and may be NULL. */
	void (*tell_replicator)(void *replicator, const struct replica_record *r);
	void *replicator;
};

/* Takes a new epoch, and formats the MDT if the engine has none. */
int mds_open(const struct mds_config *config, struct mds **out, struct fault *f);
/* An rpc_handler for RPC_MDS, whose context is the mds. */
void mds_serve(void *context, struct rpc_conn *c);
/* Before a planned stop: gives the clients a few seconds to store what they have buffered. */
void mds_sync_clients(struct mds *m);
/* Just before a planned end of its turn. A joint change that is cut off ends the epoch of every MDT in it. */
void mds_withdraw(struct mds *m, int64_t deadline);
/* After the rpc server has stopped. NULL is allowed. */
void mds_close(struct mds *m);

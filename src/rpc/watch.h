/* watch.h: lets a thread leave a send or a receive that is getting nowhere, if its own caller has gone. */
#pragma once

#include "base/sys.h"

#define RPC_WATCH_EVERY SECOND

struct rpc_watch {
	bool (*unwanted)(void *context);
	void *context;
};

/* While it is set, the calling thread's stalled transfers ask it at least that often, and fail with
 * -ECANCELED if it says so. As after any failure, the connection is then of no use. */
extern _Thread_local struct rpc_watch rpc_watch;

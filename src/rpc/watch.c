#include "rpc/watch.h"

_Thread_local struct rpc_watch rpc_watch;

/* upkeep.h: the administrator's requests, by which copies are checked, made and dropped, and targets added.
 */
#pragma once

#include "oss/internal.h"

/* Answers the request whose body is in w. 0, or an error if the connection is of no more use. */
int upkeep_serve(struct oss *o, struct rpc_conn *conn, const struct rpc_header *h, struct wire *w);

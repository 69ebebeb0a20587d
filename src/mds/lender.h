/* lender.h: answering another MDT. */
#pragma once

#include "mds/state.h"

/* Takes the connection over at its first MDS_LOAN, and returns the error that ends it. Drops the lock. */
int lender_converse(struct mdt *m, struct rpc_conn *conn, struct rpc_header *h, struct buf *body);

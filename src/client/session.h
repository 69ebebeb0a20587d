/* session.h: the client's sessions, one with each MDT, kept up across connections. */
#pragma once

#include "client/state.h"

/* Sets up the sessions that are missing of so many. They start from the first one's list of servers. */
void sessions_add(struct client *c, unsigned mdts);
/* The configured servers, and those that the ledger has from an earlier process. */
void session_list_servers(const struct client_config *config, unsigned mdt, struct managers *out);
/* Begins the first session, which tells how many there are. Drops the lock meanwhile. */
int session_begin(struct client *c, struct fault *f);
/* The body of the thread that connects, receives and reconnects; arg is the session. */
void session_run(void *arg);
/* Renews the session if that is due. May drop the lock meanwhile. */
void session_renew(struct session *s, int64_t now);
/* Closes its connection, if it has one. Not while the thread is receiving. May drop the lock. */
void session_disconnect(struct session *s);
/* Ends them all: throws away everything that depended on them, and marks what was lost. */
void sessions_forget(struct client *c);

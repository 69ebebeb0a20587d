/* session.h: the client's session with the metadata server, kept up across connections. */
#pragma once

#include "client/state.h"

/* The configured servers, and those that the ledger has from an earlier process. */
void session_list_servers(const struct client_config *config, struct managers *out);
/* Connects, and begins a session. Drops the lock meanwhile. */
int session_begin(struct client *c, struct fault *f);
/* The body of the thread that receives and reconnects; arg is the client. */
void session_run(void *arg);
/* Renews the session if that is due. Drops the lock meanwhile. */
void session_renew(struct client *c, int64_t now);
/* Throws away everything that depended on the session, and marks what was lost. */
void session_forget(struct client *c);

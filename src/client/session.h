/* session.h: the client's session with the metadata server, kept up across connections. */
#pragma once

#include "client/state.h"

/* Begins with the configured servers, and among them with this one. */
void session_list_servers(struct client *c, size_t first);
/* Connects, and begins a session. Drops the lock meanwhile. */
int session_begin(struct client *c, struct fault *f);
/* The body of the thread that receives and reconnects; arg is the client. */
void session_run(void *arg);
/* Renews the session if that is due. Drops the lock meanwhile. */
void session_renew(struct client *c, int64_t now);
/* Throws away everything that depended on the session, and marks what was lost. */
void session_forget(struct client *c);

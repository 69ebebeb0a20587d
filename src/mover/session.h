/* session.h: the mover's own client, through which it reads files and loads them. Thread-safe. */
#pragma once

#include "client/files.h"
#include "mover/state.h"

/* Opens it if need be. Until session_leave, this thread's waits in it end if t is called off. */
int session_enter(struct task *t, struct client **out, struct fault *f);
void session_leave(struct task *t);
/* This thread takes over another's use of it, which that gives up with NULL. */
void session_adopt(const struct task *t);
/* For the main thread. A session whose machine dies holds up a failover, so none is kept idle. */
void session_close_idle(struct mover *m, bool at_once);

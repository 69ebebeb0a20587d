/* keeper.h: the thread that does what is due by the clock: renewing, flushing, sealing, trimming. */
#pragma once

#include "client/state.h"

/* The thread's body; arg is the client. */
void keeper_run(void *arg);
/* Something has a new deadline. */
void keeper_wake(struct client *c);

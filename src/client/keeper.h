/* keeper.h: the thread that does what is due by the clock: renewing, flushing, sealing, trimming. */
#pragma once

#include "client/state.h"

/* The thread's body; arg is the client. */
void keeper_run(void *arg);
/* There is something to do now. */
void keeper_wake(struct client *c);
/* The log, or write-back, is no longer empty. These seldom cost a wake-up. */
void keeper_note_log(struct client *c);
void keeper_note_chunks(struct client *c);

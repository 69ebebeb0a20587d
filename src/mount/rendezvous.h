/*
 * rendezvous.h: where a mount's supervisor listens. That is a socket named after the mount's device number,
 * in a directory that only the mount's owner can enter: whoever connects can have any program run.
 */
#pragma once

#include "mount/letter.h"
#include "mount/mountinfo.h"

/* Each returns a socket. The first takes the name over from any earlier mount with that number. */
int rendezvous_listen(const struct charter *c);
/* -ECONNREFUSED if nobody listens. */
int rendezvous_connect(const struct mountinfo *m);
/* Closes the listener, and removes its name and those that killed supervisors have left. */
void rendezvous_leave(const struct charter *c, int *listener);

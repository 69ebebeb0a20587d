/*
 * relay.h: how a bucket's new mount waits for one that has just been unmounted, and is still exporting.
 *
 * umount does not wait for that, and the two may share neither state nor prefix. So each warden listens on an
 * abstract socket, named for its user and its bucket. It hangs up at once while it is mounted, and otherwise
 * by ending.
 */
#pragma once

#include <stdint.h>

/* Returns a socket that does not block, or -1 if every name is taken. */
int relay_listen(uint64_t bucket);
/* Takes one caller, or returns -1. Closing the result tells it to go on. */
int relay_accept(int listener);
/* Returns once each of this user's wardens of that bucket has hung up. Says whom it waits for. */
void relay_await(uint64_t bucket);

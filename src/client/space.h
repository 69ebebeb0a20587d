/* space.h: room on the targets, granted in advance, so that a buffered write has somewhere to go. */
#pragma once

#include "client/state.h"

/* May wait, for frees too: reserves bytes. -ENOSPC if the file system is full. */
int space_reserve(struct client *c, uint64_t bytes);
/* Reserves a small overhead at once, on credit if need be. */
void space_charge(struct client *c, uint64_t bytes);
/* Reserved bytes are now on a target; or will never be. */
void space_spend(struct client *c, uint64_t bytes);
void space_refund(struct client *c, uint64_t bytes);
/* All that the server must still count as ours. */
uint64_t space_held(const struct client *c);
/* Gives back a grant that has lain unused. Drops the lock meanwhile. */
void space_return_idle(struct client *c, int64_t now);

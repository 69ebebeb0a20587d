/*
 * log.h: the ordered log of changes made under leases, and of changes to the leases themselves.
 * The server applies it in order, so a crash loses only a tail of it.
 */
#pragma once

#include "client/state.h"

/* Returns the entry's position, and notes it in inode if that is not NULL. Never drops the lock. */
uint64_t log_add(struct client *c, struct inode *inode, struct change *change);
/* As log_add, for an entry that must be committed together with the one that the caller adds next. */
uint64_t log_add_joined(struct client *c, struct inode *inode, struct change *change);
/* Moves the new entries to the outbox. */
void log_post(struct client *c);
/* Sends the new entries now. Drops the lock meanwhile. */
void log_push(struct client *c);
/* May wait: until position is committed. -EIO if the session ended first. */
int log_wait(struct client *c, uint64_t position);
/* May wait: until the session is alive and the log has room. */
int log_wait_room(struct client *c);

/* For the receiving thread. */
int log_receive_done(struct client *c, struct slice body);
void log_resend(struct client *c);
void log_discard(struct client *c);

/*
 * log.h: the ordered log of changes made under leases, and of changes to the leases themselves.
 * Each MDT has one, and applies it in order, so a crash loses only a tail of each.
 */
#pragma once

#include "client/state.h"

/* Returns the entry's position, and notes it in inode if that is not NULL. Never drops the lock. */
uint64_t log_add(struct client *c, struct inode *inode, struct change *change);
/* As log_add, for an entry that must be committed together with the one that the caller adds next. */
uint64_t log_add_joined(struct client *c, struct inode *inode, struct change *change);
/* The session whose MDT the change is for. An ACK must have that MDT's base as its ino. */
struct session *log_session(struct client *c, const struct change *change);
/* Moves the new entries to the outbox. */
void log_post(struct session *s);
/* Sends the new entries of every log now. May drop the lock meanwhile. */
void log_push(struct client *c);
/* When the oldest new entry was added, or NEVER. */
int64_t log_open_since(const struct client *c);

/* Each may wait, until that much of what is logged now is committed. -EIO if the session ended first. */
int log_wait_edits(struct client *c, const struct inode *inode);
int log_wait_changes(struct client *c, const struct session *except);
int log_wait_all(struct client *c);
/* May wait: until the sessions are alive and the logs have room. */
int log_wait_room(struct client *c);

/* For the receiving thread. */
int log_receive_done(struct session *s, struct slice body);
void log_resend(struct session *s);
void log_discard(struct session *s);

/*
 * front.h: what the front may cache, and taking it back.
 *
 * The front gets a timeout only for what is under a lease, and never past the session's. Taking a
 * name or pages back can block on a call that is itself waiting for the server, which may be waiting
 * for us. So those run on other threads, and we wait only for as long as safety needs.
 */
#pragma once

#include "client/state.h"

/* Fills out's attributes and their timeout. */
void front_hand_attr(struct client *c, struct inode *inode, struct client_entry *out);
/* The same for a name, adding a reference. inode is NULL for a missing one. */
void front_hand_name(struct client *c, struct inode *dir, struct slice name, struct inode *inode,
		     struct client_entry *out);

/* For answers that the front would take even after a revocation had overtaken them. */
static inline void front_withhold_attr(struct client_entry *e)
{
	e->attr_timeout = 0;
}

/* Each may wait. On return the front answers no more system calls from that part of its cache. */
void front_revoke_name(struct client *c, struct inode *dir, struct slice name);
void front_revoke_inode(struct client *c, struct inode *inode);
/* Starts the same, for a caller that the front may be waiting for. */
void front_revoke_name_later(struct client *c, struct inode *dir, struct slice name);
void front_revoke_pages_later(struct client *c, struct inode *inode);
/* May wait, for at most patience. For a name whose timeout has ended, so that nothing is lost if it fails. */
void front_try_revoke_name(struct client *c, struct inode *dir, struct slice name, int64_t patience);
/* May wait: for a change that the front did not ask for. */
void front_revoke_attr(struct client *c, struct inode *inode);
/* May wait: drops the pages that a write has gone round. */
void front_revoke_range(struct client *c, struct inode *inode, uint64_t offset, uint64_t length);
/* May wait: asks it to forget idle inodes. false if it never can. */
bool front_prune(struct client *c, const uint64_t *inos, size_t count);
/* Each may wait. */
bool front_is_renaming(struct client *c);
void front_drain(struct client *c);

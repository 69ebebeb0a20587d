/* wait.h: every wait in the client goes through here, so that a dying caller can leave it. */
#pragma once

#include "client/state.h"

/* Waits for a wake-up, or a moment. -EINTR if the caller is dying, -EIO if the client is stopping
 * or the timeout has passed. */
int wait_progress(struct client *c);
int wait_reply(struct session *s, struct cond *answered);
int wait_for(struct client *c, int64_t duration);
/* May wait, until the session is sure to be alive, so that caches and leases can be trusted. */
int wait_live(struct client *c);
/* Likewise, for a call during which the front may have some of inode's pages locked. */
int wait_live_with_pages(struct client *c, struct inode *inode);
/* Whether the caller has been waiting for longer than the timeout. */
bool wait_overdue(struct client *c);
/* While on, the calling thread leaves a stalled socket once its caller is dying. Needs no lock. */
void wait_watch_sockets(struct client *c, bool on);
void note_progress(struct client *c);
/* Drops the lock before something slow that is not one of these waits. */
void unlock_to_block(struct client *c);

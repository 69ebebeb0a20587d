/* sessions.h: a client's session, from its opening, through reconnections and epochs, to its end. */
#pragma once

#include "mds/channel.h"

/* Brings the stored sessions into memory, each to be waited for until it reclaims or expires. */
int sessions_load(struct mdt *m);
/* Frees them, and leaves the stored ones for the next epoch. */
void sessions_free(struct mdt *m);
struct session *session_find(const struct mdt *m, uint64_t id);
void session_save(struct mdt *m, struct session *s);

/* Appends the encoded roster, which is no bytes unless the engine is shared. */
void sessions_roster(const struct mdt *m, struct buf *out);
/* Handles MDS_OPEN, reply included. A session that has ended gets -ESTALE. */
void session_open(struct mdt *m, struct channel *ch, uint64_t id, struct mds_request *args);
void session_reclaimed(struct mdt *m, struct session *s);
/* Its new process has named its holds, so all else but locks is dropped. */
void session_inherited(struct mdt *m, struct session *s);
/* Its connection is gone. Its leases stay until it comes back or expires. */
void session_detach(struct mdt *m, struct session *s);
/* Cuts s off for good. Its leases stay until its client says that it has dropped them, or it expires. */
void session_banish(struct mdt *m, struct session *s);
/* Takes everything from s and frees it. reason is for the log; NULL for a clean end. Is a whole step. */
void session_end(struct mdt *m, struct session *s, const char *reason);

/* Has every connected client store what it has buffered, and waits for them until deadline. */
void sessions_sync(struct mdt *m, int64_t deadline);
/* We could not answer for this long, so it counts against no session. */
void sessions_excuse(struct mdt *m, int64_t duration);
/* The body of the thread that ends expired sessions; arg is the mdt. */
void sessions_watch(void *arg);

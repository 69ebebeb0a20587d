/* waiters.h: requests for locks, set aside while a mount changes its client process. Thread-safe. */
#pragma once

#include "base/crew.h"
#include "base/wire.h"

#include <linux/fuse.h>

struct waiters;

struct waiters *waiters_new(void);
void waiters_free(struct waiters *w);

/* From now until waiters_release, requests are wanted, and waiters_add takes them. */
void waiters_gather(struct waiters *w);
bool waiters_wanted(const struct waiters *w);
/* Copies a SETLKW, if it is wanted, and returns whether it was. */
bool waiters_add(struct waiters *w, const struct fuse_in_header *in);

void waiters_save(struct waiters *w, struct buf *out);
void waiters_load(struct waiters *w, struct slice saved);

/* Has crew serve them in the order in which they first came, each once the last has blocked or ended. */
void waiters_release(struct waiters *w, struct crew *crew,
		     void (*serve)(void *context, struct fuse_in_header *in), void *context);
/* The calling thread is about to wait. */
void waiters_note_blocking(void);

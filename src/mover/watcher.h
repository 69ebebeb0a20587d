/* watcher.h: auto-export. It hears which names have changed, and exports each once it has settled. */
#pragma once

#include "mover/task.h"

struct watcher *watcher_new(void);
/* Once the term's threads have ended. */
void watcher_free(struct watcher *w);
/* For the main thread. */
void watcher_tend(struct mover *m);
uint64_t watcher_waiting(struct mover *m);

/* Has that name looked at again, soon or after a while. With no name, everything is. */
void watcher_again(struct mover *m, uint64_t dir, struct slice name, bool later);
/* These two concern only an automatic task. */
bool watcher_settled(const struct task *t, const struct link *l, const struct attr *a);
/* Waits while clients are writing a burst. */
void watcher_give_way(struct task *t);

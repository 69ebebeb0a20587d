/*
 * loader.h: fetching cold bytes, in blocks, each once however many want it. Thread-safe.
 *
 * A reader is answered from memory as soon as its block has come, while that goes on to the targets. So
 * reading works even when they are full.
 */
#pragma once

#include "mover/state.h"

struct loader *loader_new(struct mover *m);
/* Once the term's threads have ended. */
void loader_free(struct loader *l);
/* Forgets old blocks. Call it now and then. */
void loader_tidy(struct loader *l);

struct block;

/* Answers a MOVER_READ. *bytes lasts until the block is put back. */
int loader_read(struct loader *l, const struct mover_request *r, struct block **held, struct slice *bytes,
		struct fault *f);
void loader_put(struct loader *l, struct block *b);

/* Loads all of a file, durably, and counts its bytes in t. -EINPROGRESS at the deadline, though the blocks
 * that it has asked for still come. */
int loader_load(struct task *t, uint64_t ino, int64_t deadline, struct fault *f);
/* The same, from a sighting, which for a small file saves two errands and a thread. */
int loader_load_seen(struct task *t, const struct inode_record *file, struct slice origin, struct fault *f);
/* Waits until what has been fetched so far, of that file or for 0 of all, is stored. False at the deadline.
 */
bool loader_settle(struct loader *l, uint64_t ino, int64_t deadline);
/* What was stored of the file has been released. */
void loader_forget(struct loader *l, uint64_t ino);

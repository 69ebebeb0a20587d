/* handles.h: who is using which segment, and a bounded cache of their descriptors. Thread-safe. */
#pragma once

#include "base/list.h"
#include "base/sys.h"
#include "base/table.h"

struct handle {
	uint64_t segment;

	struct lock lock; /* guards the next two groups. Never held across a read, write or sync. */
	struct cond changed;
	int fd;		   /* -1 if not open. Once open, both stay so for as long as the handle is held. */
	int direct_fd;	   /* -1 also if the file system refuses O_DIRECT */
	int64_t allocated; /* the bytes that the target's account holds for this file */
	bool named;	   /* its directory entry is durable */
	bool warm;	   /* written through the page cache */
	bool failed;	   /* a sync did. Such a handle is never forgotten. */
	bool punching;	   /* who wants it alone then waits without keeping readers out */
	uint64_t syncs_begun, syncs_done;

	/* The rest is handles.c's. */
	unsigned users; /* those who share it */
	bool exclusive; /* held so, or about to be */

	unsigned references; /* this group is under the cache's lock */
	struct table_link by_segment;
	struct list idle;
};

struct handles {
	struct lock lock;
	struct table by_segment;
	struct list open, failed; /* handles that nobody holds, oldest first */
	unsigned open_count, open_max;
};

/* Up to open_max handles that nobody holds keep their descriptors. */
void handles_init(struct handles *all, unsigned open_max);
void handles_destroy(struct handles *all);
/* Waits while someone holds it exclusively, or, if exclusive, at all. Opens nothing. */
struct handle *handle_take(struct handles *all, uint64_t segment, bool exclusive);
/* Turns an exclusive hold into a shared one. */
void handle_share(struct handle *h);
void handle_drop(struct handles *all, struct handle *h);
/* Closes its descriptors. Nobody else may hold it. */
void handle_close(struct handle *h);

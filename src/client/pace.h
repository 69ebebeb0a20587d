/*
 * pace.h: keeping the front's calls to the limits on throughput and on metadata operations. Thread-safe.
 *
 * A call waits before the client has begun on it, so it holds no lease, turn or buffer that another needs.
 * One that goes ahead of its turn is charged all the same, and its job's next calls wait for that.
 */
#pragma once

#include "base/list.h"
#include "client/files.h"
#include "rpc/limit_messages.h"

#define PACE_LARGE (64 * KIB)

/* What the front holds while a call waits. */
enum pace_hold {
	PACE_NOTHING,
	PACE_PAGES,   /* of ino. It goes ahead as soon as the client needs the front to forget them */
	PACE_INODE,   /* likewise ino's lock, which other programs may need too. So it waits only in deep debt
		       */
	PACE_TOO_MUCH /* it never waits */
};

struct paced_call {
	uint64_t ino, job; /* as limit_job_key gives it */
	uint32_t uid;
	bool nameless;		       /* its job is unknown */
	uint64_t cost[LIMIT_MEASURES]; /* with none, it waits only for what earlier calls have left owing */
	enum pace_hold holds;
	bool reads; /* from offset; what lies past the end of the file is free */
	uint64_t offset;
	bool free_for_directory;
	struct client_file *file; /* of a read or a write */
	/* Both are called without the client's lock: the first once, before it waits, and the second now and
	 * then. */
	void (*sleeping)(struct paced_call *call);
	bool (*unwanted)(struct paced_call *call);
	/* The outcome. */
	bool dropped; /* a read of pages that has become unwanted. It costs nothing, and must be refused */
	bool on_directory, bytes_capped;
	bool short_of_ops; /* its job uses all that it has of those */
};

/* Whether there is any limit. Takes no lock. */
bool client_is_paced(const struct client *c);
/* Whether there is one for some job. Takes no lock. */
bool client_is_paced_by_job(const struct client *c);
/* Whether some job is starved by another. Large reads and writes then take turns, even with no limit. */
bool client_has_rivals(const struct client *c);
/* Charges for the call, and waits for its turn. Call client_pace_end once it has been answered. */
void client_pace(struct client *c, struct paced_call *call);
/* Harmless in a thread that has no such call. */
void client_pace_end(struct client *c);
/* Nobody is likely to want the pages that are waiting to be read through f, so they go ahead. */
void client_pace_closed(struct client *c, const struct client_file *f);
/* While it is suspended, no call waits. */
void client_pace_suspend(struct client *c, bool suspended);

/* Passes MDS_LIMITS or MDS_SET_LIMIT on, and appends the answer to page. */
int client_list_limits(struct client *c, struct limit_query *q, struct buf *page);
int client_set_limit(struct client *c, struct limit_order *o, struct buf *page);

/* The rest is for the client itself. */

/* Cuts a window of read-ahead down to what the calling thread's job may soon read. Takes no lock. */
uint64_t pace_window(uint64_t window);

/* With the lock, as f joins its inode's files, in the thread whose call opens it. While a program with no cap
 * on bytes has a file open, no call waits that holds its pages. */
void pace_opened(struct client *c, struct client_file *f);

/* With the lock. Those that wait work out their turns again. */
void pace_wake(struct client *c);
/* The same, after the caps have changed. */
void pace_follow_caps(struct client *c);

/* With the lock. The front is being told of a new size or mtime, so whoever asked will drop the file's pages.
 * For a moment, no read waits that holds any. */
void pace_note_change(struct client *c, uint64_t ino);
void pace_forget_changes(struct client *c, int64_t now);

struct hurry {
	struct list link;
	uint64_t ino;
};

/* With the lock. Between these, no call waits that holds anything of ino. */
void pace_hurry(struct client *c, struct hurry *h, uint64_t ino);
void pace_hurry_end(struct hurry *h);

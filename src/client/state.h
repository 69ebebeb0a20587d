/*
 * state.h: what a client keeps.
 *
 * One lock, client->lock, guards all of it but the shards and what is atomic, and is held in every
 * function of this folder's inner headers that does not say otherwise. It is dropped for every wait, socket
 * call and bulk copy. A function that "may wait" drops it, so its caller must pin the inodes that it uses,
 * and look again at what it had checked.
 *
 * Only a session's receiving thread applies its replies, in the order that the server sent them. A reply can
 * make something cached; only a recall, a release or an eviction ends that.
 */
#pragma once

#include "base/list.h"
#include "base/sys.h"
#include "base/table.h"
#include "base/tree.h"
#include "client/files.h"
#include "client/shards.h"
#include "client/sieve.h"
#include "client/stride.h"
#include "client/stubs.h"
#include "client/tunables.h"
#include "format/ranges.h"
#include "format/squash.h"
#include "rpc/mds_messages.h"

#include <sys/stat.h>

/* The longest that the front may cache a name or attributes. */
#define FRONT_TIMEOUT SECOND
/* The front starts its clock a little after we do. */
#define FRONT_MARGIN (50 * MILLISECOND)

/* How long a lease is kept for the front to drop a file's pages. */
#define PAGES_PATIENCE (5 * SECOND)

/* How long a client that is closing waits without progress. */
#define CLOSE_PATIENCE (10 * SECOND)

#define RECALLERS 256

/* Which of an inode's leases were last released where in the log. */
enum { RELEASED_READ, RELEASED_WRITE, RELEASED_HOLD, RELEASED_KINDS };

struct inode {
	struct table_link link;
	struct list in_lru;
	struct list in_busy; /* while open, being written, held or nameless */
	struct attr attr;    /* the latest known; mode is 0 if none is */
	struct buf extra;
	struct buf xattrs; /* see xattrs.h */
	bool valid;	   /* attr, map and the front's pages are under a lease */
	uint8_t leases;
	struct ranges ranges; /* of LEASE_RANGE */
	struct inode *cover;  /* the directory whose lease makes it valid */
	struct list in_cover;

	unsigned pins;
	unsigned requests; /* changes to it that the server is making for us */
	unsigned awaiting; /* calls that wait for a lease on it */
	unsigned granted;  /* those that have it, and must get to use it once */
	bool recalling;
	bool hold_doubted; /* see inode_rehold */
	/* Log positions: its last entry of any kind, and the last change other than a write. */
	uint64_t logged, edited, released[RELEASED_KINDS];
	uint64_t xattrs_edited;
	uint64_t cloned; /* attr.stored lacks that clone until it is committed */

	/* The front's part. */
	uint64_t references;
	int64_t handed;	     /* when the front last got it, or for a directory anything under its lease */
	int64_t attr_until;  /* when the last timeout that it got ends */
	uint64_t front_size; /* it takes the file to be at least this long */
	unsigned invalidating;
	uint32_t front_seed;  /* as it last got it by name, or 0. In a snapshot, that tells which one */
	uint32_t front_stamp; /* a digest of the size and mtime that it last got */
	bool from_stub;	      /* attr may have no more than its mode: see shed.h */
	bool pages_wrong;     /* since the front was last told to drop them */
	bool pages_noticed;   /* a thread will see to that */
	bool front_has_acl;   /* it may have one cached, which no timeout ends */
	bool front_acl_stale; /* that has outlived its lease: no timeouts until the front asks afresh */
	bool has_pages;
	bool filling;	      /* one open is giving the front its pages, or dropping old ones: others wait */
	bool pages_unchecked; /* kept without a lease: good if data_version is still pages_version */
	uint64_t pages_version;
	struct list files;
	unsigned writable_files;
	struct lockset locks;
	struct ledger_row *row; /* NULL until it is first noted in a ledger */
	uint32_t lock_rows;

	/* A directory's. */
	struct tree names;
	uint64_t listed;	     /* every name with a lower hash is in names */
	uint64_t freed_names_logged; /* see name_last_logged */
	struct sieve evicted;	     /* unless it is empty, every name that exists is known, or is in here */
	bool thinned;		     /* it has lost names to make room, and kept others since */
	struct list covered;
	unsigned misses; /* lookups that went to the server since another client last changed it */
	bool listing;	 /* a page is being fetched ahead of them */
	bool naming;	 /* one thread is changing its names */
	int lost_below;	 /* writes to a closed file under it were lost, and no rename has told of it */
	int64_t calm_at; /* names get no timeout before this */
	int64_t we_changed, they_changed; /* when we last asked for a change to its names, and others did */
	struct whereabouts *whereabouts;  /* NULL until the front gets it by name */
	struct adding *adding;		  /* NULL until we create a file in it without owning it */

	/* A file's. */
	struct tree map;   /* extents as the server has them; a gap is unknown */
	struct tree dirty; /* extents of runs, which lie over the map */
	struct list runs;  /* in the order written, until their pieces are committed */
	struct run *unlogged;
	/* Its size while it is valid, has no writes and has_pages is set, so that it can be read from its
	 * map alone. Whatever ends one of those must first set this to 0. */
	_Atomic uint64_t steady_size;
	uint64_t dirty_bytes;
	uint64_t stored_serial;	 /* of its latest run that is on a target */
	uint64_t closed_serial;	 /* runs up to this one were written before a close */
	uint64_t written_serial; /* runs after this one only rewrite what the file has, so nobody would miss
				    them */
	bool closed;		 /* since the first of its uncommitted changes */
	struct list in_closed;
	int64_t written;
	uint64_t turns;	    /* rises whenever its contents may have changed */
	int64_t compact_at; /* it is not compacted before this */
	bool writing;	    /* one thread is adding runs, or truncating */
	unsigned queued;    /* threads that wait for their turn at that */
	bool yielding;	    /* no write may start: the lease is being given back */
	unsigned losses;    /* times that buffered writes were thrown away */
	int unreported;	    /* a loss that no fsync has told of yet */
};

struct locker {
	uint64_t owner;
	uint8_t family;
};

/* Beside enum client_open_flag: the client is reading for itself, not for the front. */
#define OPEN_BY_CLIENT 0x100U
/* Only in a ledger: a sync of this handle has reported a loss. */
#define OPEN_TOLD 0x200U

/* Where the caps of a caller's own would be. */
struct cap_keys {
	uint64_t user, job;
};

struct client_file {
	struct list link;
	struct inode *inode;
	uint64_t dir; /* see client_file_dir */
	unsigned flags;
	_Atomic int error; /* writes or locks were lost; it stays until the handle is closed */
	struct locker *lockers;
	size_t locker_count;
	struct ledger_row *row; /* NULL without a ledger */
	uint32_t locker_rows;
	struct cap_keys user;	 /* zeroes until a paced call opens or uses it */
	bool at_hand;		 /* at the open, all its bytes were in memory */
	struct streams *streams; /* for read-ahead, under the shard's lock */
	struct stride stride;
	uint64_t ticket; /* see clones.h; 0 until one is asked for */
	/* The page of a listing that is being read. */
	struct buf page;
	uint64_t page_start, page_end;
};

struct change_log {
	uint64_t last, done; /* positions: appended, and committed */
	uint64_t changed;    /* of the last entry that is more than news of a lease */
	struct buf open;     /* the entries not yet in a batch */
	int64_t open_since;
	struct list batches; /* sent but not committed */
	struct list runs;    /* that are in it, in its order */
	size_t bytes;
};

/* With one MDT. A log position in an inode is one of the log of that inode's MDT. */
struct session {
	struct client *client;
	unsigned mdt;
	struct rpc_conn *conn; /* NULL between connections */
	struct managers servers;
	struct roster roster; /* as last heard */
	uint64_t id, epoch;
	uint64_t former;   /* the id before the last eviction */
	uint64_t takeover; /* not 0 until the server has heard that a new process has the session */
	int64_t term, renew_at, valid_until;
	int64_t heard, lost_at; /* when the server last spoke, and when the last connection ended */
	struct call *renewal;
	uint64_t next_call;
	struct list calls; /* unanswered, oldest first */
	struct list outbox;
	bool sending, courier_due;
	bool closing, closed; /* MDS_CLOSE has been sent, and has taken effect */
	struct thread *receiver;
	struct change_log log;
	uint64_t next_ino, end_ino;
	bool knows_quotas;
	bool answered; /* when last asked for the number of its inodes */
	uint64_t inodes;
};

struct writeback {
	struct pool *buffers;
	/* These never hold plain bytes: a socket may still send from one after its write has failed. */
	struct pool *ciphertexts;
	struct crew *senders;
	struct list open; /* chunks, oldest first */
	unsigned chunks, open_chunks;
	struct list segments;
	struct list loads; /* see loads.h */
	int load_error;
	struct list closed; /* inodes with unlogged runs from before a close, oldest close first */
	uint64_t serial;    /* of the latest run */
	uint64_t dirty_bytes;
	/* Chunks wait for their turn to be compressed, in order. */
	struct cond compress_turn;
	uint64_t tickets, served;
	unsigned compressing, payloads;
	uint32_t pack_target, frame_limit;
	int64_t *avoid_until; /* by target */
	uint32_t avoid_count;
	int64_t space;	   /* granted and unused; overheads may take it a little below 0 */
	uint64_t buffered; /* granted, and spoken for by bytes not yet on a target */
	int64_t space_used;
	bool asking;
	bool server_counts; /* the server may be counting some space as ours */
};

/* See accounts.h. */
struct accounts {
	bool in_force; /* there are limits */
	struct table by_owner;
	struct list all;
	bool asking;
	/* The mark: the latest run, and each log's last change, when amounts last began settling. */
	uint64_t mark_serial, mark_logs[MDTS_MAX];
	uint64_t told; /* the serial of the latest notice */
	bool told_of_everyone, notice_waits, obeying;
	int64_t lingering_until; /* before this, a refusal does not wait for removed files to be let go */
};

struct scout {
	struct crew *crew;
	struct table trails;
	struct list recent;
	struct list queue;	/* of trails with something to fetch, the most urgent first */
	struct list left;	/* of those that programs have left, until they come back */
	int64_t reviewed;	/* when trails were last sorted between the two */
	int64_t credit, earned; /* in bytes; the second since the scout last woke */
	int64_t visited;	/* when a program was last on a trail */
	unsigned listings;	/* under way */
	unsigned unvisited;	/* names fetched from directories that no program has yet come to */
	unsigned doubt;		/* that programs read more than a few files of each directory */
	bool running;
};

struct defrag {
	struct table files;
	struct scattered *first, *current;
};

struct memory {
	_Atomic uint64_t request_budget;
	int64_t wait_after;  /* calls do not wait for the cache to shrink before this */
	int64_t trim_after;  /* client_tidy's own */
	int64_t prune_after; /* NEVER if the front cannot */
	bool pruning;
	unsigned advising; /* calls that hold a batch of blocks for the disk cache */
};

struct client {
	struct lock lock;
	struct cond progress; /* anything that is waited for, other than a reply */
	struct client_config config;
	struct tunables tunables;
	char label[SESSION_LABEL_SIZE];
	uint64_t root, hash_key;
	struct buf root_layout;
	struct standing terms;
	_Atomic bool squashed;
	bool stopping;	 /* waits fail from now on */
	int64_t give_up; /* 0, or when opening or closing stops waiting for servers */
	int refusal;	 /* 0, or how calls fail now that the servers no longer admit the key */
	bool closing;	 /* each commit then puts that off */
	int unreported;

	/* The sessions live and die together. */
	unsigned mdts, next_spread;
	unsigned takeovers_due;
	uint64_t generation;	     /* rises with each eviction */
	_Atomic int64_t valid_until; /* the earliest of theirs */
	int64_t term;		     /* the shortest */
	int64_t rejoin_at;	     /* by then the front has nothing left of the evicted ones */
	struct crew *couriers;	     /* NULL with one MDT */
	uint64_t derived;	     /* what servers must write for clones, since that was last waited for */
	struct writeback writeback;
	struct accounts accounts;
	/* See flows.h and pace.h. */
	struct pacer *pacer; /* NULL until there has been a limit */
	_Atomic bool paced;
	struct lanes *lanes; /* NULL until there have been rivals: see lanes.h */
	_Atomic bool rivalled;
	bool pace_suspended;
	struct list changed; /* see pace_note_change */
	struct list sleepers;
	unsigned sleeper_count;
	struct list hurries;
	struct scans *scans; /* NULL until a command has scanned a directory */
	struct defrag defrag;
	struct shards shards;
	struct scout scout;
	struct targets *targets;
	struct cipher *_Atomic cipher; /* see encryption.h */
	struct line *lines;	       /* idle connections to the mover */
	unsigned line_count;
	struct cluster_map map;
	uint32_t target_count;
	uint64_t map_version;
	int64_t map_fetched;
	int64_t mdt_full_until; /* before this, edits that would take room there are refused */

	struct table inodes, names, whereabouts;
	struct list inode_lru, name_lru, busy;
	struct adding *addings;
	unsigned namers; /* threads that wait for their turn to change a directory's names */
	size_t cache_bytes, inodes_peak;
	struct stubs stubs;
	struct memory memory;
	struct diskcache *diskcache; /* NULL if there is none; fixed, so it needs no lock */

	const struct client_front *_Atomic front;
	unsigned front_calls;
	bool withholding;    /* the front gets no timeouts */
	int64_t stall_ended; /* when a notice to the front last timed out */
	struct crew *recallers, *notifiers;
	struct thread *keeper;
	struct cond keeper_work;
	int64_t keeper_due; /* it looks again by then */
	bool fetching_map;
	uint64_t bytes_written, requests, recalls;
	struct session sessions[MDTS_MAX];
};

#define EACH_SESSION(s, c) \
	/* NOLINTNEXTLINE(bugprone-macro-parentheses) */ \
	for (struct session *s = (c)->sessions; (s) < (c)->sessions + (c)->mdts; (s)++)

/* The MDT that has that inode or segment. */
static inline unsigned mdt_for(const struct client *c, uint64_t number)
{
	return mdt_of(number) < c->mdts ? mdt_of(number) : 0;
}

static inline struct session *session_for(struct client *c, uint64_t number)
{
	return &c->sessions[mdt_for(c, number)];
}

static inline struct address session_server(const struct session *s)
{
	return s->servers.at[s->servers.current];
}

static inline uint64_t ino_of(const struct inode *inode)
{
	return inode->link.key;
}

static inline const struct change_log *log_of(const struct client *c, const struct inode *inode)
{
	return &c->sessions[mdt_for(c, ino_of(inode))].log;
}

static inline bool on_same_mdt(const struct client *c, const struct inode *a, const struct inode *b)
{
	return mdt_for(c, ino_of(a)) == mdt_for(c, ino_of(b));
}

static inline bool is_dir(const struct inode *inode)
{
	return S_ISDIR(inode->attr.mode);
}

/*
 * state.h: what a metadata server keeps in memory for one epoch.
 *
 * One lock, mdt->lock, guards all of it, and is held in every function of this folder unless its
 * header says otherwise. It is never held across a commit or a socket call.
 */
#pragma once

#include "base/list.h"
#include "base/sys.h"
#include "base/table.h"
#include "engine/store.h"
#include "format/features.h"
#include "format/squash.h"
#include "mds/mds.h"
#include "rpc/loan_messages.h"

/* With less room than this for the engine, only what frees space is allowed. */
#define ENGINE_RESERVE (32 * MIB)

/* A handler's result when it must be run again later, from the start. */
#define PARKED 1

struct space {
	uint64_t available; /* on the targets at the last poll, less what may not take a frame */
	uint64_t granted;   /* to all sessions */
	uint64_t unpolled;  /* grants given back, and perhaps used, that no poll has seen */
	uint32_t frame_limit;
	bool targets_away;
	bool garbage_unsealed; /* the collector is waiting for a writer to seal */
	int64_t relief_until;  /* the mover expects to release data, if more room is needed */
	struct engine_space engine;
	size_t engine_unpolled; /* bytes committed since the committer last asked for that */
};

struct polled_target {
	struct target_usage usage;
	int64_t away_since; /* 0 if it answered, or has not been asked */
};

/* What the runner of jobs needs, and has told. */
struct upkeep {
	struct polled_target *polled; /* by target; it may be shorter than the map */
	uint32_t polled_count;
	uint64_t ticket; /* of the one claim that stands, or 0 */
	uint64_t makeshifts;
	bool placing_used;
	struct census census;
};

/* A group that another MDT is to commit, together with its own: see loans.h. */
struct handover {
	uint64_t group; /* 0 if there is none */
	int64_t patience;
	struct buf parcel; /* once the group is sealed, until it is taken */
	int verdict;	   /* 1 until the outcome is known */
};

/* Connections to the other MDTs, for one thread. */
struct envoys {
	struct rpc_conn *to[MDTS_MAX];
};

/* See migrate_warm. */
struct warming {
	uint64_t number; /* that the inode is to have */
	struct row_key at;
	int64_t spent; /* in this pass */
	unsigned passes;
	int result;
};

/* See usage_hold. */
struct held_usage {
	bool loaded;
	uint32_t id;
	struct usage_record count;
};

/* Where prune.c has got to. */
struct pruning {
	uint32_t epoch;
	uint64_t ino;
	unsigned table;
	struct row_key next;
};

/* See snapshots.h. */
struct snapshots {
	struct snapshot *all;
	unsigned count;
	uint8_t places[SNAPSHOTS_MAX + 1]; /* by slot: 1 more than its index, or 0 */
	uint64_t changed;		   /* the group that last changed them, or the policy */
	struct buf keys;		   /* allocations that last until the step ends */
	/* The leases that let a client change anything, those on doors, and those in snapshots. */
	struct list writing, doors, reading;
	size_t leases[SNAPSHOTS_MAX + 1]; /* of the last kind, by slot */
	bool clearing;			  /* for a cut: doors are not cacheable */
	bool cutting;			  /* nor is any write lease given */
	struct list held_back;		  /* requests that wait for that to end */
	struct pruning pruning;
	struct showing *showing; /* NULL unless a directory shows one: see showing.h */

	/* The first MDT's. */
	struct snapshot_policy policy;
	struct list orders; /* requests that wait for the coordinator */
	int64_t retry_at, look_at, complained;
	unsigned yields;
	struct list sizing; /* requests that wait for the counter */
	struct thread *counter;
	bool counting;
	unsigned counts_begun, counts_done;
	int count_error;
};

/* See rivals.h. */
#define MOVED_KEPT 4096

struct mdt {
	struct lock lock;
	/* Requests queue here for the lock, so that commits, replies and returning clients compete with one
	 * of them, not with thousands. */
	struct lock turnstile;
	const struct mds_config *config;
	unsigned index, count;
	struct store *store;
	struct engine_view *abroad; /* for the other MDTs' rows, until the step ends */
	struct grant_signer *signer;
	struct mdt_record record;
	struct buf scratch;
	struct buf orphaned; /* the inodes whose last names the log in hand has removed */
	bool holding_usage;
	struct held_usage usage[USAGE_KINDS];
	int64_t term;

	bool stopping;		    /* for good, or because a commit failed */
	uint64_t committed, wanted; /* groups */
	uint64_t fence;		    /* the group that ends a session; no reply may overtake it */
	int64_t commit_began;	    /* 0 while none is running */
	int64_t commit_took;	    /* the last one */
	bool committing;	    /* a thread has that job, and will look at wanted afterwards */
	int64_t confirmed;	    /* when the last that succeeded began */
	bool leaving;		    /* the next lets a standby take over at once */
	struct cond commit_work, commit_done;

	struct list sessions, channels;
	size_t session_count;
	struct list stalled;	 /* channels whose next message awaits a commit */
	size_t reclaiming;	 /* sessions yet to come back in this epoch */
	struct list after_grace; /* requests that wait for them */
	struct list runnable;	 /* requests */
	struct table objects, leases, recalls;
	uint64_t serial; /* for recalls and garbage rows; its high bits are the epoch */

	struct space space;
	struct quotas *quotas;
	struct caps *caps; /* NULL but on the first MDT */
	struct upkeep upkeep;
	struct mdt_activity *activity;
	struct cluster_map map;
	uint64_t frees_noted, frees_done; /* equal once the collector has nothing left to do */
	bool collect_now;
	struct cond collect_work, tick;
	struct targets *targets;
	uint64_t written;      /* bytes, in this epoch */
	struct check *check;   /* the latest, running or not */
	struct backup *backup; /* likewise */
	struct news *news;     /* NULL until the mover asks for it */
	struct thread *committer, *collector, *ticker;
	struct snapshots snapshots;

	/* See terms.h and confine.h. */
	struct squash_history *squash; /* NULL if it has never been set */
	int64_t squash_due;
	bool had_confined;
	uint64_t moves; /* counts the changes that could take an inode out of a directory's tree */

	/* The rest is for joint changes, and for several MDTs. */
	struct loan *loan; /* there is one at a time */
	struct handover handover;
	bool parting;	     /* its turn is about to end, so it lends nothing more */
	bool coordinating;   /* some lender may be waiting for a verdict */
	struct scope *scope; /* during a step that plans or applies a joint change */
	struct list joints;  /* requests that wait for the coordinator, which only the first MDT has */
	struct cond joint_work;
	struct thread *coordinator;
	struct envoys borrowing, collecting, mending;
	struct warming warming;
	uint64_t *moved; /* NULL, or a ring of the last files that have gone to another MDT */
	size_t moved_count;
};

/* Whether that inode, segment or session is this MDT's. */
static inline bool mdt_has(const struct mdt *m, uint64_t number)
{
	return m->count == 1 || mdt_of(number) == m->index;
}

/* Before the first use of a feature. Only the first MDT can say so. */
static inline int mdt_require(const struct mdt *m, uint64_t feature)
{
	return m->config->require ? m->config->require(m->config->context, feature) : 0;
}

/* See quotas.h. */
struct session_quota {
	struct list holdings;
	size_t count;
	uint64_t told, heard; /* the serials of notices */
	int64_t owing_since;  /* an answer to one */
	bool too_old;	      /* its client knows nothing of quotas */
};

/* For a confined session's leases on what has left its directory. */
struct lease_search {
	size_t left;
	uint64_t moves; /* the MDT's, as it began */
	int64_t next;
	bool due;
};

struct session {
	struct list link;
	uint64_t id;
	uint64_t known_as; /* to administrators: its client's session with the first MDT, once it has said */
	struct session_record record;
	struct channel *channel; /* NULL while disconnected */
	int64_t renewed;
	int64_t look_after; /* while disconnected: when next to see whether its process has ended */
	bool reclaiming;    /* its leases from an earlier epoch are not known yet */
	bool banished;	    /* it may not come back, and will end when its leases are surely unused */
	bool inheriting;    /* a new process has it, and has yet to say which holds it needs */
	bool limited;	    /* by its terms, which are known once it has connected */
	struct standing terms;
	uint64_t first_setting; /* the serial of the root squash as it began, or 0 */
	uint64_t last_number;	/* of a grant that is known to be its key's */
	struct lease_search search;
	uint64_t takeover;
	uint64_t last_group;   /* of its log */
	uint64_t answers_from; /* no stored answer has a lower id */
	uint64_t space;
	struct session_quota quota;
	struct list leases; /* oldest first */
	size_t lease_count, write_leases;
	struct list recalls;  /* sent to it and not yet answered */
	struct list requests; /* parked or runnable */
	size_t request_count;
};

struct request {
	struct list in_session;
	struct list in_queue;	 /* of whatever it waits for; in none while it waits for recalls */
	struct session *session; /* NULL once abandoned: it then only waits for its recalls */
	enum mds_op op;
	uint64_t id;
	int64_t came; /* 0 unless a client sent it */
	struct buf body;
	struct mds_request args; /* points into body */
	struct list barriers;
	struct list recalls;
	int64_t yields_until; /* when a lock or a joint change stops giving way to others; 0 if it never has
			       */
	unsigned yields;      /* how often a joint change has */
	uint64_t drained;     /* the session whose closes a lock request has waited for */
	int refusal;	      /* of a joint change, by the coordinator; of a loan, by a client */
	struct slice graft;   /* of a joint change or a loan that is the mover's; it points into body */
	/* Built afresh on each run. */
	struct mds_reply reply;
	struct buf updates, text;
	uint64_t leased_dir; /* the last one that updates grants */
	bool urgent;	     /* the reply need not wait for news of the session's own log */
};

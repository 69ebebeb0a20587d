/*
 * links.h: pooled connections to storage servers. Thread-safe.
 *
 * Connections are made in the background, so several servers can be dialled at once and a caller
 * can stop waiting. A server that has let a call time out is silent: until a connection to it
 * succeeds or is refused, callers fail at once while one dial at a time probes it.
 */
#pragma once

#include "base/list.h"
#include "rpc/conn.h"

struct links;
/* One address. It lives as long as its links. */
struct peer;

struct link {
	struct rpc_conn *conn;
	struct buf body; /* the borrower's scratch space */
	size_t moved;	 /* bytes by which to judge the link's speed, if the borrower wants that */
	bool misled;	 /* the server there does not have the target that was wanted */
	/* The rest is the pool's. */
	struct peer *peer;
	struct list member;
	uint64_t generation;
	int64_t since;	  /* it became idle, or was borrowed */
	unsigned company; /* links borrowed from its peer at that time, with itself */
};

/* Copies key. */
struct links *links_new(const struct key *key);
/* Nothing may be borrowed. Waits for dials in progress. */
void links_free(struct links *l);
struct peer *links_peer(struct links *l, const struct address *at);
const struct address *peer_address(const struct peer *p);
/* Failing to reach it is no news. */
void peer_set_optional(struct peer *p);
/* A rank, lower for a peer with which a transfer should end sooner. With trial, an idle peer that has
 * not been measured lately comes first. */
int64_t peer_outlook(const struct peer *p, bool trial);
/* Whether it is silent, or the last dial failed. */
bool peer_down(const struct peer *p);
/* When it last finished an exchange. */
int64_t peer_heard(const struct peer *p);
/* How long a MiB has lately taken; 0 if that is not known. The slower it is, the longer that is believed. */
int64_t peer_cost(const struct peer *p);
/* Takes it for silent. With cut, the calls that are waiting for it fail too. */
void peer_give_up(struct peer *p, bool cut);
/* Closes connections idle for 30 seconds. */
void links_tidy(struct links *l);
/* Breaks borrowed links, and makes link_borrow fail with -ESHUTDOWN. */
void links_shutdown(struct links *l);

/* Starts dialling, without waiting, unless count links to p are idle or on their way. */
void links_prepare(struct links *l, struct peer *p, unsigned count);
/* 0, -ESHUTDOWN or -EHOSTUNREACH. deadline may be NEVER, since a dial has a timeout of its own. */
int link_borrow(struct links *l, struct peer *p, int64_t deadline, struct link **out);
/* For a link with no reply outstanding. */
void link_return(struct link *link);
/* Closes a link whose replies are no longer wanted, and holds nothing against its peer. */
void link_abandon(struct link *link);
/* Closes a link that failed with error, and the others to its peer that are as old.
 * Returns whether a new link is worth trying. */
bool link_fail(struct links *l, struct link *link, int error);
/* What a call that found no working link reports: -ESHUTDOWN or -EHOSTUNREACH. */
int links_error(struct links *l);

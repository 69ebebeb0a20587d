/*
 * roster.h: the metadata servers that share an engine, and following the one that is active.
 * Each MDT has its own roster, of the same servers.
 */
#pragma once

#include "rpc/conn.h"

#define ROSTER_MAX 12
#define ROSTER_ENCODED_MAX (2 + ROSTER_MAX * (sizeof(struct address) + 5))
#define MANAGERS_MAX 20

enum server_state { SERVER_ACTIVE = 1, SERVER_STANDBY, SERVER_SILENT };

/* The active server comes first, and silent ones last. It is empty where the engine is not shared. */
struct roster {
	uint8_t hazards; /* enum engine_hazard */
	uint8_t count;
	struct roster_entry {
		struct address address;
		uint8_t state;
	} servers[ROSTER_MAX];
};

void wire_roster(struct wire *w, struct roster *r);
/* No bytes at all are an empty roster. *out is empty after -EBADMSG. */
int roster_decode(struct slice bytes, struct roster *out);
/* As rpc_connect, to one of the server's MDTs. If it is that MDT's standby, the first answer will say so. */
int mdt_connect(const struct address *server, unsigned mdt, const struct key *key, int64_t timeout,
		struct rpc_conn **out, struct fault *f);
/* Asks any metadata server, over a connection of its own. */
int roster_fetch(const struct address *server, const struct key *key, int64_t timeout, struct roster *out);

/* Where the manager and metadata server may be: the addresses that were given, then those learnt. */
struct managers {
	struct address at[MANAGERS_MAX];
	size_t given, count, current;
	bool alone; /* the last to answer had an empty roster */
};

/* Returns the index of a, which is added if need be, in place of the oldest learnt one if there is no room.
 */
size_t managers_add(struct managers *m, const struct address *a);
/* Adds the roster's servers. With follow, makes its active one the current. Otherwise that stays. */
void managers_learn(struct managers *m, const struct roster *r, bool follow);

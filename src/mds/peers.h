/* peers.h: the metadata servers of a shared engine, each of which keeps changing a row of its own. */
#pragma once

#include "engine/engine.h"
#include "rpc/roster.h"

#define PEER_KEY_PREFIX "Fserver" /* and then the MDT and the server */

struct peer {
	uint64_t id;
	struct address address;
	uint64_t epoch; /* that it is serving, or 0 */
	uint64_t pulse;
	int64_t silent_for; /* not stored */
};

/* Those that serve one MDT, or stand by for it. A zeroed one is the first MDT's, and empty. */
struct peers {
	uint8_t mdt;
	struct peer *all;
	size_t count;
};

void wire_peer(struct wire *w, struct peer *p);
/* Reads the rows again. Those that have not changed have been silent for that much longer. */
int peers_read(struct peers *p, struct engine_view *v, int64_t elapsed);
/* How long ago a server last showed that it was serving that epoch, or NEVER. */
int64_t peers_silence(const struct peers *p, uint64_t epoch);
void peers_free(struct peers *p);
/* Stores self's row with a new pulse, and erases those that have long been silent. */
int peers_beat(const struct peers *p, struct engine *e, struct peer *self);
int peers_leave(const struct peers *p, struct engine *e, const struct peer *self);
/* Fills in the roster's servers. active may be 0. */
void peers_list(const struct peers *p, uint64_t active, struct roster *out);

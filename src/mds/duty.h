/*
 * duty.h: taking turns at serving one MDT of a shared engine. With the first goes the manager.
 *
 * The active server commits several times a second. A standby that sees no sign of it for a while
 * takes the next epoch, which makes every later commit of the other fail. Nothing's safety depends on
 * how soon it does: the new epoch waits for the sessions of the old, as after any restart.
 *
 * An MDT goes to the server that has the fewest, and one that has two more than another gives one up.
 */
#pragma once

#include "mds/mds.h"

#define DUTY_WITHDRAWS_WITHIN (2 * SECOND)

struct duty;

struct duty_roles {
	struct mds *mds;
	rpc_handler *serve_manager;
	void *manager;
};

struct duty_config {
	struct engine *engine; /* borrowed */
	unsigned index, count; /* as in mds_config */
	uint64_t id;	       /* not 0; the same each time that this server starts */
	struct address address;
	int64_t lease_term; /* as in mds_config */
	/* Opens any manager on fenced, and the metadata server with turn. Both last until end, which is
	 * called even after a failure. */
	int (*begin)(void *context, struct engine *fenced, struct mds_turn *turn, struct duty_roles *out,
		     struct fault *f);
	void (*end)(void *context);
	void *context;
};

/* Returns as the active server, if no other is, or else as a standby. */
int duty_open(const struct duty_config *config, struct duty **out, struct fault *f);
/* The rpc_handlers for RPC_MGS and RPC_MDS, whose context is the duty. A standby answers -EREMOTE. */
void duty_serve_manager(void *context, struct rpc_conn *c);
void duty_serve_metadata(void *context, struct rpc_conn *c);
/* Appends the encoded roster. context is the duty. */
void duty_roster(void *context, struct buf *out);
/* As mds_sync_clients. From then on it takes no new turn. */
void duty_wind_down(struct duty *d);
/* As mds_withdraw. */
void duty_withdraw(struct duty *d, int64_t deadline);
/* The address of the server that was active when last seen. False if there was none. */
bool duty_locate(struct duty *d, struct address *out, bool *ours);
/* Those of the engine, when last seen. */
uint8_t duty_hazards(struct duty *d);
/* After the rpc server has stopped. A standby then takes over at once. NULL is allowed.
 * It sets *engine_away if it finds so, and does not wait for the engine again if that was set. */
void duty_close(struct duty *d, bool *engine_away);

/* A sentence on the worst of these engine_hazards, or NULL if there is none. */
const char *duty_warning(uint8_t hazards);

/*
 * takeover.h: carrying a client on in another process.
 *
 * A client that is given a ledger keeps in it, at every moment, what a successor needs: its session, the
 * inodes that the front refers to, its handles and locks, and which changes are not yet committed. The
 * ledger lies in memory that outlives the process, so an upgrade is a crash at a well-chosen moment.
 */
#pragma once

#include "client/files.h"

#define LEDGER_SLAB_SIZE ((size_t)256 << 10)

/* Returns that slab, the same for every process and zeroed at first; or NULL. */
typedef void *ledger_map(void *context, uint32_t slab);

/* Only reads, so the ledger's client may still be running. On 0 the caller frees *out after the client. */
int ledger_open(ledger_map *map, void *context, struct ledger **out, struct fault *f);
/* Leaves the slabs to the caller. NULL is allowed. */
void ledger_free(struct ledger *l);

/* Marks f as the answer to the front's request, and returns a name for it that successors know too.
 * Request 0 withdraws it: a successor closes such a handle. Needs a ledger, and takes no lock. */
uint64_t client_file_publish(struct client_file *f, uint64_t request);
/* The handle of that name, which must be open. Takes no lock. */
struct client_file *ledger_file(const struct ledger *l, uint64_t name);
/* Whether it still is, for a close that a predecessor may have done. */
bool client_file_is_published(struct client *c, uint64_t name);
/* Whether a sync of it has reported a loss. That happens once, and a crash may have cut the report off. */
bool client_file_was_told(struct client *c, uint64_t name);
/* Closes the handle, if any, that a predecessor opened for a request but never handed to the front. */
void client_close_undelivered(struct client *c, uint64_t request);

/* Whether a successor with this configuration could talk to the metadata server now. */
int client_check_server(const struct client_config *config, struct fault *f);
/* Stops or resumes giving the front timeouts, which a successor must wait out. Returns when the last ends. */
int64_t client_withhold_timeouts(struct client *c, bool withhold);
/* As client_sync, but leaves earlier losses to be reported. */
int client_settle(struct client *c);

/* Makes a client out of config->ledger, whose last one has ended. Handles that lost writes with it give
 * -EIO. Waits for nothing; set the front, and then call client_rejoin. */
struct client *client_resume(const struct client_config *config);
/* Frees a resumed client that has not rejoined. */
void client_abandon(struct client *c);
/* Takes back what the front has cached, and then takes over the session, in the background. Calls wait
 * for that as they do for any absent server. */
int client_rejoin(struct client *c, struct fault *f);

/* The process in the configuration has ended, and this one stands for the session from now on. */
void client_stand_alone(struct client *c);

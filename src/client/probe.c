#include "client/probe.h"

#include "client/wait.h"

int client_probe(struct client *c, struct probe p, uint64_t *rate)
{
	lock_take(&c->lock);
	unlock_to_block(c);
	return probe_targets(c->targets, p, rate);
}

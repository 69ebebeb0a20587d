/* probe.h: a probe of the targets, over this client's connections. */
#pragma once

#include "rpc/probe.h"

struct client;

/* As probe_targets. */
int client_probe(struct client *c, struct probe p, uint64_t *rate);

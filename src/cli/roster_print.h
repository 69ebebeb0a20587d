/* roster_print.h: the servers of a shared engine, and its hazards, as sheen status shows them. */
#pragma once

#include "client/client.h"
#include "rpc/roster.h"

#include <jansson.h>

/* Prints a line for each server but the active one, and any warning. */
void roster_print(const struct roster *r, const struct client_mdts *mdts);
/* Adds "engine" and "warnings" to report. */
void roster_report(json_t *report, const struct roster *r);

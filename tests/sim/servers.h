/* servers.h: one manager with its metadata server, and two storage servers. Each restarts by itself. */
#pragma once

#include "sim/world.h"

#define SERVERS 3
#define TARGETS 3
#define STANDBY SERVERS /* the index of a second metadata server, if the engine is shared */
#define MANAGER_HOST "mds"
#define STANDBY_HOST "mds2" /* to be cut off from the first is to be cut off from both */

enum ending { STOPPED, KILLED, POWERED_OFF };

/* Formats them, and returns once every target has joined. */
void servers_start(void);
/* The index of the metadata server that last began a turn. */
unsigned server_active(void);
/* Server 0 is the first metadata server. */
struct node *server_node(unsigned index);
void server_end(unsigned index, enum ending how);
/* Kills the target's server, which comes back without it. */
void server_lose_target(unsigned target);
/* On all the targets. */
unsigned servers_segment_files(void);

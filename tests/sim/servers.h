/* servers.h: one manager with its metadata server, and two storage servers. Each restarts by itself. */
#pragma once

#include "sim/world.h"

#define SERVERS 3
#define MANAGER_HOST "mds"

enum ending { STOPPED, KILLED, POWERED_OFF };

/* Formats them, and returns once every target has joined. */
void servers_start(void);
/* Server 0 is the metadata server. */
struct node *server_node(unsigned index);
void server_end(unsigned index, enum ending how);
/* On all the targets. */
unsigned servers_segment_files(void);

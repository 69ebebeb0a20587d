#include "client/fetch.h"

#include "client/wait.h"

void fetch_blocks(struct client *c, struct target_read *reads, size_t count)
{
	wait_watch_sockets(c, true);
	targets_read(c->targets, reads, count);
	wait_watch_sockets(c, false);
}

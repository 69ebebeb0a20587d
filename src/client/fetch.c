#include "client/fetch.h"

void fetch_blocks(struct client *c, struct target_read *reads, size_t count)
{
	targets_read(c->targets, reads, count);
}

#include "client/fetch.h"

#include "client/diskcache.h"
#include "client/wait.h"

static void fetch_remote(struct client *c, struct target_read *reads, size_t count)
{
	wait_watch_sockets(c, true);
	targets_read_any(c->targets, reads, count);
	wait_watch_sockets(c, false);
}

void fetch_blocks(struct client *c, struct target_read *reads, size_t count)
{
	if (!c->diskcache) {
		fetch_remote(c, reads, count);
		return;
	}
	struct target_read *missed = mem_resize(NULL, count, sizeof(*missed));
	size_t misses = 0;

	diskcache_read(c->diskcache, reads, count);
	for (size_t i = 0; i < count; i++)
		if (reads[i].result < 0)
			missed[misses++] = reads[i];
	if (misses)
		fetch_remote(c, missed, misses);
	for (size_t i = 0, n = 0; n < misses; i++)
		if (reads[i].result < 0 && (reads[i] = missed[n++]).result == 0)
			diskcache_offer(c->diskcache, &reads[i]);
	free(missed);
}

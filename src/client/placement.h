/* placement.h: putting a chunk into a segment, on the targets that it prefers or on others. */
#pragma once

#include "client/chunks.h"

struct segment {
	struct list link;
	uint64_t id; /* 0 while the server is naming it */
	uint64_t owner, generation;
	unsigned mdt;
	struct copies copies;
	struct placing placing;
	uint32_t end;
	struct grant grant;
	int64_t opened;
	unsigned chunks; /* that are in it and still have runs; it is sealed after the last */
	bool closed, doubtful;
};

/* May wait, for as long as targets are away. On 0, k->segment is set unless no run needs k any more. */
int placement_store(struct client *c, struct chunk *k);
/* A chunk that was stored there is finished with. */
void placement_done(struct client *c, struct segment *s);
/* Where new small files start. */
uint32_t placement_pack_target(const struct client *c);
/* No more frames go into segments that are old, or into any. */
void placement_close_old(struct client *c, int64_t now);
void placement_close_all(struct client *c);

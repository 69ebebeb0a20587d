/* placing.h: what a segment asks of the targets that hold it, and which of them suit it best. */
#pragma once

#include "format/piece.h"

struct placing {
	uint8_t mirrors; /* how many copies; 0 is one too */
	bool zoned;	 /* each in a zone of its own */
	char pool[POOL_NAME_SIZE];
};

static inline unsigned placing_copies(const struct placing *p)
{
	return p->mirrors ? p->mirrors : 1;
}

/* One copy, anywhere. */
static inline bool placing_plain(const struct placing *p)
{
	return p->mirrors <= 1 && !p->pool[0];
}

bool placing_equal(const struct placing *a, const struct placing *b);
void wire_placing(struct wire *w, struct placing *p);

#define TARGET_UNFIT (-1)

struct chooser {
	const struct cluster_map *map;
	const struct placing *placing;
	/* What it costs to have the nth copy there, or TARGET_UNFIT. */
	int64_t (*cost)(const void *context, uint32_t target, unsigned nth);
	const void *context;
	struct copies present; /* these count as in the pool, and come before any cost */
};

/* Takes one target after another: in the pool if it can; then in another zone, if that is asked for; on
 * another server; on another host; and then the cheapest. Gives fewer than are asked for, or none, only
 * if no more are fit. */
struct copies copies_choose(const struct chooser *c);
/* 0 if the copies are as far apart as p asks, and more for each thing that two of them share. */
unsigned copies_crowding(const struct cluster_map *m, const struct placing *p, const struct copies *c);
/* Whether they are too few, or the map's active targets could hold them farther apart. */
bool copies_makeshift(const struct cluster_map *m, const struct placing *p, const struct copies *c);

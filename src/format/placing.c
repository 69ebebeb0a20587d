#include "format/placing.h"

#include <string.h>

/* Each outweighs all of those before it, over every pair of copies. */
enum { SAME_HOST = 1, SAME_SERVER = 8, SAME_ZONE = 64, OUTSIDE_POOL = 512 };

bool placing_equal(const struct placing *a, const struct placing *b)
{
	return placing_copies(a) == placing_copies(b) && a->zoned == b->zoned &&
	       strcmp(a->pool, b->pool) == 0;
}

void wire_placing(struct wire *w, struct placing *p)
{
	wire_u8(w, &p->mirrors);
	wire_bool(w, &p->zoned);
	wire_pool_name(w, p->pool);
	wire_require(w, p->mirrors <= COPIES_MAX);
}

/* Of target with the first count of c. */
static unsigned crowding(const struct cluster_map *m, const struct placing *p, const struct copies *c,
			 unsigned count, uint32_t target)
{
	unsigned sum = 0;

	for (unsigned i = 0; i < count; i++) {
		if (target >= m->count || c->target[i] >= m->count)
			continue;
		const struct cluster_target *a = &m->targets[target], *b = &m->targets[c->target[i]];

		sum += strcmp(a->address.host, b->address.host) == 0 ? SAME_HOST : 0;
		sum += cluster_same_server(a, b) ? SAME_SERVER : 0;
		sum += p->zoned && strcmp(a->zone, b->zone) == 0 ? SAME_ZONE : 0;
	}
	return sum;
}

unsigned copies_crowding(const struct cluster_map *m, const struct placing *p, const struct copies *c)
{
	unsigned sum = 0;

	for (unsigned i = 1; i < c->count; i++)
		sum += crowding(m, p, c, i, c->target[i]);
	return sum;
}

static bool add_best(const struct chooser *c, uint64_t pool, struct copies *chosen)
{
	unsigned least_penalty = 0;
	int64_t least_cost = TARGET_UNFIT;

	for (uint32_t target = 0; target < c->map->count; target++) {
		int64_t cost = copies_have(chosen, target) ? TARGET_UNFIT
							   : c->cost(c->context, target, chosen->count);

		if (cost < 0)
			continue;
		bool present = copies_have(&c->present, target);
		bool outside = !present && (c->map->targets[target].pools & pool) != pool;
		unsigned penalty = crowding(c->map, c->placing, chosen, chosen->count, target) +
				   (outside ? OUTSIDE_POOL : 0);

		penalty = 2 * penalty + !present;
		if (least_cost < 0 || penalty < least_penalty ||
		    (penalty == least_penalty && cost < least_cost)) {
			least_penalty = penalty;
			least_cost = cost;
			chosen->target[chosen->count] = (uint16_t)target;
		}
	}
	chosen->count += least_cost >= 0;
	return least_cost >= 0;
}

struct copies copies_choose(const struct chooser *c)
{
	uint64_t pool = cluster_pool_bit(c->map, c->placing->pool);
	struct copies chosen = {0};

	while (chosen.count < placing_copies(c->placing) && add_best(c, pool, &chosen))
		;
	return chosen;
}

static int64_t free_if_active(const void *map, uint32_t target, unsigned nth)
{
	(void)nth;
	return ((const struct cluster_map *)map)->targets[target].state == TARGET_ACTIVE ? 0 : TARGET_UNFIT;
}

bool copies_makeshift(const struct cluster_map *m, const struct placing *p, const struct copies *c)
{
	if (placing_copies(p) == 1)
		return false;
	struct copies best = copies_choose(&(struct chooser){m, p, free_if_active, m, *c});

	return c->count < placing_copies(p) || copies_crowding(m, p, &best) < copies_crowding(m, p, c);
}

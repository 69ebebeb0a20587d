/* stripe.h: one component of a layout with its defaults filled in, as layout_place sees it. */
#pragma once

#include "format/layout.h"

#define STRIPE_UNIT (64u << 10) /* stripe sizes and component ends are multiples of this */
#define STRIPE_SIZE_DEFAULT (1u << 20)
#define STRIPE_COUNT_DEFAULT 1

uint32_t stripe_size(const struct layout_component *c);
/* How many targets c spreads over: 0 on the MDT, and no more than exist unless they are listed. */
uint32_t stripe_count(const struct layout_component *c, uint32_t target_count);
/* The target of the bytes at stripe * stripe_size() in the file, were they in component index.
 * That component is not on the MDT, and target_count is not 0. */
uint32_t stripe_target(const struct layout *l, unsigned index, uint32_t seed, uint32_t target_count,
		       uint64_t stripe);
/* Both, over a map's pools and active targets. */
uint32_t stripe_count_in(const struct layout_component *c, const struct cluster_map *map);
uint32_t stripe_target_in(const struct layout *l, unsigned index, uint32_t seed,
			  const struct cluster_map *map, uint64_t stripe);

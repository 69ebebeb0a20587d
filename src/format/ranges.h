/* ranges.h: a set of byte ranges, merged where they touch. A zeroed set is empty. */
#pragma once

#include "base/tree.h"

#include <stdbool.h>
#include <stdint.h>

struct range {
	struct tree_node node;
	uint64_t start, end;
};

struct ranges {
	struct tree tree;
};

/* All ranges are [start, end), and not empty. */
void ranges_add(struct ranges *set, uint64_t start, uint64_t end);
bool ranges_cover(const struct ranges *set, uint64_t start, uint64_t end);
bool ranges_overlap(const struct ranges *set, uint64_t start, uint64_t end);
void ranges_clear(struct ranges *set);
/* The first range that ends after offset, or NULL. */
const struct range *ranges_from(const struct ranges *set, uint64_t offset);
/* The range after previous, or the first if that is NULL. */
const struct range *ranges_next(const struct ranges *set, const struct range *previous);

#include "format/ranges.h"

#include "base/mem.h"

static struct range *range_of(const struct tree_node *node)
{
	return node ? CONTAINER_OF(node, struct range, node) : NULL;
}

static int compare_end(const void *key, const struct tree_node *node)
{
	uint64_t end = *(const uint64_t *)key, other = range_of(node)->end;

	return (end > other) - (end < other);
}

static struct range *first_reaching(const struct ranges *set, uint64_t end)
{
	return range_of(tree_seek(&set->tree, &end, compare_end));
}

void ranges_add(struct ranges *set, uint64_t start, uint64_t end)
{
	struct range *r;

	while ((r = first_reaching(set, start)) && r->start <= end) {
		start = MIN(start, r->start);
		end = MAX(end, r->end);
		tree_remove(&set->tree, &r->node);
		free(r);
	}
	r = mem_zalloc(sizeof(*r));
	r->start = start;
	r->end = end;
	tree_add(&set->tree, &r->node, &end, compare_end);
}

bool ranges_cover(const struct ranges *set, uint64_t start, uint64_t end)
{
	const struct range *r = first_reaching(set, end);

	return r && r->start <= start;
}

bool ranges_overlap(const struct ranges *set, uint64_t start, uint64_t end)
{
	const struct range *r = ranges_from(set, start);

	return r && r->start < end;
}

void ranges_clear(struct ranges *set)
{
	for (struct range *r; (r = range_of(tree_first(&set->tree)));) {
		tree_remove(&set->tree, &r->node);
		free(r);
	}
}

const struct range *ranges_from(const struct ranges *set, uint64_t offset)
{
	return first_reaching(set, offset + 1);
}

const struct range *ranges_next(const struct ranges *set, const struct range *previous)
{
	return range_of(previous ? tree_next(&previous->node) : tree_first(&set->tree));
}

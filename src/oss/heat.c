#include "oss/heat.h"

#include "base/hash.h"

#include <stdatomic.h>

#define HOT_AFTER 3U  /* reads */
#define COUNT_MASK 3U /* of a slot; the rest is a tag */
#define WAYS 8U /* slots that a region may be in: two that had to share one would keep each other cold */

struct record {
	_Atomic uint32_t *slot;
	uint32_t tag, count;
};

/* A region that is not remembered gets an unused slot, or else one by chance. */
static struct record look_up(struct heat *h, const struct frame_ref *frame, uint32_t block)
{
	uint64_t region = (uint64_t)frame->offset << 32 | block / HEAT_REGION_BLOCKS;
	uint64_t hash = hash_keyed(frame->segment, &region, sizeof(region));
	_Atomic uint32_t *set = &h->slots[hash % (HEAT_SLOTS / WAYS) * WAYS];
	uint32_t tag = (uint32_t)(hash >> 32) & ~COUNT_MASK;

	for (unsigned i = 0; i < WAYS; i++) {
		uint32_t was = atomic_load_explicit(&set[i], memory_order_relaxed);

		if (!was || (was & ~COUNT_MASK) == tag)
			return (struct record){&set[i], tag, was & COUNT_MASK};
	}
	return (struct record){&set[((hash >> 32) + block) % WAYS], tag, 0};
}

static bool beside_hot(struct heat *h, const struct frame_ref *frame, uint32_t block)
{
	return look_up(h, frame, block + HEAT_REGION_BLOCKS).count == HOT_AFTER ||
	       (block >= HEAT_REGION_BLOCKS &&
		look_up(h, frame, block - HEAT_REGION_BLOCKS).count == HOT_AFTER);
}

enum warmth heat_note(struct heat *h, const struct frame_ref *frame, uint32_t block)
{
	struct record r = look_up(h, frame, block);

	if (r.count == HOT_AFTER)
		return REGION_HOT;
	r.count = beside_hot(h, frame, block) ? HOT_AFTER : r.count + 1;
	atomic_store_explicit(r.slot, r.tag | r.count, memory_order_relaxed);
	return r.count == HOT_AFTER ? REGION_TURNED_HOT : REGION_COLD;
}

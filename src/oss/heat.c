#include "oss/heat.h"

#include "base/hash.h"

#include <stdatomic.h>

#define HOT_AFTER 3U  /* reads */
#define COUNT_MASK 3U /* of a slot; the rest is a tag */

enum warmth heat_note(struct heat *h, const struct frame_ref *frame, uint32_t block)
{
	uint64_t region = (uint64_t)frame->offset << 32 | block / HEAT_REGION_BLOCKS;
	uint64_t hash = hash_keyed(frame->segment, &region, sizeof(region));
	_Atomic uint32_t *slot = &h->slots[hash % HEAT_SLOTS];
	uint32_t tag = (uint32_t)(hash >> 32) & ~COUNT_MASK;
	uint32_t was = atomic_load_explicit(slot, memory_order_relaxed);
	uint32_t count = (was & ~COUNT_MASK) == tag ? was & COUNT_MASK : 0;

	if (count == HOT_AFTER)
		return REGION_HOT;
	atomic_store_explicit(slot, tag | ++count, memory_order_relaxed);
	return count == HOT_AFTER ? REGION_TURNED_HOT : REGION_COLD;
}

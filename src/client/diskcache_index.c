/* Where the disk cache's records are: a chained hash table whose entries live with their zones. */
#include "client/diskcache_state.h"

#define PLACE_BITS 10
#define FORGOTTEN ZONE_CELLS

_Static_assert(ZONE_CELLS <= 1 << PLACE_BITS, "an id must be able to name each record of a zone");
_Static_assert(DISKCACHE_SIZE_MAX / ZONE_SIZE < UINT32_MAX >> PLACE_BITS, "and each zone");

static struct zone *zone_of(const struct diskcache *d, uint32_t id)
{
	return &d->zones[(id - 1) >> PLACE_BITS];
}

static struct cache_entry *entry_of(const struct diskcache *d, uint32_t id)
{
	return &zone_of(d, id)->entries[(id - 1) % (1 << PLACE_BITS)];
}

static uint32_t *bucket_of(const struct diskcache *d, uint64_t span)
{
	return &d->buckets[span % d->bucket_count];
}

static uint32_t blocks_of(const struct cache_entry *e)
{
	return e->last - e->first + 1U;
}

void index_add(struct diskcache *d, struct zone *z, const struct zone_record *r)
{
	uint32_t *bucket = bucket_of(d, r->span);

	z->entries = mem_resize(z->entries, z->count + 1, sizeof(*z->entries));
	z->entries[z->count] = (struct cache_entry){r->span, *bucket, r->cell, r->first, r->last};
	*bucket = (zone_number(d, z) << PLACE_BITS) + ++z->count;
	z->live += record_blocks(r);
	d->status.used += (uint64_t)record_blocks(r) * FRAME_BLOCK;
	d->entries++;
}

bool index_find(const struct diskcache *d, const struct block_address *at, struct found *out)
{
	uint64_t span = span_of(at);
	uint32_t block = at->block % SPAN_BLOCKS;

	out->count = 0;
	for (uint32_t id = *bucket_of(d, span); id; id = entry_of(d, id)->next) {
		const struct cache_entry *e = entry_of(d, id);

		if (e->span == span && e->first <= block && e->last >= block + out->count)
			*out = (struct found){zone_number(d, zone_of(d, id)), e->cell + block - e->first,
					      e->last + 1 - block};
	}
	return out->count > 0;
}

static void unlink_entry(struct diskcache *d, uint32_t *link)
{
	struct cache_entry *e = entry_of(d, *link);

	zone_of(d, *link)->live -= blocks_of(e);
	d->status.used -= (uint64_t)blocks_of(e) * FRAME_BLOCK;
	e->cell = FORGOTTEN;
	*link = e->next;
}

void index_outdate_head(struct diskcache *d, struct zone *z)
{
	d->outdated_heads += !z->head_outdated;
	z->head_outdated = true;
}

bool index_forget(struct diskcache *d, const struct span_part *part, const struct found *only)
{
	uint64_t span = span_of(&part->at);
	uint32_t first = part->at.block % SPAN_BLOCKS;
	bool any = false;

	for (uint32_t *link = bucket_of(d, span); *link;) {
		struct cache_entry *e = entry_of(d, *link);
		struct zone *z = zone_of(d, *link);

		if (e->span != span || e->last < first || e->first >= first + part->count ||
		    (only && (zone_number(d, z) != only->zone || e->cell + first - e->first != only->cell))) {
			link = &e->next;
			continue;
		}
		any = true;
		unlink_entry(d, link);
		index_outdate_head(d, z);
		if (!z->live && !z->writing)
			policy_vacate(d, z);
	}
	return any;
}

void index_clear(struct diskcache *d, struct zone *z)
{
	for (const struct cache_entry *e = z->entries; z->live; e++) {
		if (e->cell == FORGOTTEN)
			continue;
		uint32_t *link = bucket_of(d, e->span);

		while (entry_of(d, *link) != e)
			link = &entry_of(d, *link)->next;
		unlink_entry(d, link);
	}
	d->entries -= z->count;
	free(z->entries);
	z->entries = NULL;
	z->count = z->cells = z->heat = 0;
}

void index_list(const struct zone *z, struct zone_head *head)
{
	for (unsigned i = 0; i < z->count; i++) {
		const struct cache_entry *e = &z->entries[i];

		if (e->cell != FORGOTTEN)
			head->records[head->count++] =
				(struct zone_record){e->span, e->cell, e->first, e->last};
	}
}

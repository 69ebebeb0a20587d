/* 32 bits of each hash, in a table with linear probing that is at most three quarters full. */
#include "client/sieve.h"

#include "base/mem.h"

#define SLOTS_MIN 8U

static uint32_t print_of(uint64_t hash)
{
	return MAX((uint32_t)hash, 1);
}

/* The slot that has print, or else the one that would. */
static uint32_t *slot_for(const struct sieve *s, uint32_t print)
{
	uint32_t i = print & (s->size - 1);

	while (s->slots[i] && s->slots[i] != print)
		i = (i + 1) & (s->size - 1);
	return &s->slots[i];
}

static void grow(struct sieve *s)
{
	struct sieve old = *s;

	s->size = MAX(SLOTS_MIN, 2 * old.size);
	s->slots = mem_zalloc(sieve_bytes(s));
	for (uint32_t i = 0; i < old.size; i++)
		if (old.slots[i])
			*slot_for(s, old.slots[i]) = old.slots[i];
	free(old.slots);
}

void sieve_add(struct sieve *s, uint64_t hash)
{
	if (sieve_may_have(s, hash))
		return;
	if (++s->count > s->size / 4 * 3)
		grow(s);
	*slot_for(s, print_of(hash)) = print_of(hash);
}

bool sieve_may_have(const struct sieve *s, uint64_t hash)
{
	return s->size && *slot_for(s, print_of(hash));
}

size_t sieve_bytes(const struct sieve *s)
{
	return s->size * sizeof(*s->slots);
}

void sieve_free(struct sieve *s)
{
	free(s->slots);
	*s = (struct sieve){0};
}

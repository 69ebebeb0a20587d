/* Open addressing with linear probing. A table is kept between 40% and 85% full. */
#include "client/stubs.h"

#include "base/mem.h"

#define SLOTS_MIN 8U

static uint64_t mix(uint64_t ino)
{
	ino *= UINT64_C(0x9e3779b97f4a7c15);
	return (ino ^ ino >> 32) * UINT64_C(0xd6e8feb86659fd93);
}

static size_t table_of(uint64_t ino)
{
	return (mix(ino) >> 56) % STUB_TABLES;
}

static uint32_t home_of(const struct stub_table *t, uint64_t ino)
{
	return (uint32_t)(mix(ino) >> 24) % t->size;
}

/* The slot that has ino, or else the one that would. */
static struct stub *slot_for(const struct stub_table *t, uint64_t ino)
{
	uint32_t i = home_of(t, ino);

	while (t->slots[i].ino && t->slots[i].ino != ino)
		i = (i + 1) % t->size;
	return &t->slots[i];
}

static void resize(struct stub_table *t)
{
	struct stub_table old = *t;

	t->size = MAX(SLOTS_MIN, t->count / 5 * 8 + SLOTS_MIN);
	t->slots = mem_zalloc(t->size * sizeof(*t->slots));
	for (uint32_t i = 0; i < old.size; i++)
		if (old.slots[i].ino)
			*slot_for(t, old.slots[i].ino) = old.slots[i];
	free(old.slots);
}

struct stub *stub_find(const struct stubs *s, uint64_t ino)
{
	const struct stub_table *t = &s->tables[table_of(ino)];
	struct stub *slot = t->count ? slot_for(t, ino) : NULL;

	return slot && slot->ino ? slot : NULL;
}

void stub_add(struct stubs *s, const struct stub *stub)
{
	struct stub_table *t = &s->tables[table_of(stub->ino)];

	if (++t->count * UINT64_C(100) > t->size * UINT64_C(85))
		resize(t);
	*slot_for(t, stub->ino) = *stub;
	s->count++;
}

void stub_remove(struct stubs *s, struct stub *stub)
{
	struct stub_table *t = &s->tables[table_of(stub->ino)];
	uint32_t i = (uint32_t)(stub - t->slots);

	/* Those after it may have been pushed past it. */
	stub->ino = 0;
	while (t->slots[i = (i + 1) % t->size].ino) {
		struct stub moved = t->slots[i];

		t->slots[i].ino = 0;
		*slot_for(t, moved.ino) = moved;
	}
	s->count--;
	if (--t->count < t->size / 5 * 2 && t->size > 4 * SLOTS_MIN)
		resize(t);
}

uint64_t stubs_bytes(const struct stubs *s)
{
	return s->count * (sizeof(struct stub) * 3 / 2);
}

void stubs_free(struct stubs *s)
{
	for (size_t i = 0; i < STUB_TABLES; i++)
		free(s->tables[i].slots);
	*s = (struct stubs){0};
}

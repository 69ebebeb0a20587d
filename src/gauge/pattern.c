#include "gauge/pattern.h"

#include "base/mem.h"

#include <stdbool.h>
#include <string.h>

typedef uint64_t lanes __attribute__((vector_size(16)));

/* A page is two interleaved series of words, whose start and step come from its own seed. */
struct series {
	lanes next, step;
};

uint64_t pattern_mix(uint64_t x)
{
	x *= 0x9e3779b97f4a7c15;
	x = (x ^ x >> 32) * 0xd6e8feb86659fd93 + 1;
	x = (x ^ x >> 32) * 0xd6e8feb86659fd93;
	return x ^ x >> 32;
}

static struct series page_series(uint64_t key, uint64_t offset)
{
	uint64_t seed = pattern_mix(key) + offset / PATTERN_PAGE * 4;

	return (struct series){{pattern_mix(seed), pattern_mix(seed + 1)},
			       {pattern_mix(seed + 2) | 1, pattern_mix(seed + 3) | 1}};
}

static void fill_page(uint8_t *page, struct series s)
{
#pragma GCC unroll 4
	for (size_t at = 0; at < PATTERN_PAGE; at += sizeof(lanes), s.next += s.step)
		memcpy(page + at, &s.next, sizeof(lanes));
}

static bool page_matches(const uint8_t *page, struct series s)
{
	lanes differences = {0}, found;

#pragma GCC unroll 4
	for (size_t at = 0; at < PATTERN_PAGE; at += sizeof(lanes), s.next += s.step) {
		memcpy(&found, page + at, sizeof(found));
		differences |= found ^ s.next;
	}
	return !(differences[0] | differences[1]);
}

void pattern_fill(void *data, size_t len, uint64_t key, uint64_t offset)
{
	uint8_t *bytes = data, last[PATTERN_PAGE];
	size_t at = 0;

	for (; len - at >= PATTERN_PAGE; at += PATTERN_PAGE)
		fill_page(bytes + at, page_series(key, offset + at));
	if (at < len) {
		fill_page(last, page_series(key, offset + at));
		memcpy(bytes + at, last, len - at);
	}
}

size_t pattern_match(const void *data, size_t len, uint64_t key, uint64_t offset)
{
	const uint8_t *bytes = data;
	uint8_t wanted[PATTERN_PAGE];
	size_t at = 0;

	while (len - at >= PATTERN_PAGE && page_matches(bytes + at, page_series(key, offset + at)))
		at += PATTERN_PAGE;
	if (at == len)
		return len;
	fill_page(wanted, page_series(key, offset + at));
	if (len - at < PATTERN_PAGE && memcmp(bytes + at, wanted, len - at) == 0)
		return len;
	while (bytes[at] == wanted[at % PATTERN_PAGE])
		at++;
	return at;
}

/* sieve.h: a set of hashes in a few bytes each. It never misses a member, and seldom claims a stranger. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Zeroed, it is empty. */
struct sieve {
	uint32_t *slots;
	uint32_t size, count;
};

void sieve_add(struct sieve *s, uint64_t hash);
bool sieve_may_have(const struct sieve *s, uint64_t hash);
size_t sieve_bytes(const struct sieve *s);
void sieve_free(struct sieve *s);

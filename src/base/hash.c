#include "base/hash.h"

#include "base/mem.h"

#include <isa-l/crc.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

uint32_t hash_crc32c(uint32_t crc, const void *data, size_t len)
{
	/* ISA-L takes an int for the length, and leaves the two inversions to its caller. */
	crc = ~crc;
	for (size_t done = 0; done < len; done += GIB)
		crc = crc32_iscsi((unsigned char *)data + done, (int)MIN(len - done, GIB), crc);
	return ~crc;
}

uint64_t hash_keyed(uint64_t key, const void *data, size_t len)
{
	return XXH3_64bits_withSeed(data, len, key);
}

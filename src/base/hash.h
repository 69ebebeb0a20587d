/* hash.h: checksums (ISA-L) and a keyed hash for names (XXH3). */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Standard CRC32C. Start with 0, and pass a result back in to continue it. */
uint32_t hash_crc32c(uint32_t crc, const void *data, size_t len);
uint64_t hash_keyed(uint64_t key, const void *data, size_t len);

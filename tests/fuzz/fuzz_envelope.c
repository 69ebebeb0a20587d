/* A message header that decodes is within the limits, and encodes to the same bytes. */
#include "base/hash.h"
#include "rpc/envelope.h"

#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check(const uint8_t *bytes)
{
	uint8_t again[ENVELOPE_SIZE];
	struct envelope e;

	if (envelope_decode(bytes, &e) < 0)
		return;
	envelope_encode(&e, again);
	if (e.body_len > RPC_BODY_MAX || e.header.bulk_len > RPC_BULK_MAX || e.header.status > 0 ||
	    memcmp(bytes, again, sizeof(again)) != 0)
		abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	uint8_t bytes[ENVELOPE_SIZE] = {0};
	uint32_t crc;

	memcpy(bytes, data, size < sizeof(bytes) ? size : sizeof(bytes));
	check(bytes);
	/* The fuzzer cannot guess a checksum. */
	crc = hash_crc32c(0, bytes, sizeof(bytes) - sizeof(crc));
	memcpy(bytes + sizeof(bytes) - sizeof(crc), &crc, sizeof(crc));
	check(bytes);
	return 0;
}

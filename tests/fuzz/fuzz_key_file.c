/* A key that parses is valid, and survives being written again. */
#include "rpc/key.h"

#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct buf first = {0}, second = {0};
	struct fault f;
	struct key k;

	if (key_parse((struct slice){data, size}, "key", &k, &f) < 0)
		return 0;
	key_format(&k, &first);
	if (!fs_name_valid(k.fs_name) || key_parse(buf_slice(&first), "key", &k, &f) < 0)
		abort();
	key_format(&k, &second);
	if (slice_compare(buf_slice(&first), buf_slice(&second)) != 0)
		abort();
	buf_free(&first);
	buf_free(&second);
	return 0;
}

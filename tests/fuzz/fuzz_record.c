/* The input is a key's length in two bytes, the key and a value. What decodes must encode to that value. */
#include "base/mem.h"
#include "format/records.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	if (size < 2)
		return 0;
	size_t key_length = MIN(size - 2, data[0] + (data[1] & 1) * 256U);
	struct slice key = {data + 2, key_length}, value = {key.data + key.len, size - 2 - key.len};
	struct buf again = {0};
	struct wire w = wire_writer(&again);
	struct record r;

	if (record_decode(key, value, &r) < 0)
		return 0;
	struct row_key after = row_key_after(key);

	wire_record(&w, key.data[0], &r);
	if (w.bad || slice_compare(buf_slice(&again), value) != 0 ||
	    slice_compare(row_key_slice(&after), key) <= 0)
		abort();
	buf_free(&again);
	return 0;
}

/* The input is a block's bytes, which get a sound head. Whatever decodes must encode to the same. */
#include "base/hash.h"
#include "base/mem.h"
#include "format/backup.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	uint32_t head[] = {(uint32_t)size, hash_crc32c(0, data, size)};
	struct buf bytes = {0}, again = {0};
	struct backup_block block;

	(void)backup_block_decode((struct slice){data, size}, &(uint32_t){0}, &block);
	buf_append(&bytes, head, sizeof(head));
	buf_append(&bytes, data, size);
	if (backup_block_decode(buf_slice(&bytes), &(uint32_t){0}, &block) == 0) {
		struct wire w = wire_reader(block.rows);

		for (struct slice key, value; wire_more(&w);)
			wire_backup_row(&w, &key, &value);
		backup_block_append(&again, &block, &(uint32_t){0});
		if (slice_compare(buf_slice(&bytes), buf_slice(&again)) != 0)
			abort();
	}
	buf_free(&bytes);
	buf_free(&again);
	return 0;
}

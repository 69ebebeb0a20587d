/* Any file replays or is refused; and any rows, given a sound head, come back in order or are refused. */
#include "base/hash.h"
#include "base/mem.h"
#include "engine/journal_file.h"

#include <string.h>

#define CYCLE 1

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void replay(struct slice image)
{
	struct overlay *o = overlay_new();

	(void)journal_replay(image, CYCLE, o);
	struct engine_write *rows = mem_resize(NULL, o->rows.count, sizeof(*rows));

	overlay_list(o, rows);
	for (size_t i = 0; i < o->rows.count; i++)
		if (rows[i].key.len == 0 || rows[i].key.len > ENGINE_KEY_MAX ||
		    (i && slice_compare(rows[i - 1].key, rows[i].key) >= 0))
			abort();
	free(rows);
	overlay_drop(o);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct buf image = {0};
	struct wire w = wire_writer(&image);

	replay((struct slice){data, size});
	wire_u32(&w, &(uint32_t){0});
	wire_u64(&w, &(uint64_t){CYCLE});
	wire_u32(&w, &(uint32_t){0});
	wire_u32(&w, &(uint32_t){(uint32_t)size});
	buf_append(&image, data, size);
	uint32_t crc = hash_crc32c(0, image.data + sizeof(crc), image.len - sizeof(crc));

	memcpy(image.data, &crc, sizeof(crc));
	replay(buf_slice(&image));
	buf_free(&image);
	return 0;
}

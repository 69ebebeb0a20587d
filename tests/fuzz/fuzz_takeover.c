/* A letter may come from another version, and a ledger from a process that crashed by corrupting memory. */
#include "base/mem.h"
#include "client/ledger.h"
#include "mount/letter.h"

#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define HEAD_ROWS 8 /* of the head come from the input; the rest is more addresses */

static void *map(void *context, uint32_t slab)
{
	return slab == 0 ? context : NULL;
}

/* As a ledger. Inode numbers are made small, so that rows meet. */
static void resume(struct slice input)
{
	static struct ledger_row rows[LEDGER_SLAB_ROWS];
	struct client_config config = {.server_count = 1};
	struct ledger_head head;
	size_t count = MIN(input.len / sizeof(*rows), LEDGER_SLAB_ROWS / 4);

	if (count < HEAD_ROWS)
		return;
	memcpy(rows, input.data, HEAD_ROWS * sizeof(*rows));
	memcpy(rows + LEDGER_FIRST_ROW, input.data + HEAD_ROWS * sizeof(*rows),
	       (count - HEAD_ROWS) * sizeof(*rows));
	count += LEDGER_FIRST_ROW - HEAD_ROWS;
	memcpy(&head, rows, sizeof(head));
	head.magic = LEDGER_MAGIC;
	head.version = LEDGER_VERSION;
	head.rows = (uint32_t)count;
	memcpy(rows, &head, sizeof(head));
	for (size_t i = LEDGER_FIRST_ROW; i < count; i++) {
		rows[i].kind %= ROW_LOCK + 2;
		if (rows[i].kind != ROW_LOCKER)
			rows[i].inode.ino %= 8;
		if (rows[i].kind == ROW_INODE)
			rows[i].inode.parent %= 8;
	}
	if (ledger_open(map, rows, &config.ledger, NULL) < 0)
		abort();
	client_abandon(client_resume(&config));
	ledger_free(config.ledger);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static struct letter letter;
	struct wire w = wire_reader((struct slice){data, size});

	memset(&letter, 0, sizeof(letter));
	wire_letter(&w, &letter);
	resume((struct slice){data, size});
	return 0;
}

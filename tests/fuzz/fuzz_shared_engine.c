/* What comes from PostgreSQL, or tells of the servers that share it. */
#include "base/mem.h"
#include "engine/pg_rows.h"
#include "mds/peers.h"

#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define ROWS_MAX 8
#define ARRAY_HEAD 24 /* up to the first element's bytes */

static void follow_rosters(struct wire *w)
{
	struct managers m = {.at = {{"given", 1}}, .given = 1, .count = 1};

	for (struct roster r; wire_more(w);) {
		wire_roster(w, &r);
		managers_learn(&m, &r, r.hazards & 1);
		if (m.current >= m.count || m.count > MANAGERS_MAX || strcmp(m.at[0].host, "given") != 0)
			abort();
	}
}

/* Rows get their checksums unless the input says otherwise, so that sound ones are reached too. */
static void decode_page(struct wire *w)
{
	struct buf arguments[ROWS_MAX][PG_ARGUMENTS] = {0};
	struct engine_row rows[ROWS_MAX] = {0};
	struct engine_page stored = {.rows = rows}, page;
	struct slice from = {0};

	wire_slice(w, &from, ENGINE_KEY_MAX + 1);
	wire_bool(w, &stored.last);
	for (; stored.count < ROWS_MAX && wire_more(w); stored.count++) {
		struct engine_row *row = &rows[stored.count];
		struct buf *values = &arguments[stored.count][PG_VALUES];

		wire_bool(w, &row->damaged);
		wire_slice(w, &row->key, SIZE_MAX);
		wire_slice(w, &row->value, SIZE_MAX);
		struct engine_write write = {row->key, row->value, false};

		if (!row->damaged && pg_encode_batch(&(struct engine_batch){.writes = &write, .count = 1},
						     &(struct engine_terms){0}, arguments[stored.count]) == 0)
			row->value = (struct slice){values->data + ARRAY_HEAD, values->len - ARRAY_HEAD};
	}
	if (pg_decode_page(&stored, from, &page) == 0) {
		for (size_t i = 0; i < page.count; i++)
			if (slice_compare(page.rows[i].key, from) < 0 ||
			    (page.rows[i].damaged && !rows[i].damaged))
				abort();
		free(page.rows);
	}
	for (size_t i = 0; i < ROWS_MAX; i++)
		for (size_t j = 0; j < PG_ARGUMENTS; j++)
			buf_free(&arguments[i][j]);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const struct wire input = wire_reader((struct slice){data, size});
	struct wire w = input;

	wire_peer(&w, &(struct peer){0});
	w = input;
	follow_rosters(&w);
	w = input;
	decode_page(&w);
	return 0;
}

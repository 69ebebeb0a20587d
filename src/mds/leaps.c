#include "mds/leaps.h"

#include "mds/rows.h"

/* Each row has the sum of the leaps so far, and is under the name that they led to, counted downwards. */
static struct row_key leap_key(uint64_t segment)
{
	return row_key2(TABLE_LEAP, mdt_base(mdt_of(segment)), ~segment);
}

static uint64_t leapt_before(struct mdt *m, uint64_t segment)
{
	struct slice key;
	struct record row;

	return row_seek(m, leap_key(segment), PREFIX_FIRST, &key, &row) == 0 ? row.leapt : 0;
}

void leaps_take(struct mdt *m)
{
	uint64_t from = m->record.next_segment;
	uint64_t to = mdt_base(m->index) + (uint64_t)MAX(clock_wall() / MICROSECOND, 0);

	if (to <= from || mdt_of(to) != m->index)
		return;
	struct record row = {.leapt = leapt_before(m, from) + (to - from)};

	row_put(m, leap_key(to), &row);
	m->record.next_segment = to;
	mdt_record_save(m);
}

uint64_t leaps_undone(struct mdt *m, uint64_t segment)
{
	return segment - MIN(leapt_before(m, segment), segment);
}

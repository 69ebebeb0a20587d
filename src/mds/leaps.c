#include "mds/leaps.h"

#include "mds/rows.h"

/* Counted downwards, so that a seek finds the last leap that began at or before a name. */
static struct row_key leap_key(uint64_t segment)
{
	return row_key2(TABLE_LEAP, mdt_base(mdt_of(segment)), ~segment);
}

static struct leap_record last_leap(struct mdt *m, uint64_t segment)
{
	struct slice key;
	struct record row;

	return row_seek(m, leap_key(segment), PREFIX_FIRST, &key, &row) == 0 ? row.leap
									     : (struct leap_record){0};
}

void leaps_take(struct mdt *m)
{
	uint64_t from = m->record.next_segment;
	uint64_t to = mdt_base(m->index) + (uint64_t)MAX(clock_wall() / MICROSECOND, 0);

	if (to <= from || mdt_of(to) != m->index)
		return;
	row_put(m, leap_key(from), &(struct record){.leap = {to, last_leap(m, from).sum + (to - from)}});
	m->record.next_segment = to;
	mdt_record_save(m);
}

bool leaps_passed_over(struct mdt *m, uint64_t segment)
{
	return segment < last_leap(m, segment).to;
}

uint64_t leaps_undone(struct mdt *m, uint64_t segment)
{
	struct leap_record leap = last_leap(m, segment);

	segment = MAX(segment, leap.to);
	return segment - MIN(leap.sum, segment);
}

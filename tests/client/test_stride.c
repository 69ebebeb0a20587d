#include "base/mem.h"
#include "client/stride.h"
#include "format/ranges.h"
#include "support/unit.h"

#define RANKS 4

/* Writes a rank's records in parts, and counts the writes that no earlier forecast covered. */
static unsigned misses(uint64_t record, uint64_t part, unsigned records, unsigned *trespasses)
{
	struct stride s = {0};
	struct ranges leased = {0};
	unsigned count = 0;

	*trespasses = 0;
	for (uint64_t base = record; records--; base += RANKS * record) {
		for (uint64_t at = base; at < base + record; at += part) {
			uint64_t end = MIN(at + part, base + record);
			struct write_forecast f = stride_note(&s, at, end);

			if (ranges_cover(&leased, at, end))
				continue;
			count++;
			for (uint64_t start = f.start; f.count--; start += f.distance) {
				ranges_add(&leased, start, start + f.length);
				*trespasses += base > record && (start + f.length - 1) / record % RANKS != 1;
			}
		}
	}
	ranges_clear(&leased);
	return count;
}

static void strided_writers_seldom_ask_and_keep_to_their_own_records(void **state)
{
	unsigned trespasses;

	(void)state;
	assert_in_range(misses(1000, 1000, 2000, &trespasses), 1, 16);
	assert_int_equal(trespasses, 0);
	assert_in_range(misses(5 * MIB + 1, MIB, 2000, &trespasses), 1, 32);
	assert_int_equal(trespasses, 0);
}

static void a_writer_of_one_long_segment_seldom_asks(void **state)
{
	unsigned trespasses;

	(void)state;
	assert_in_range(misses(100 * MIB, 10 * KIB, 1, &trespasses), 1, 16);
}

static void nothing_is_forecast_for_scattered_writes_or_past_the_largest_file(void **state)
{
	static const uint64_t offsets[] = {5000, 90000, 200, 7000, 8000, 30000, 100};
	struct stride s = {0};

	(void)state;
	for (size_t i = 0; i < COUNT_OF(offsets); i++)
		assert_int_equal(stride_note(&s, offsets[i], offsets[i] + 10).count, 0);
	for (uint64_t at = 0; at < FILE_SIZE_MAX - 10; at += FILE_SIZE_MAX / 4)
		assert_int_equal(stride_note(&s, at, at + 10).count, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(strided_writers_seldom_ask_and_keep_to_their_own_records),
		cmocka_unit_test(a_writer_of_one_long_segment_seldom_asks),
		cmocka_unit_test(nothing_is_forecast_for_scattered_writes_or_past_the_largest_file),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

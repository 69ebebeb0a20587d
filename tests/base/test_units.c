#include "base/mem.h"
#include "base/sys.h"
#include "base/units.h"
#include "support/unit.h"

static uint64_t size_of(const char *text)
{
	uint64_t size;

	assert_true(units_parse_size(text, true, &size));
	return size;
}

static void sizes_take_one_letter_and_a_fraction(void **state)
{
	(void)state;
	assert_int_equal(size_of("0"), 0);
	assert_int_equal(size_of("010"), 10);
	assert_int_equal(size_of("4m"), 4 * MIB);
	assert_int_equal(size_of("1.5G"), 1536 * MIB);
	assert_int_equal(size_of("0.0625M"), 64 * KIB);
	assert_int_equal(size_of("128b"), 64 * KIB);
	assert_int_equal(size_of("7E"), 7 * GIB * GIB);
	assert_int_equal(size_of("9223372036854775807"), INT64_MAX);
}

static void anything_else_is_no_size(void **state)
{
	static const char *const bad[] = {
		"",
		"M",
		"-1",
		"+1",
		" 1",
		"1 ",
		"4MB",
		"4MiB",
		"1.5",
		"1.M",
		".5M",
		"1.2.3M",
		"1Q",
		"0x10",
		"8E",
		"9223372036854775808",
		"18446744073709551617",
		"0.00000000000000000001K",
	};
	uint64_t size;

	(void)state;
	for (size_t i = 0; i < COUNT_OF(bad); i++)
		if (units_parse_size(bad[i], true, &size))
			fail_msg("'%s' was accepted", bad[i]);
	assert_false(units_parse_size("100B", false, &size));
}

static void numbers_stay_in_their_range(void **state)
{
	int64_t n;

	(void)state;
	assert_true(units_parse_number("-1", -1, 5, &n));
	assert_int_equal(n, -1);
	assert_false(units_parse_number("-2", -1, 5, &n));
	assert_false(units_parse_number("6", -1, 5, &n));
	assert_false(units_parse_number("", -1, 5, &n));
	assert_false(units_parse_number("1x", -1, 5, &n));
	assert_false(units_parse_number("9223372036854775808", 0, INT64_MAX, &n));
}

static void times_are_seconds_or_milliseconds(void **state)
{
	int64_t t;

	(void)state;
	assert_true(units_parse_time("2", &t) && t == 2 * SECOND);
	assert_true(units_parse_time("0.25s", &t) && t == 250 * MILLISECOND);
	assert_true(units_parse_time("500ms", &t) && t == 500 * MILLISECOND);
	assert_false(units_parse_time("1m", &t));
	assert_false(units_parse_time("99999999999s", &t));
}

static void sizes_are_written_rounded_or_exact(void **state)
{
	char text[UNITS_TEXT_SIZE];

	(void)state;
	assert_string_equal(units_round(1024, 1024, text), "1024");
	assert_string_equal(units_round(GIB, 1024, text), "1024.0M");
	assert_string_equal(units_round(1536 * MIB, 1024, text), "1.5G");
	assert_string_equal(units_round(1536 * MIB, 1000, text), "1.6G");
	assert_string_equal(units_round(UINT64_MAX, 1000, text), "18.4E");
	assert_string_equal(units_exact(0, text), "0");
	assert_string_equal(units_exact(MIB + 1, text), "1048577");
	assert_string_equal(units_exact(1536 * MIB, text), "1536M");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(sizes_take_one_letter_and_a_fraction),
		cmocka_unit_test(anything_else_is_no_size),
		cmocka_unit_test(numbers_stay_in_their_range),
		cmocka_unit_test(times_are_seconds_or_milliseconds),
		cmocka_unit_test(sizes_are_written_rounded_or_exact),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

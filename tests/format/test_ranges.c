#include "base/mem.h"
#include "format/ranges.h"
#include "support/dice.h"
#include "support/unit.h"

#define SPAN 96

/* The set must list exactly the model's longest runs, in order. */
static void check_runs(const struct ranges *set, const bool *model, uint64_t base)
{
	const struct range *r = NULL;

	for (unsigned at = 0; at < SPAN; at++) {
		if (!model[at])
			continue;
		r = ranges_next(set, r);
		assert_non_null(r);
		assert_int_equal(r->start, base + at);
		while (at < SPAN && model[at])
			at++;
		assert_int_equal(r->end, base + at);
	}
	assert_null(ranges_next(set, r));
}

static void check_queries(const struct ranges *set, const bool *model, uint64_t base)
{
	for (unsigned start = 0; start < SPAN; start++) {
		bool all = true, any = false;

		for (unsigned end = start + 1; end <= SPAN; end++) {
			all &= model[end - 1];
			any |= model[end - 1];
			assert_int_equal(ranges_cover(set, base + start, base + end), all);
			assert_int_equal(ranges_overlap(set, base + start, base + end), any);
		}
	}
}

static void a_set_acts_as_a_bitmap_at_both_ends_of_the_offsets(void **state)
{
	struct dice dice = dice_new();
	struct ranges set = {0};

	(void)state;
	for (int round = 0; round < 40; round++) {
		uint64_t base = round % 2 ? UINT64_MAX - SPAN : 0;
		bool model[SPAN] = {0};

		check_runs(&set, model, base);
		for (int i = 0; i < 30; i++) {
			unsigned start = dice_roll(&dice, SPAN);
			unsigned end = start + 1 + dice_roll(&dice, i % 10 == 9 ? 40 : 4);

			end = MIN(end, SPAN);
			ranges_add(&set, base + start, base + end);
			memset(model + start, true, end - start);
			check_runs(&set, model, base);
			check_queries(&set, model, base);
		}
		ranges_clear(&set);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_set_acts_as_a_bitmap_at_both_ends_of_the_offsets),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

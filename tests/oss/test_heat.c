#include "oss/heat.h"
#include "support/dice.h"
#include "support/unit.h"

static void a_region_turns_hot_once_at_its_third_read(void **state)
{
	static struct heat h;
	struct frame_ref frame = {.segment = 7, .length = FRAME_PAYLOAD_MAX}, other = frame;

	(void)state;
	other.offset = frame_size(frame.length);
	assert_int_equal(heat_note(&h, &frame, 0), REGION_COLD);
	assert_int_equal(heat_note(&h, &frame, HEAT_REGION_BLOCKS), REGION_COLD);
	assert_int_equal(heat_note(&h, &other, 0), REGION_COLD);
	assert_int_equal(heat_note(&h, &frame, HEAT_REGION_BLOCKS - 1), REGION_COLD);
	assert_int_equal(heat_note(&h, &frame, 5), REGION_TURNED_HOT);
	assert_int_equal(heat_note(&h, &frame, 6), REGION_HOT);
}

/* A target of 64 GiB. */
static void reads_all_over_a_large_set_cache_next_to_nothing(void **state)
{
	static struct heat h;
	struct dice dice = dice_new();
	unsigned cached = 0;

	(void)state;
	for (int i = 0; i < 200000; i++) {
		struct frame_ref frame = {.segment = dice_roll(&dice, 16384), .length = FRAME_PAYLOAD_MAX};

		cached += heat_note(&h, &frame, dice_roll(&dice, frame_blocks(frame.length))) != REGION_COLD;
	}
	assert_in_range(cached, 0, 100);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_region_turns_hot_once_at_its_third_read),
		cmocka_unit_test(reads_all_over_a_large_set_cache_next_to_nothing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

/* The search for a count of GPUs, the judgement of the limit, and the sum over nodes. */
#include "gauge/limit.h"
#include "gauge/search.h"
#include "gauge/summary.h"
#include "support/unit.h"

/* The storage feeds that many GPUs fully. Beyond it they share, and with collapse lose far more. */
static struct search run_search(double feeds, bool collapse, double guess, unsigned trials, unsigned *tried)
{
	struct search s = {.needed = 0.9, .trials_left = trials};

	*tried = 0;
	for (unsigned gpus = search_first(guess); gpus; ++*tried) {
		double busy = MIN(feeds / gpus, 1);

		assert_true(gpus > s.passed && gpus <= SEARCH_GPUS_MAX && (!s.failed || gpus < s.failed));
		gpus = search_next(&s, gpus, collapse && busy < 0.9 ? busy / 10 : busy);
	}
	return s;
}

static void the_search_finds_the_count_from_any_guess(void **state)
{
	unsigned tried;

	(void)state;
	for (unsigned count = 0; count < SEARCH_GPUS_MAX; count++) {
		double feeds = (count + 0.5) * 0.9;

		for (unsigned guess = 0; guess < 400; guess += 7) {
			struct search s = run_search(feeds, guess % 2, guess, 100, &tried);

			assert_int_equal(s.passed, count);
			assert_true(search_settled(&s));
		}
		assert_int_equal(run_search(feeds, false, count * 0.7, 5, &tried).passed, count);
	}
}

static void a_search_cut_short_claims_only_what_passed(void **state)
{
	unsigned tried;
	struct search s = run_search(100, false, 1, 3, &tried);

	(void)state;
	assert_true(s.passed == 4 && tried == 3 && !search_settled(&s));
	s = run_search(1000, false, 200, 5, &tried);
	assert_true(s.passed == SEARCH_GPUS_MAX && !search_settled(&s));
	s = run_search(1, false, 200, 1, &tried);
	assert_int_equal(s.passed, 1);
}

static void the_limit_is_the_part_whose_own_rate_was_reached(void **state)
{
	(void)state;
	assert_string_equal(limit_judge(900, 1000, 5000), "disk");
	assert_string_equal(limit_judge(900, 5000, 1000), "network");
	assert_string_equal(limit_judge(600, 1000, 5000), "client");
	assert_string_equal(limit_judge(600, 5000, 1000), "client");
}

static void nodes_together_take_as_long_as_the_slowest(void **state)
{
	json_t *nodes = json_pack("[{}{}]"), *training = json_object();

	(void)state;
	summary_add(json_array_get(nodes, 0), "stream_read", (struct measure){100, 4});
	summary_add(json_array_get(nodes, 1), "stream_read", (struct measure){300, 1});
	json_t *report = summary_combine(nodes, training);

	assert_int_equal(json_real_value(json_object_get(json_object_get(report, "stream_read"), "rate")),
			 100);
	json_decref(report);
	json_decref(training);
	json_decref(nodes);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_search_finds_the_count_from_any_guess),
		cmocka_unit_test(a_search_cut_short_claims_only_what_passed),
		cmocka_unit_test(the_limit_is_the_part_whose_own_rate_was_reached),
		cmocka_unit_test(nodes_together_take_as_long_as_the_slowest),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

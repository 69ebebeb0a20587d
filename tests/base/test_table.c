#include "base/mem.h"
#include "base/table.h"
#include "support/unit.h"

#define LINKS 6000

static struct table_link links[LINKS];

static size_t count_matches(const struct table *t, uint64_t key)
{
	size_t count = 0;

	for (struct table_link *link = table_find(t, key); link; link = table_find_next(link), count++)
		assert_int_equal(link->key, key);
	return count;
}

static void repeated_keys_survive_growing_and_shrinking(void **state)
{
	struct table t = {0};

	(void)state;
	assert_null(table_find(&t, 0));
	for (size_t i = 0; i < LINKS; i++)
		table_add(&t, &links[i], i / 3);
	for (size_t i = 0; i < LINKS; i++) {
		assert_int_equal(count_matches(&t, i / 3), 3 - i % 3);
		table_remove(&t, &links[i]);
		assert_int_equal(count_matches(&t, i / 3), 2 - i % 3);
	}
	assert_int_equal(t.count, 0);
	assert_true(t.size <= 16);
	table_free(&t);
}

static void strided_keys_spread(void **state)
{
	(void)state;
	for (int shift = 0; shift <= 50; shift++) {
		struct table t = {0};

		for (uint64_t i = 0; i < LINKS; i++)
			table_add(&t, &links[i], i << shift);
		for (size_t i = 0; i < t.size; i++) {
			size_t chain = 0;

			for (struct table_link *link = t.buckets[i]; link; link = link->next)
				chain++;
			assert_in_range(chain, 0, 12);
		}
		table_free(&t);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(repeated_keys_survive_growing_and_shrinking),
		cmocka_unit_test(strided_keys_spread),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

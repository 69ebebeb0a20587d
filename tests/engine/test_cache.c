#include "base/mem.h"
#include "engine/cache.h"
#include "support/dice.h"
#include "support/unit.h"

#include <errno.h>

#define KEYS 1200
#define STEPS (getenv("SHEEN_SOAK") ? 1200000U : 12000U)

/* Keys come in threes, of which the second directly follows the first. They sort as their numbers do. */
static uint8_t keys[KEYS][4];
static uint32_t stored[KEYS]; /* 0 for no row */
static size_t fetches, rows_fetched;

static struct slice key_of(size_t i)
{
	return (struct slice){keys[i], i % 3 ? 4 : 3};
}

static struct slice value_of(const uint32_t *value)
{
	return (struct slice){(const uint8_t *)value, sizeof(*value)};
}

static int fetch(void *context, struct slice from, size_t limit, struct engine_page *out)
{
	(void)context;
	fetches++;
	*out = (struct engine_page){.rows = mem_resize(NULL, limit, sizeof(*out->rows))};
	for (size_t i = 0; i < KEYS && out->count < limit; i++)
		if (stored[i] && slice_compare(key_of(i), from) >= 0)
			out->rows[out->count++] =
				(struct engine_row){.key = key_of(i), .value = value_of(&stored[i])};
	out->last = out->count < limit;
	rows_fetched += out->count;
	return 0;
}

static int setup(void **state)
{
	(void)state;
	for (size_t i = 0; i < KEYS; i++) {
		memcpy(keys[i], (uint8_t[]){i / 300, i / 30, i / 3 % 10, i % 3 == 2}, sizeof(keys[i]));
		stored[i] = i % 2;
	}
	fetches = rows_fetched = 0;
	return 0;
}

static void check_reads(struct cache *c, size_t i, size_t prefix)
{
	struct slice key, value;
	size_t next = i;

	assert_int_equal(cache_get(c, key_of(i), &value), stored[i] ? 0 : -ENOENT);
	if (stored[i])
		assert_int_equal(slice_compare(value, value_of(&stored[i])), 0);
	while (next < KEYS && !stored[next])
		next++;
	bool found = next < KEYS && memcmp(keys[next], keys[i], prefix) == 0;

	assert_int_equal(cache_seek(c, key_of(i), prefix, &key, &value), found ? 0 : -ENOENT);
	if (found)
		assert_true(slice_compare(key, key_of(next)) == 0 &&
			    slice_compare(value, value_of(&stored[next])) == 0);
}

/* Others read while it is under way, and their pages may or may not show it. */
static void commit_some(struct cache *c, struct dice *d, unsigned erasing)
{
	struct engine_write writes[40] = {0};
	uint32_t values[COUNT_OF(writes)];
	size_t rows[COUNT_OF(writes)] = {0}, count = 0, most = 1 + dice_roll(d, COUNT_OF(writes));
	bool absent[COUNT_OF(writes)];
	struct slice value;

	for (size_t i = dice_roll(d, KEYS); i < KEYS && count < most; i += 1 + dice_roll(d, 3), count++) {
		rows[count] = i;
		values[count] = dice_roll(d, 10) < erasing ? 0 : 1 + dice_roll(d, 1000000);
		writes[count] = (struct engine_write){key_of(i), value_of(&values[count]), !values[count]};
	}
	cache_find_absent(c, writes, count, absent);
	for (size_t i = 0; i < count; i++)
		assert_false(absent[i] && stored[rows[i]]);
	(void)cache_get(c, key_of(rows[0] - MIN(rows[0], 5)), &value);
	cache_trim(c);
	for (size_t i = 0; i < count; i++)
		stored[rows[i]] = values[i];
	(void)cache_get(c, key_of(rows[count / 2]), &value);
	cache_apply(c, writes, count);
}

static void expect_some(struct cache *c, struct dice *d)
{
	size_t first = dice_roll(d, KEYS), last = dice_roll(d, KEYS), before = fetches;

	assert_int_equal(cache_expect(c, key_of(first), key_of(last), dice_roll(d, 200)), 0);
	assert_in_range(fetches - before, 0, 1);
}

static void agrees_with_a_model_at_any_size(void **state)
{
	static const size_t limits[] = {0, 2 * KIB, 30 * KIB, MIB};
	struct dice d = dice_new();

	(void)state;
	for (size_t n = 0; n < COUNT_OF(limits); n++) {
		struct cache *c = cache_new(limits[n], fetch, NULL);

		for (unsigned step = 0; step < STEPS / COUNT_OF(limits); step++) {
			if (dice_roll(&d, 8) == 0)
				commit_some(c, &d, step / 750 % 2 ? 10 : 3);
			else if (dice_roll(&d, 8) == 0)
				expect_some(c, &d);
			else
				check_reads(c, dice_roll(&d, KEYS), dice_roll(&d, 4));
			cache_trim(c);
			assert_true(cache_bytes(c) <= limits[n]);
		}
		cache_free(c);
	}
}

static void a_walk_takes_few_round_trips_and_then_none(void **state)
{
	struct cache *c = cache_new(MIB, fetch, NULL);
	uint8_t after[sizeof(*keys) + 1];
	struct slice from = {0}, key, value;
	size_t count = 0;

	(void)state;
	for (; cache_seek(c, from, 0, &key, &value) == 0; count++) {
		memcpy(after, key.data, key.len);
		after[key.len] = 0;
		from = (struct slice){after, key.len + 1};
	}
	assert_int_equal(count, KEYS / 2);
	assert_in_range(fetches, 1, 12);
	fetches = 0;
	for (size_t i = 0; i < KEYS; i++)
		cache_apply(c, &(struct engine_write){.key = key_of(KEYS - 1 - i), .erase = true}, 1);
	memset(stored, 0, sizeof(stored));
	for (size_t i = 0; i < KEYS; i++)
		check_reads(c, i, 0);
	assert_int_equal(fetches, 0);
	assert_in_range(cache_bytes(c), 1, KIB);
	cache_free(c);
}

static void get_row(struct cache *c, size_t i)
{
	struct slice value;

	assert_int_equal(cache_get(c, key_of(i), &value), 0);
}

static void pages_grow_for_dense_reads_and_not_for_sparse_ones(void **state)
{
	struct cache *c = cache_new(MIB, fetch, NULL);

	(void)state;
	for (size_t i = 1; i < 300; i += 2)
		get_row(c, i);
	assert_int_equal(fetches, 3);
	fetches = rows_fetched = 0;
	for (size_t i = 601; i < 900; i += 100)
		get_row(c, i);
	assert_int_equal(fetches, 3);
	assert_int_equal(rows_fetched, 3 * 32);
	cache_free(c);
	c = cache_new(MIB, fetch, NULL);
	fetches = 0;
	for (size_t i = 1; i < 300; i += 2 * 5)
		get_row(c, i);
	assert_int_equal(fetches, 3);
	/* That run ended in the middle of its page. */
	rows_fetched = 0;
	get_row(c, 601);
	assert_int_equal(rows_fetched, 32);
	cache_free(c);
}

static void expected_rows_come_in_one_round_trip(void **state)
{
	struct cache *c = cache_new(MIB, fetch, NULL);

	(void)state;
	get_row(c, 301);
	for (size_t first = 1; first < 600; first += 300) {
		fetches = rows_fetched = 0;
		for (int again = 0; again < 2; again++)
			assert_int_equal(cache_expect(c, key_of(first), key_of(first + 198), 100), 0);
		for (size_t i = 0; i < 100; i++)
			get_row(c, first + 2 * (i * 37 % 100));
		assert_int_equal(fetches, 1);
		assert_in_range(rows_fetched, 1, 100);
	}
	cache_free(c);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup(agrees_with_a_model_at_any_size, setup),
		cmocka_unit_test_setup(a_walk_takes_few_round_trips_and_then_none, setup),
		cmocka_unit_test_setup(pages_grow_for_dense_reads_and_not_for_sparse_ones, setup),
		cmocka_unit_test_setup(expected_rows_come_in_one_round_trip, setup),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

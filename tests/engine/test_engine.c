/* What every engine must do. */
#include "base/mem.h"
#include "base/sys.h"
#include "engine/rows.h"
#include "support/postgres.h"

#include <errno.h>
#include <stdio.h>

static uint8_t zeros[MIB];

static void a_view_is_a_snapshot(void **state)
{
	struct engine *e = *state;
	struct slice key, value;
	struct engine_view *v;

	assert_int_equal(put(e, "ab", "old"), 0);
	assert_int_equal(e->ops->view_open(e, &v), 0);
	for (int i = 0; i < 5; i++)
		assert_int_equal(put(e, i % 2 ? "ab" : "aa", "new"), 0);
	assert_int_equal(e->ops->seek(v, (struct slice){0}, 0, &key, &value), 0);
	assert_int_equal(slice_compare(key, slice_of("ab")), 0);
	assert_int_equal(slice_compare(value, slice_of("old")), 0);
	assert_int_equal(e->ops->seek(v, slice_of("aa"), 1, &key, &value), 0);
	assert_int_equal(e->ops->seek(v, slice_of("aa"), 2, &key, &value), -ENOENT);
	assert_int_equal(check(e, "ab", "new"), 0);
	e->ops->view_close(v);
}

static void a_batch_applies_wholly_or_not_at_all(void **state)
{
	struct engine *e = *state;
	struct engine_write writes[] = {{slice_of("a"), slice_of("2"), false},
					{{zeros, ENGINE_KEY_MAX + 1}, slice_of(""), false}};

	assert_int_equal(put_if(e, "a", "1", "a", slice_of("2")), -ESTALE);
	assert_int_equal(put_if(e, "a", "", "a", slice_of("1")), 0);
	assert_int_equal(put_if(e, "a", "", "a", slice_of("2")), -ESTALE);
	assert_int_equal(put_if(e, "a", "11", "a", slice_of("2")), -ESTALE);
	assert_int_equal(e->ops->commit(e, &(struct engine_batch){.writes = writes, .count = 2}), -EINVAL);
	assert_int_equal(check(e, "a", "1"), 0);
}

static void count_up(void *arg)
{
	struct engine *e = arg;
	char seen[16] = "", next[16];

	/* Both threads try every step; whoever loses a step is told so. */
	for (int i = 0; i < 50; i++) {
		snprintf(next, sizeof(next), "%d", i);
		int rc = put_if(e, "n", seen, "n", slice_of(next));
		if (rc < 0 && rc != -ESTALE)
			abort();
		memcpy(seen, next, sizeof(seen));
	}
}

static void two_threads_may_commit(void **state)
{
	struct engine *e = *state;
	struct thread *other;

	assert_int_equal(thread_start("other", count_up, e, &other), 0);
	count_up(e);
	thread_join(other);
	assert_int_equal(check(e, "n", "49"), 0);
}

static void the_last_write_to_a_row_counts(void **state)
{
	struct engine *e = *state;
	struct engine_write writes[] = {{slice_of("b"), slice_of("1"), false},
					{slice_of("a"), slice_of("1"), false},
					{slice_of("b"), slice_of(""), false},
					{slice_of("a"), {0}, true},
					{slice_of("c"), {0}, true},
					{slice_of("c"), slice_of("3"), false}};

	assert_int_equal(
		e->ops->commit(e,
			       &(struct engine_batch){slice_of("g"), {0}, writes, .count = COUNT_OF(writes)}),
		0);
	assert_int_equal(check(e, "a", ""), -ENOENT);
	assert_int_equal(check(e, "b", ""), 0);
	assert_int_equal(check(e, "c", "3"), 0);
	assert_int_equal(check(e, "g", ""), -ENOENT);
	assert_int_equal(put_if(e, "b", "", "a", slice_of("1")), -ESTALE);
	assert_int_equal(e->ops->commit(e, &(struct engine_batch){slice_of("c"), slice_of("3"), writes + 4,
								  .count = 1}),
			 0);
	assert_int_equal(check(e, "c", ""), -ENOENT);
}

static void every_guard_must_hold(void **state)
{
	struct engine *e = *state;
	struct engine_write writes[] = {{slice_of("a"), slice_of("2"), false},
					{slice_of("b"), slice_of("2"), false},
					{slice_of("c"), slice_of("2"), false}};
	struct engine_guard also[] = {{slice_of("b"), slice_of("1")}, {slice_of("c"), slice_of("1")}};
	struct engine_batch batch = {slice_of("a"), slice_of("1"), writes, 3, also, 2};

	assert_int_equal(put_if(e, "", "", "a", slice_of("1")), 0);
	assert_int_equal(put_if(e, "", "", "b", slice_of("1")), 0);
	assert_int_equal(e->ops->commit(e, &batch), -ESTALE);
	assert_int_equal(put_if(e, "", "", "c", slice_of("0")), 0);
	assert_int_equal(e->ops->commit(e, &batch), -ESTALE);
	assert_int_equal(check(e, "a", "1"), 0);
	assert_int_equal(put_if(e, "", "", "c", slice_of("1")), 0);
	assert_int_equal(e->ops->commit(e, &batch), 0);
	assert_int_equal(check(e, "a", "2"), 0);
	assert_int_equal(check(e, "c", "2"), 0);
}

static void keys_and_values_are_any_bytes(void **state)
{
	struct engine *e = *state;
	struct engine_write writes[] = {
		{{zeros, 1}, {zeros, MIB}, false},
		{{zeros, ENGINE_KEY_MAX}, slice_of("\\x00"), false},
		{slice_of("'); DROP TABLE sheen_rows; --"), slice_of("{NULL}"), false},
		{slice_of("B"), {0}, false},
		{slice_of("a"), slice_of("\xff"), false},
		{slice_of("\xff\xfe"), slice_of("\""), false}};
	uint8_t after[ENGINE_KEY_MAX + 1];
	struct slice from = {0}, key, value;
	struct engine_view *v;

	assert_int_equal(
		e->ops->commit(e, &(struct engine_batch){.writes = writes, .count = COUNT_OF(writes)}), 0);
	assert_int_equal(e->ops->view_open(e, &v), 0);
	for (size_t i = 0; i < COUNT_OF(writes); i++) {
		assert_int_equal(e->ops->seek(v, from, 0, &key, &value), 0);
		assert_int_equal(slice_compare(key, writes[i].key), 0);
		assert_int_equal(slice_compare(value, writes[i].value), 0);
		memcpy(after, key.data, key.len);
		after[key.len] = 0;
		from = (struct slice){after, key.len + 1};
		engine_view_release(v);
	}
	assert_int_equal(e->ops->seek(v, from, 0, &key, &value), -ENOENT);
	e->ops->view_close(v);
}

#define engine_test(test) on_each_engine(test, setup, engine_teardown)

static int run(void)
{
	const struct CMUnitTest tests[] = {
		engine_test(a_view_is_a_snapshot),	    engine_test(a_batch_applies_wholly_or_not_at_all),
		engine_test(two_threads_may_commit),	    engine_test(the_last_write_to_a_row_counts),
		engine_test(keys_and_values_are_any_bytes), engine_test(every_guard_must_hold),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

int main(void)
{
	return with_postgres(run);
}

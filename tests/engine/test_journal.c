#include "base/file.h"
#include "base/mem.h"
#include "base/sys.h"
#include "engine/journal.h"
#include "engine/journal_file.h"
#include "support/dice.h"
#include "support/scratch.h"
#include "support/unit.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <unistd.h>

#define KEYS 64
#define SECTOR 512

static struct fault fault;
static bool needed, powered, answer_lost;
static struct engine_ops lmdb_ops, base_ops;
static unsigned base_commits;
static uint8_t filler[JOURNAL_RECORD_MAX];

static int notice(struct engine *base, bool now_needed)
{
	(void)base;
	needed = now_needed;
	return 0;
}

static int commit_if_powered(struct engine *e, const struct engine_batch *batch)
{
	base_commits++;
	int rc = powered ? lmdb_ops.commit(e, batch) : -EIO;

	return answer_lost ? -EIO : rc;
}

static int ample_space(struct engine *e, struct engine_space *out)
{
	(void)e;
	*out = (struct engine_space){.available = GIB};
	return 0;
}

/* NULL if it is refused. */
static struct engine *start(const char *dir)
{
	struct engine *base, *e = NULL;

	assert_int_equal(engine_lmdb_open(dir, true, &base, &fault), 0);
	base_ops = lmdb_ops = *base->ops;
	base_ops.commit = commit_if_powered;
	base_ops.space = ample_space;
	base->ops = &base_ops;
	powered = true;
	if (engine_journal_open(base, dir, notice, &e, &fault) < 0)
		base->ops->close(base);
	return e;
}

static void crash(struct engine *e)
{
	powered = false;
	e->ops->close(e);
}

/* Each value is as long as the model says; 0 is a missing row. */
struct model {
	uint32_t length[KEYS];
};

static struct slice key_of(unsigned i)
{
	static uint8_t keys[KEYS][2];

	if (!keys[i][0])
		memcpy(keys[i], (uint8_t[]){'a' + i / 8, i % 8}, 2);
	return (struct slice){keys[i], 2};
}

static struct engine_write write_of(struct model *m, unsigned key, uint32_t length)
{
	m->length[key] = length;
	return (struct engine_write){key_of(key), {filler, length}, length == 0};
}

static void put(struct engine *e, struct model *m, unsigned key, uint32_t length)
{
	struct engine_write w = write_of(m, key, length);

	assert_int_equal(e->ops->commit(e, &(struct engine_batch){.writes = &w, .count = 1}), 0);
}

static struct engine_view *view_of(struct engine *e)
{
	struct engine_view *v;

	assert_int_equal(e->ops->view_open(e, &v), 0);
	return v;
}

static void check_and_close(struct engine_view *v, const struct model *m)
{
	const struct engine_ops *ops = v->engine->ops;
	struct slice key, value;

	for (unsigned i = 0; i < KEYS; i++) {
		unsigned next = i, end = i / 8 * 8 + 8;

		assert_int_equal(ops->get(v, key_of(i), &value), m->length[i] ? 0 : -ENOENT);
		assert_true(!m->length[i] || !slice_compare(value, (struct slice){filler, m->length[i]}));
		while (next < end && !m->length[next])
			next++;
		assert_int_equal(ops->seek(v, key_of(i), 1, &key, &value), next < end ? 0 : -ENOENT);
		assert_true(next == end ||
			    (!slice_compare(key, key_of(next)) && value.len == m->length[next]));
	}
	ops->view_close(v);
}

static void views_and_crashes_keep_every_commit(void **state)
{
	struct dice dice = dice_new();
	struct engine *e = start(*state);
	struct model m = {0};

	for (int round = 0; round < 40; round++) {
		struct engine_view *old = view_of(e);
		struct model then = m;

		for (unsigned n = dice_roll(&dice, 12); n > 0; n--) {
			struct engine_write writes[4];

			for (size_t i = 0; i < COUNT_OF(writes); i++) {
				uint32_t limit = dice_roll(&dice, 12) ? 3 : sizeof(filler);

				writes[i] = write_of(&m, dice_roll(&dice, KEYS), dice_roll(&dice, limit));
			}
			assert_int_equal(
				e->ops->commit(e, &(struct engine_batch){.writes = writes, .count = 4}), 0);
		}
		check_and_close(old, &then);
		if (dice_roll(&dice, 3) == 0) {
			crash(e);
			e = start(*state);
		}
		check_and_close(view_of(e), &m);
	}
	e->ops->close(e);
}

static void small_commits_reach_the_base_only_when_the_file_is_full(void **state)
{
	struct engine *e = start(*state);
	struct model m = {0};

	base_commits = 0;
	for (uint32_t i = 1; i <= 50; i++)
		put(e, &m, i, JOURNAL_SIZE / 32 - i - 100);
	assert_int_equal(base_commits, 2);
	crash(e);
	e = start(*state);
	check_and_close(view_of(e), &m);
	e->ops->close(e);
}

static void overwrite_sector(const char *dir, uint64_t offset)
{
	int fd = open(scratch_path(dir, JOURNAL_FILE), O_WRONLY);

	assert_int_equal(file_pwrite_all(fd, (uint8_t[SECTOR]){0}, SECTOR, offset), 0);
	close(fd);
}

static void a_torn_commit_is_wholly_lost(void **state)
{
	struct engine *e = start(*state);
	struct model m = {0};

	for (uint32_t torn = 0; torn < 2 * JOURNAL_BLOCK; torn += SECTOR) {
		put(e, &m, 0, torn + 1);
		put(e, &m, 1, torn + 2);
		put(e, &(struct model){0}, 1, 2 * JOURNAL_BLOCK - 100);
		crash(e);
		overwrite_sector(*state, JOURNAL_BLOCK + torn);
		e = start(*state);
		check_and_close(view_of(e), &m);
	}
	e->ops->close(e);
}

static void a_damaged_or_missing_journal_is_refused(void **state)
{
	struct engine *e = start(*state);
	struct model m = {0};

	for (unsigned i = 0; i < 4; i++)
		put(e, &m, i, 10);
	crash(e);
	overwrite_sector(*state, JOURNAL_BLOCK);
	assert_null(start(*state));
	assert_contains(fault.text, "damaged");
	assert_int_equal(truncate(scratch_path(*state, JOURNAL_FILE), JOURNAL_BLOCK), 0);
	assert_null(start(*state));
	assert_int_equal(unlink(scratch_path(*state, JOURNAL_FILE)), 0);
	assert_null(start(*state));
	assert_contains(fault.text, "No such file");
}

static void an_orderly_stop_leaves_all_in_the_base_and_nothing_to_replay(void **state)
{
	struct engine *e = start(*state);
	struct model m = {0};

	for (unsigned i = 0; i < 4; i++)
		put(e, &m, i, 10);
	assert_true(needed);
	e->ops->close(e);
	assert_false(needed);
	assert_int_equal(engine_lmdb_open(*state, false, &e, &fault), 0);
	check_and_close(view_of(e), &m);
	put(e, &m, 3, 20);
	e->ops->close(e);
	e = start(*state);
	check_and_close(view_of(e), &m);
	e->ops->close(e);
}

static void guards_see_what_is_only_in_the_journal(void **state)
{
	struct engine *e = start(*state);
	struct model m = {0};

	put(e, &m, 0, 1);
	put(e, &m, 0, 2);
	for (size_t length = 0; length <= 2; length++) {
		struct engine_batch batch = {.guard_key = key_of(0), .guard_value = {filler, length}};

		assert_int_equal(e->ops->commit(e, &batch), length == 2 ? 0 : -ESTALE);
	}
	e->ops->close(e);
}

static void a_checkpoint_that_fails_after_landing_is_not_half_undone(void **state)
{
	struct engine *e = start(*state);
	struct model m = {0};

	put(e, &m, 0, 1);
	put(e, &m, 0, 2);
	struct engine_write large[] = {write_of(&m, 0, 3), write_of(&m, 1, sizeof(filler))};

	answer_lost = true;
	assert_int_equal(e->ops->commit(e, &(struct engine_batch){.writes = large, .count = 2}), -EIO);
	answer_lost = false;
	put(e, &m, 2, 1);
	check_and_close(view_of(e), &m);
	e->ops->close(e);
}

static atomic_bool writing, torn_view;

static void compare_pair(void *engine)
{
	struct engine *e = engine;
	struct slice first, second;
	struct engine_view *v;

	while (writing && e->ops->view_open(e, &v) == 0) {
		if (e->ops->get(v, key_of(0), &first) < 0 || e->ops->get(v, key_of(1), &second) < 0 ||
		    second.len < first.len || (second.len > first.len + 1))
			torn_view = true;
		e->ops->view_close(v);
	}
}

/* Key 1 leads key 0 by at most one. Every other step is too large for the journal. */
static void a_view_during_a_checkpoint_is_whole(void **state)
{
	struct engine *e = start(*state);
	struct model m = {0};
	struct thread *reader;

	put(e, &m, 0, 1);
	put(e, &m, 1, 1);
	writing = true;
	assert_int_equal(thread_start("reader", compare_pair, e, &reader), 0);
	for (uint32_t i = 2; i < 200; i += 2) {
		put(e, &m, 1, i);
		struct engine_write writes[] = {write_of(&m, 0, i + 1), write_of(&m, 1, i + 1),
						write_of(&m, 2, sizeof(filler))};

		assert_int_equal(e->ops->commit(e, &(struct engine_batch){.writes = writes, .count = 3}), 0);
	}
	writing = false;
	thread_join(reader);
	assert_false(torn_view);
	e->ops->close(e);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(views_and_crashes_keep_every_commit),
		scratch_test(small_commits_reach_the_base_only_when_the_file_is_full),
		scratch_test(a_torn_commit_is_wholly_lost),
		scratch_test(a_damaged_or_missing_journal_is_refused),
		scratch_test(an_orderly_stop_leaves_all_in_the_base_and_nothing_to_replay),
		scratch_test(guards_see_what_is_only_in_the_journal),
		scratch_test(a_checkpoint_that_fails_after_landing_is_not_half_undone),
		scratch_test(a_view_during_a_checkpoint_is_whole),
	};

	for (size_t i = 0; i < sizeof(filler); i++)
		filler[i] = i % 251 + 1;
	return cmocka_run_group_tests(tests, NULL, NULL);
}

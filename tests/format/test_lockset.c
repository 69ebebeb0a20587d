#include "base/mem.h"
#include "format/lockset.h"
#include "support/dice.h"
#include "support/unit.h"

#include <errno.h>

#define SPAN 24	  /* the last byte stands for all the rest of the file */
#define HOLDERS 8 /* two families, of two sessions, of two owners */

struct model {
	uint8_t mode[HOLDERS][SPAN];
};

static struct file_lock lock_of(unsigned holder, unsigned start, unsigned end, uint8_t mode)
{
	return (struct file_lock){.owner = holder & 1,
				  .session = holder >> 1 & 1,
				  .family = holder & 4 ? LOCK_FAMILY_FLOCK : LOCK_FAMILY_RANGE,
				  .start = start,
				  .end = end == SPAN ? LOCK_END : end,
				  .mode = mode};
}

static unsigned holder_of(const struct file_lock *l)
{
	return l->owner | l->session << 1 | (l->family == LOCK_FAMILY_FLOCK ? 4 : 0);
}

static bool blocks(const struct model *m, unsigned other, const struct file_lock *want)
{
	unsigned holder = holder_of(want);

	if (other == holder || (other & 4) != (holder & 4) || want->mode == LOCK_MODE_NONE)
		return false;
	for (uint64_t at = want->start; at < MIN(want->end, SPAN); at++)
		if (m->mode[other][at] == LOCK_MODE_SOLE ||
		    (m->mode[other][at] && want->mode == LOCK_MODE_SOLE))
			return true;
	return false;
}

/* The same bytes are locked, each once, and by as few locks as can be. */
static void check_same(const struct lockset *set, const struct model *m)
{
	struct model found = {0};
	size_t runs = 0;

	for (size_t i = 0; i < set->count; i++) {
		const struct file_lock *l = &set->locks[i];

		for (uint64_t at = l->start; at < MIN(l->end, SPAN); at++) {
			assert_int_equal(found.mode[holder_of(l)][at], LOCK_MODE_NONE);
			found.mode[holder_of(l)][at] = l->mode;
		}
	}
	assert_memory_equal(&found, m, sizeof(found));
	for (unsigned holder = 0; holder < HOLDERS; holder++) {
		const uint8_t *mode = m->mode[holder];
		struct file_lock who = lock_of(holder, 0, 1, LOCK_MODE_NONE);
		size_t before = runs;

		for (unsigned at = 0; at < SPAN; at++)
			runs += mode[at] && (at == 0 || mode[at - 1] != mode[at]);
		assert_int_equal(lockset_has_owner(set, &who), runs > before);
	}
	assert_int_equal(set->count, runs);
}

static void a_set_acts_as_a_mode_for_each_owner_and_byte(void **state)
{
	struct dice dice = dice_new();
	struct lockset set = {0};
	struct model m = {0};

	(void)state;
	for (int i = 0; i < 30000; i++) {
		unsigned holder = dice_roll(&dice, HOLDERS), start = dice_roll(&dice, SPAN);
		unsigned end = start + 1 + dice_roll(&dice, SPAN - start);
		struct file_lock want = lock_of(holder, start, end, dice_roll(&dice, 3));
		const struct file_lock *blocker = lockset_conflict(&set, &want);

		if (blocker) {
			assert_true(blocks(&m, holder_of(blocker), &want));
		} else {
			for (unsigned other = 0; other < HOLDERS; other++)
				assert_false(blocks(&m, other, &want));
			lockset_apply(&set, &want);
			memset(m.mode[holder] + start, want.mode, end - start);
		}
		if (dice_roll(&dice, 40) == 0) {
			lockset_drop_session(&set, want.session);
			for (unsigned other = 0; other < HOLDERS; other++)
				if ((other & 2) == (holder & 2))
					memset(m.mode[other], LOCK_MODE_NONE, SPAN);
		}
		check_same(&set, &m);
	}
	lockset_clear(&set);
	check_same(&set, &(struct model){0});
}

static int send_lock(struct file_lock sent, struct file_lock *out)
{
	struct buf bytes = {0};
	struct wire w = wire_writer(&bytes);

	wire_file_lock(&w, &sent);
	w = wire_reader(buf_slice(&bytes));
	wire_file_lock(&w, out);
	buf_free(&bytes);
	return wire_end(&w);
}

static void only_a_sound_lock_decodes(void **state)
{
	struct file_lock got;

	(void)state;
	assert_int_equal(send_lock((struct file_lock){7, 8, 9, LOCK_END, 10, 2, 1}, &got), 0);
	assert_true(got.session == 7 && got.owner == 8 && got.start == 9 && got.end == LOCK_END);
	assert_true(got.pid == 10 && got.family == LOCK_FAMILY_RANGE && got.mode == LOCK_MODE_SHARED);
	assert_int_equal(send_lock(lock_of(0, 5, 5, LOCK_MODE_SOLE), &got), -EBADMSG);
	assert_int_equal(send_lock(lock_of(0, 5, 6, LOCK_MODE_SOLE + 1), &got), -EBADMSG);
	assert_int_equal(send_lock((struct file_lock){.end = 1, .family = 0}, &got), -EBADMSG);
	assert_int_equal(send_lock((struct file_lock){.end = 1, .family = 3}, &got), -EBADMSG);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_set_acts_as_a_mode_for_each_owner_and_byte),
		cmocka_unit_test(only_a_sound_lock_decodes),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

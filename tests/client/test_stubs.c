#include "base/mem.h"
#include "client/stubs.h"
#include "support/dice.h"
#include "support/unit.h"

#define INODES 30000

static void stubs_act_as_an_array_while_they_grow_and_shrink(void **state)
{
	static uint32_t model[INODES];
	static struct stubs stubs;
	struct dice dice = dice_new();
	uint64_t count = 0, slots = 0;

	(void)state;
	for (uint32_t step = 1; step < 20 * INODES; step++) {
		uint32_t ino = 1 + dice_roll(&dice, INODES - 1);
		struct stub *found = stub_find(&stubs, ino);
		bool wanted = dice_roll(&dice, 20) < (step < 10 * INODES ? 19 : 1);

		assert_int_equal(found ? found->references : 0, model[ino]);
		if (found && !wanted)
			stub_remove(&stubs, found);
		if (!found && wanted)
			stub_add(&stubs, &(struct stub){.ino = ino, .references = model[ino] = step});
		model[ino] *= wanted;
	}
	for (size_t i = 0; i < INODES; i++)
		count += model[i] != 0;
	for (size_t i = 0; i < STUB_TABLES; i++)
		slots += stubs.tables[i].size;
	assert_int_equal(stubs.count, count);
	assert_in_range(slots, count, INODES / 3);
	stubs_free(&stubs);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(stubs_act_as_an_array_while_they_grow_and_shrink)};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

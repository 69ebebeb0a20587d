#include "base/mem.h"
#include "mount/quirks.h"
#include "support/unit.h"

static void only_linux_6_19_to_7_1_keeps_names(void **state)
{
	static const char *const keep[] = {"6.19.0", "6.19-rc1", "7.0.3-generic", "7.1.12"};
	static const char *const forget[] = {"5.19.0", "6.2.0", "6.18.44", "7.2.0", "7.10.1", "8.0", ""};

	(void)state;
	for (size_t i = 0; i < COUNT_OF(keep); i++)
		assert_true(quirk_keeps_names(keep[i]));
	for (size_t i = 0; i < COUNT_OF(forget); i++)
		assert_false(quirk_keeps_names(forget[i]));
}

int main(void)
{
	const struct CMUnitTest tests[] = {cmocka_unit_test(only_linux_6_19_to_7_1_keeps_names)};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "mount/path.h"
#include "support/scratch.h"
#include "support/unit.h"

#include <errno.h>
#include <unistd.h>

static void a_path_may_end_in_missing_names(void **state)
{
	char out[PATH_MAX];

	(void)state;
	assert_int_equal(chdir("/dev"), 0);
	assert_int_equal(path_resolve("../dev/missing//too/", out, NULL), 0);
	assert_string_equal(out, "/dev/missing/too");
	assert_int_equal(path_resolve("/missing-here", out, NULL), 0);
	assert_string_equal(out, "/missing-here");
	assert_int_equal(path_resolve("missing/..", out, NULL), -ENOENT);
	assert_int_equal(path_resolve("null/x", out, NULL), -ENOTDIR);
	assert_int_equal(path_resolve("", out, NULL), -ENOENT);
}

static void within_goes_by_whole_names(void **state)
{
	(void)state;
	assert_true(path_within("/a/b", "/a"));
	assert_true(path_within("/a", "/a"));
	assert_true(path_within("/a", "/"));
	assert_false(path_within("/ab", "/a"));
	assert_false(path_within("/a", "/a/b"));
}

static void only_the_directories_made_are_taken_back(void **state)
{
	const char *deep = scratch_path(*state, "a/b/c");

	assert_int_equal(path_make_dirs(deep, 0700, NULL), 3);
	assert_int_equal(path_make_dirs(deep, 0700, NULL), 0);
	assert_int_equal(access(deep, W_OK), 0);
	path_unmake_dirs(deep, 3);
	assert_int_equal(access(scratch_path(*state, "a"), F_OK), -1);
	assert_int_equal(access(*state, F_OK), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_path_may_end_in_missing_names),
		cmocka_unit_test(within_goes_by_whole_names),
		scratch_test(only_the_directories_made_are_taken_back),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

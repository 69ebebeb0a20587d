#include "mount/mountinfo.h"
#include "support/unit.h"

#include <errno.h>

static void a_line_is_read_past_its_tags_and_escapes(void **state)
{
	char line[] = "61 29 0:52 / /mnt/a\\040b\\134\\012 ro,nosuid shared:3 master:1 - fuse.sheen "
		      "[::1]@tcp:/fs/x\\011y ro,user_id=0\n";
	struct mountinfo m;

	(void)state;
	assert_true(mountinfo_parse(line, &m));
	assert_int_equal(m.id, 61);
	assert_string_equal(m.device, "0:52");
	assert_string_equal(m.point, "/mnt/a b\\\n");
	assert_string_equal(m.source, "[::1]@tcp:/fs/x\ty");
	assert_true(m.read_only);
	assert_true(mountinfo_is_sheen(&m));
}

static void a_line_that_stops_before_its_source_is_refused(void **state)
{
	const char whole[] = "61 29 0:52 / /mnt rw - fuse.sheenx";
	char line[sizeof(whole)];
	struct mountinfo m;

	(void)state;
	for (size_t len = 0; len < sizeof(whole); len++) {
		memcpy(line, whole, len);
		line[len] = '\0';
		assert_false(mountinfo_parse(line, &m));
	}
}

static void a_path_leads_to_its_mount(void **state)
{
	struct mountinfo m;

	(void)state;
	assert_int_equal(mountinfo_of("/proc/self/status", &m), 0);
	assert_string_equal(m.type, "proc");
	assert_string_equal(m.point, "/proc");
	assert_false(mountinfo_is_sheen(&m));
	assert_int_equal(mountinfo_of("/proc/self/missing", &m), -ENOENT);
}

static void expect_shown(const struct mountinfo *m, const char *path, const char *expected)
{
	struct buf shown = {0};

	mountinfo_localize(m, slice_of(path), &shown);
	buf_append(&shown, "", 1);
	assert_string_equal((const char *)shown.data, expected);
	buf_free(&shown);
}

static void a_path_from_the_root_is_shown_in_the_mount(void **state)
{
	struct mountinfo whole = {.point = "/mnt", .source = "h@tcp:/fs", .root = "/"};
	struct mountinfo bound = {.point = "/mnt", .source = "[::1]@tcp:/fs/a", .root = "/b"};

	(void)state;
	expect_shown(&whole, "/", "/mnt");
	expect_shown(&whole, "/a/b", "/mnt/a/b");
	expect_shown(&bound, "/a/b", "/mnt");
	expect_shown(&bound, "/a/b/c", "/mnt/c");
	expect_shown(&bound, "/a/bc", "fs:/a/bc");
	expect_shown(&bound, "/a", "fs:/a");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_line_is_read_past_its_tags_and_escapes),
		cmocka_unit_test(a_line_that_stops_before_its_source_is_refused),
		cmocka_unit_test(a_path_leads_to_its_mount),
		cmocka_unit_test(a_path_from_the_root_is_shown_in_the_mount),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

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

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_line_is_read_past_its_tags_and_escapes),
		cmocka_unit_test(a_line_that_stops_before_its_source_is_refused),
		cmocka_unit_test(a_path_leads_to_its_mount),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "base/mem.h"
#include "mount/source.h"
#include "support/unit.h"

#include <errno.h>

static void lustres_forms_are_read(void **state)
{
	static const struct {
		const char *text, *shown, *last_host, *name, *subdir;
		size_t servers;
	} cases[] = {
		{"10.1.2.4@tcp:/lustrefs", "10.1.2.4@tcp:/lustrefs", "10.1.2.4", "lustrefs", "", 1},
		{"meta-1.example:/fs/", "meta-1.example@tcp:/fs", "meta-1.example", "fs", "", 1},
		{"a@tcp1:/fs//team///x:y,z/", "a@tcp1:/fs/team/x:y,z", "a", "fs", "team/x:y,z", 1},
		{"a,b@tcp0:c:/fs", "a@tcp,b@tcp0:c@tcp:/fs", "c", "fs", "", 3},
		{"[fd00::]:/fs", "[fd00::]@tcp:/fs", "fd00::", "fs", "", 1},
		{"[::1]@tcp:[fe80::1%eth0]:/fs", "[::1]@tcp:[fe80::1%eth0]@tcp:/fs", "fe80::1%eth0", "fs", "",
		 2},
	};
	struct mount_source s;

	(void)state;
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		assert_int_equal(source_parse(cases[i].text, 77, &s, NULL), 0);
		assert_string_equal(s.text, cases[i].shown);
		assert_int_equal(s.server_count, cases[i].servers);
		assert_string_equal(s.servers[s.server_count - 1].host, cases[i].last_host);
		assert_int_equal(s.servers[s.server_count - 1].port, 77);
		assert_string_equal(s.fs_name, cases[i].name);
		assert_string_equal(s.subdir, cases[i].subdir);
	}
}

static void each_mistake_is_named(void **state)
{
	static const char *const cases[][2] = {
		{"", "HOST@tcp:/FS"},	    {"host@tcp", "HOST@tcp:/FS"},
		{":/fs", "not a host"},	    {"a,,b:/fs", "not a host"},
		{"::1:/fs", "brackets"},    {"fd00::1@tcp:/fs", "brackets"},
		{"[::1:/fs", "brackets"},   {"[:/fs]", "brackets"},
		{"[name]:/fs", "brackets"}, {"[::1]x:/fs", "brackets"},
		{"a b:/fs", "not a host"},  {"10.0.0.1:9988:/fs", "port=N"},
		{"a@o2ib:/fs", "@o2ib"},    {"a@:/fs", "@tcp"},
		{"a@tcpx:/fs", "@tcpx"},    {"a:/", "name"},
		{"a:/f.s", "f.s"},	    {"a:/abcdefghijklmnopqrstuvwxyz0123456", "1 to 32"},
		{"a:/fs/x/../y", "'..'"},   {"a:b:c:d:e:f:g:h:i:/fs", "at most 8"},
	};
	struct mount_source s;
	struct fault f;

	(void)state;
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		assert_int_equal(source_parse(cases[i][0], 1, &s, &f), -EINVAL);
		assert_contains(f.text, cases[i][1]);
	}
}

static void long_parts_are_refused_and_never_cut(void **state)
{
	char text[2 * PATH_MAX] = "";
	struct mount_source s;

	(void)state;
	memset(text, 'h', 256);
	memcpy(text + 256, ":/fs", 5);
	assert_int_equal(source_parse(text, 1, &s, NULL), -EINVAL);
	assert_int_equal(source_parse(text + 1, 1, &s, NULL), 0);
	for (size_t len = strlen(text); len < PATH_MAX + 2; len += 2)
		memcpy(text + len, "/d", 3);
	assert_int_equal(source_parse(text + 1, 1, &s, NULL), -EINVAL);
}

static void an_address_is_written_with_its_port(void **state)
{
	char text[ADDRESS_TEXT_SIZE];

	(void)state;
	assert_string_equal(source_address_text(&(struct address){"a", 1}, text), "a:1");
	assert_string_equal(source_address_text(&(struct address){"::1", 65535}, text), "[::1]:65535");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(lustres_forms_are_read),
		cmocka_unit_test(each_mistake_is_named),
		cmocka_unit_test(long_parts_are_refused_and_never_cut),
		cmocka_unit_test(an_address_is_written_with_its_port),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "base/mem.h"
#include "format/cluster.h"
#include "support/unit.h"

#include <errno.h>
#include <string.h>

static struct cluster_target targets[] = {{{1}, {"", 9988}, .zone = ""},
					  {{2, 3}, {"fe80::1", 1}, "west", TARGET_DRAINING, 5}};

static struct buf encoded(void)
{
	struct buf bytes = {0};
	struct wire w = wire_writer(&bytes);

	wire_cluster_map(&w, &(struct cluster_map){42, COUNT_OF(targets), .targets = targets});
	return bytes;
}

static int decode(struct slice bytes, struct cluster_map *out)
{
	struct wire w = wire_reader(bytes);

	wire_cluster_map(&w, out);
	return wire_end(&w);
}

static void names_are_short_and_plain(void **state)
{
	(void)state;
	assert_true(fs_name_valid("a"));
	assert_true(fs_name_valid("Scratch_2-0123456789012345678901"));
	assert_false(fs_name_valid("Scratch_2-01234567890123456789012"));
	assert_false(fs_name_valid(""));
	assert_false(fs_name_valid("a/b"));
	assert_false(fs_name_valid("a.b"));
	assert_false(fs_name_valid("caf\xc3\xa9"));
}

static void a_map_survives_the_wire_and_a_copy(void **state)
{
	struct buf bytes = encoded();
	struct cluster_map decoded, copy;

	(void)state;
	assert_int_equal(decode(buf_slice(&bytes), &decoded), 0);
	cluster_map_copy(&copy, &decoded);
	cluster_map_free(&decoded);
	assert_int_equal(copy.version, 42);
	assert_int_equal(copy.count, COUNT_OF(targets));
	for (size_t i = 0; i < COUNT_OF(targets); i++) {
		assert_memory_equal(copy.targets[i].id, targets[i].id, FS_ID_SIZE);
		assert_string_equal(copy.targets[i].address.host, targets[i].address.host);
		assert_int_equal(copy.targets[i].address.port, targets[i].address.port);
		assert_string_equal(copy.targets[i].zone, targets[i].zone);
		assert_true(copy.targets[i].state == targets[i].state &&
			    copy.targets[i].pools == targets[i].pools);
	}
	cluster_map_free(&copy);
	buf_free(&bytes);
}

static void a_short_or_overgrown_map_is_rejected(void **state)
{
	struct buf bytes = encoded();
	struct cluster_map m;

	(void)state;
	for (size_t len = 0; len < bytes.len; len++) {
		assert_int_equal(decode((struct slice){bytes.data, len}, &m), -EBADMSG);
		cluster_map_free(&m);
	}
	memset(bytes.data + 8, 0xff, 4);
	assert_int_equal(decode(buf_slice(&bytes), &m), -EBADMSG);
	assert_int_equal(m.count, 0);
	cluster_map_free(&m);
	buf_free(&bytes);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(names_are_short_and_plain),
		cmocka_unit_test(a_map_survives_the_wire_and_a_copy),
		cmocka_unit_test(a_short_or_overgrown_map_is_rejected),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

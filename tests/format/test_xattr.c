#include "format/acl.h"
#include "format/xattr.h"
#include "support/unit.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>

#define ENTRY(tag, permissions) tag, 0, permissions, 0, 0, 0, 0, 0
#define ACL(...) \
	((struct slice){(const uint8_t[]){2, 0, 0, 0, __VA_ARGS__}, sizeof((uint8_t[]){__VA_ARGS__}) + 4})

static int set_one(struct buf *set, struct attr *a, const char *name, struct slice value, uint8_t how)
{
	struct attr_edit edit = {.fields = EDIT_XATTR, .name = slice_of(name), .value = value, .how = how};
	struct buf edited = {0};
	int rc = xattrs_edit(buf_slice(set), a, &edit, &edited);

	buf_free(rc == 0 ? set : &edited);
	if (rc == 0)
		*set = edited;
	return rc;
}

static bool decodes(struct slice set)
{
	struct buf encoded = {0};
	struct wire w = wire_writer(&encoded);

	wire_slice(&w, &set, set.len);
	w = wire_reader(buf_slice(&encoded));
	wire_xattrs(&w, &set);
	buf_free(&encoded);
	return wire_end(&w) == 0;
}

static void flags_say_whether_a_name_may_exist(void **state)
{
	struct attr a = {.mode = S_IFREG};
	struct buf set = {0};
	struct slice found = {0};

	(void)state;
	assert_int_equal(set_one(&set, &a, "user.b", slice_of("1"), XATTR_MUST_EXIST), -ENODATA);
	assert_int_equal(set_one(&set, &a, "user.b", slice_of("1"), XATTR_MUST_BE_NEW), 0);
	assert_int_equal(set_one(&set, &a, "user.b", slice_of("2"), XATTR_MUST_BE_NEW), -EEXIST);
	assert_false(xattr_possible(&a, slice_of(XATTR_CAPABILITY)));
	assert_int_equal(set_one(&set, &a, XATTR_CAPABILITY, slice_of("3"), 0), 0);
	assert_int_equal(a.flags, ATTR_XATTRS | ATTR_CAPABILITY);
	assert_true(decodes(buf_slice(&set)) && xattrs_find(buf_slice(&set), slice_of("user.b"), &found));
	assert_int_equal(slice_compare(found, slice_of("1")), 0);
	assert_int_equal(set_one(&set, &a, XATTR_CAPABILITY, (struct slice){0}, XATTR_REMOVING), 0);
	assert_int_equal(set_one(&set, &a, "user.b", (struct slice){0}, XATTR_REMOVING), 0);
	assert_int_equal(a.flags + set.len, 0);
}

static void there_are_never_more_names_than_linux_can_list(void **state)
{
	struct attr a = {.mode = S_IFREG};
	struct buf set = {0};
	char name[256];

	(void)state;
	for (int i = 0; i <= 256; i++) {
		(void)snprintf(name, sizeof(name), "%0255d", i);
		assert_int_equal(set_one(&set, &a, name, (struct slice){0}, 0), i < 256 ? 0 : -ENOSPC);
	}
	buf_free(&set);
}

static void a_set_that_is_cut_short_or_repeats_a_name_is_refused(void **state)
{
	struct attr a = {.mode = S_IFREG};
	struct buf set = {0}, twice = {0};

	(void)state;
	assert_int_equal(set_one(&set, &a, "user.a", slice_of("value"), 0), 0);
	for (size_t length = 1; length < set.len; length++)
		assert_false(decodes((struct slice){set.data, length}));
	buf_append(&twice, set.data, set.len);
	buf_append(&twice, set.data, set.len);
	assert_false(decodes(buf_slice(&twice)));
	buf_free(&set);
	buf_free(&twice);
}

static void a_malformed_acl_is_refused(void **state)
{
	(void)state;
	assert_true(acl_valid(
		ACL(ENTRY(1, 7), ENTRY(2, 6), ENTRY(2, 6), ENTRY(4, 5), ENTRY(16, 4), ENTRY(32, 0))));
	assert_false(acl_valid((struct slice){0}));
	assert_false(acl_valid(ACL(ENTRY(1, 7), ENTRY(32, 0))));
	assert_false(acl_valid(ACL(ENTRY(1, 7), ENTRY(2, 6), ENTRY(4, 5), ENTRY(32, 0))));
	assert_false(acl_valid(ACL(ENTRY(4, 7), ENTRY(1, 5), ENTRY(32, 0))));
	assert_false(acl_valid(ACL(ENTRY(1, 7), ENTRY(1, 7), ENTRY(4, 5), ENTRY(32, 0))));
	assert_false(acl_valid(ACL(ENTRY(1, 8), ENTRY(4, 5), ENTRY(32, 0))));
	assert_false(acl_valid(ACL(ENTRY(1, 7), ENTRY(4, 5), ENTRY(32, 0), 0)));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(flags_say_whether_a_name_may_exist),
		cmocka_unit_test(there_are_never_more_names_than_linux_can_list),
		cmocka_unit_test(a_set_that_is_cut_short_or_repeats_a_name_is_refused),
		cmocka_unit_test(a_malformed_acl_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

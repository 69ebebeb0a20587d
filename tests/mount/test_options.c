#include "base/mem.h"
#include "mount/options.h"
#include "support/unit.h"

#include <errno.h>

static struct mount_options parsed(const char *list, bool sloppy)
{
	struct mount_options o;
	struct fault f;

	mount_options_init(&o);
	if (mount_options_parse(&o, list, sloppy, &f) < 0)
		fail_msg("%s", f.text);
	return o;
}

static void fstab_words_leave_the_defaults(void **state)
{
	struct mount_options o =
		parsed("defaults,noatime,,_netdev,nofail,x-systemd.requires=\"a,b\",user=ana,", false);

	(void)state;
	assert_false(o.read_only || o.suid || o.dev || o.noexec || o.allow_other);
	assert_true(o.user_xattr && o.acl);
	assert_int_equal(o.locks, MOUNT_FLOCK);
	assert_int_equal(o.port, 9988);
	assert_string_equal(o.keyfile, "");
	assert_string_equal(o.warning.text, "");
}

static void each_option_takes_effect(void **state)
{
	struct mount_options o = parsed(
		"ro,suid,dev,noexec,allow_other,noflock,port=7,timeout=30,keyfile=\"a,b\",log=l=1", false);

	(void)state;
	assert_true(o.read_only && o.suid && o.dev && o.noexec && o.allow_other);
	assert_int_equal(o.locks, MOUNT_NOFLOCK);
	assert_int_equal(o.port, 7);
	assert_int_equal(o.timeout, 30);
	assert_string_equal(o.keyfile, "a,b");
	assert_string_equal(o.log, "l=1");
}

static void attributes_and_acls_can_be_turned_off(void **state)
{
	struct mount_options o = parsed("nouser_xattr,noacl,acl", false);

	(void)state;
	assert_true(!o.user_xattr && o.acl);
	o = parsed("nouser_xattr,noacl,user_xattr", false);
	assert_true(o.user_xattr && !o.acl);
}

static void the_later_word_wins(void **state)
{
	struct mount_options o = parsed("ro,suid,dev,noexec,noflock,rw,nosuid,nodev,exec,localflock", false);

	(void)state;
	assert_false(o.read_only || o.suid || o.dev || o.noexec);
	assert_int_equal(o.locks, MOUNT_LOCALFLOCK);
}

static void what_is_not_implemented_is_refused_by_name(void **state)
{
	static const char *const words[] = {
		"atime",   "strictatime", "nochecksum", "sync", "port=0", "port=65536",
		"port=1x", "port",	  "keyfile=",	"ro=1", "noatim", "noatime nodiratime",
	};
	struct mount_options o;
	struct fault f;

	(void)state;
	for (size_t i = 0; i < COUNT_OF(words); i++) {
		mount_options_init(&o);
		assert_int_equal(mount_options_parse(&o, words[i], false, &f), -EINVAL);
		assert_contains(f.text, words[i]);
	}
	assert_int_equal(mount_options_parse(&o, "log=\"a,b", false, &f), -EINVAL);
}

static void nothing_is_dropped_in_silence(void **state)
{
	struct mount_options o = parsed("relatime,frobnicate,ro", true);

	(void)state;
	assert_true(o.read_only);
	assert_contains(o.warning.text, "'relatime'");
	assert_contains(o.warning.text, "'frobnicate'");
	assert_int_equal(mount_options_parse(&o, "sync", true, NULL), -EINVAL);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(fstab_words_leave_the_defaults),
		cmocka_unit_test(each_option_takes_effect),
		cmocka_unit_test(attributes_and_acls_can_be_turned_off),
		cmocka_unit_test(the_later_word_wins),
		cmocka_unit_test(what_is_not_implemented_is_refused_by_name),
		cmocka_unit_test(nothing_is_dropped_in_silence),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

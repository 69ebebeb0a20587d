#include "base/mem.h"
#include "format/attr.h"
#include "format/piece.h"
#include "support/dice.h"
#include "support/unit.h"

#include <errno.h>
#include <sys/stat.h>

static const struct attr sample = {1,  2, S_IFREG | 0644, 3,	    4,	      5,	6, 7, 8, 9, 10, 11,
				   12, 0, {13, 14},	  {15, 16}, {17, 18}, {-19, 20}};

static void assert_stamp(struct stamp got, struct stamp wanted)
{
	assert_int_equal(got.sec, wanted.sec);
	assert_int_equal(got.nsec, wanted.nsec);
}

static void a_name_is_any_bytes_but_slash_and_nul(void **state)
{
	uint8_t longest[NAME_LENGTH_MAX + 1];

	(void)state;
	memset(longest, 0xff, sizeof(longest));
	assert_int_equal(name_check((struct slice){longest, NAME_LENGTH_MAX}), 0);
	assert_int_equal(name_check((struct slice){longest, NAME_LENGTH_MAX + 1}), -ENAMETOOLONG);
	assert_int_equal(name_check((struct slice){0}), -EINVAL);
	assert_int_equal(name_check(slice_of("...")), 0);
	for (int byte = 0; byte < 256; byte++) {
		int wanted = byte == 0 || byte == '/' || byte == '.' ? -EINVAL : 0;

		assert_int_equal(name_check((struct slice){(uint8_t[]){byte}, 1}), wanted);
		assert_int_equal(name_check((struct slice){(uint8_t[]){'.', byte}, 2}), wanted);
	}
}

static void a_hash_is_a_cookie_that_depends_on_the_key(void **state)
{
	struct dice dice = dice_new();

	(void)state;
	for (int i = 0; i < 10000; i++) {
		uint32_t key = dice_roll(&dice, UINT32_MAX), text = dice_roll(&dice, UINT32_MAX);
		struct slice name = {(const uint8_t *)&text, sizeof(text)};

		assert_in_range(name_hash(key, name), 3, INT64_MAX - 1);
		assert_int_not_equal(name_hash(key, name), name_hash(key + 1ULL, name));
	}
}

static void the_later_stamp_goes_by_seconds_first(void **state)
{
	const struct stamp rising[] = {{-1, 999999999}, {0, 0}, {0, 1}, {1, 0}};

	(void)state;
	for (size_t i = 0; i < COUNT_OF(rising); i++)
		for (size_t j = 0; j < COUNT_OF(rising); j++)
			assert_stamp(stamp_later(rising[i], rising[j]), rising[MAX(i, j)]);
}

static void an_edit_changes_only_its_fields_and_the_times(void **state)
{
	struct attr_edit edit = {.mode = S_IFDIR | 04711,
				 .uid = 40,
				 .gid = 50,
				 .size = 80,
				 .atime = {130, 1},
				 .mtime = {150, 2}};
	struct stamp now = {200, 3};

	(void)state;
	for (edit.fields = 0; edit.fields <= SET_ALL; edit.fields++) {
		struct attr a = sample;
		uint32_t set = edit.fields;

		attr_apply_edit(&a, &edit, now);
		assert_int_equal(a.mode, S_IFREG | (set & SET_MODE ? 04711 : 0644));
		assert_int_equal(a.uid, set & SET_UID ? 40 : sample.uid);
		assert_int_equal(a.gid, set & SET_GID ? 50 : sample.gid);
		assert_int_equal(a.size, set & SET_SIZE ? 80 : sample.size);
		assert_int_equal(a.flags, set & SET_LAYOUT ? ATTR_LAYOUT_CHOSEN : 0);
		assert_stamp(a.atime, set & SET_ATIME ? edit.atime : sample.atime);
		assert_stamp(a.mtime, set & SET_MTIME ? edit.mtime : set & SET_SIZE ? now : sample.mtime);
		assert_stamp(a.ctime, now);
		assert_stamp(a.btime, sample.btime);
	}
}

static void a_directory_counts_only_directories_as_links(void **state)
{
	struct attr dir = {.mode = S_IFDIR, .nlink = 2, .parent = 5};

	(void)state;
	attr_count_entry(&dir, S_IFDIR, 1, (struct stamp){1, 0});
	attr_count_entry(&dir, S_IFREG, 1, (struct stamp){2, 0});
	assert_true(dir.nlink == 3 && dir.mtime.sec == 2 && dir.ctime.sec == 2);
	attr_count_entry(&dir, S_IFDIR, -1, (struct stamp){3, 0});
	assert_int_equal(dir.nlink, 2);
	attr_drop_link(&dir, (struct stamp){4, 0});
	assert_int_equal(dir.nlink, 0);
}

static void a_file_that_has_lost_a_name_never_follows_a_directory_again(void **state)
{
	struct attr a = sample;

	(void)state;
	attr_move(&a, 70, (struct stamp){100, 0});
	assert_true(a.parent == 70 && a.ctime.sec == 100);
	attr_drop_link(&a, (struct stamp){101, 0});
	assert_true(a.parent == 0 && a.nlink == sample.nlink - 1 && a.ctime.sec == 101);
	attr_move(&a, 71, (struct stamp){102, 0});
	assert_int_equal(a.parent, 0);
	assert_stamp(a.mtime, sample.mtime);
}

static int send_attr(struct attr sent, struct attr *out)
{
	struct buf bytes = {0};
	struct wire w = wire_writer(&bytes);

	wire_attr(&w, &sent);
	assert_int_equal(bytes.len, 128);
	w = wire_reader(buf_slice(&bytes));
	wire_attr(&w, out);
	buf_free(&bytes);
	return wire_end(&w);
}

static void only_sound_attributes_decode(void **state)
{
	struct attr got, bad[] = {sample, sample, sample, sample, sample};

	(void)state;
	assert_int_equal(send_attr(sample, &got), 0);
	assert_memory_equal(&got, &sample, offsetof(struct attr, atime));
	assert_stamp(got.atime, sample.atime);
	assert_stamp(got.mtime, sample.mtime);
	assert_stamp(got.ctime, sample.ctime);
	assert_stamp(got.btime, sample.btime);
	bad[0].ino = 0;
	bad[1].size = FILE_SIZE_MAX + 1;
	bad[2].mode = 0644;
	bad[3].mode |= 1 << 16;
	bad[4].mtime.nsec = 1000000000;
	for (size_t i = 0; i < COUNT_OF(bad); i++)
		assert_int_equal(send_attr(bad[i], &got), -EBADMSG);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_name_is_any_bytes_but_slash_and_nul),
		cmocka_unit_test(a_hash_is_a_cookie_that_depends_on_the_key),
		cmocka_unit_test(the_later_stamp_goes_by_seconds_first),
		cmocka_unit_test(an_edit_changes_only_its_fields_and_the_times),
		cmocka_unit_test(a_directory_counts_only_directories_as_links),
		cmocka_unit_test(a_file_that_has_lost_a_name_never_follows_a_directory_again),
		cmocka_unit_test(only_sound_attributes_decode),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

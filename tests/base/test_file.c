#include "base/file.h"
#include "support/scratch.h"
#include "support/unit.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

static mode_t mode_of(const char *path)
{
	struct stat st;

	assert_int_equal(stat(path, &st), 0);
	return st.st_mode & ALLPERMS;
}

static void replace_sets_the_mode_and_ignores_leftovers(void **state)
{
	const char *path = scratch_path(*state, "f"), *other = scratch_path(*state, "other");
	struct buf text = {0};

	assert_int_equal(file_replace(AT_FDCWD, path, "old and long", 12, 0600), 0);
	assert_int_equal(symlink(other, scratch_path(*state, "f.new")), 0);
	mode_t mask = umask(077);
	assert_int_equal(file_replace(AT_FDCWD, path, "new", 3, 0644), 0);
	umask(mask);
	assert_int_equal(mode_of(path), 0644);
	assert_int_equal(access(other, F_OK), -1);
	assert_int_equal(file_load(AT_FDCWD, path, 3, &text), 0);
	assert_string_equal((char *)text.data, "new");
	assert_int_equal(file_load(AT_FDCWD, path, 2, &text), -EFBIG);
	buf_free(&text);
}

static void a_failed_replace_leaves_nothing(void **state)
{
	assert_int_equal(mkdir(scratch_path(*state, "d"), 0700), 0);
	assert_int_equal(file_replace(AT_FDCWD, scratch_path(*state, "d"), "x", 1, 0600), -EISDIR);
	assert_int_equal(access(scratch_path(*state, "d.new"), F_OK), -1);
}

static void make_dirs_acts_as_mkdir_p(void **state)
{
	int dirfd = open(*state, O_RDONLY | O_DIRECTORY);

	umask(022);
	assert_int_equal(file_make_dirs(dirfd, "a//b/c//", 0700), 0);
	assert_int_equal(file_make_dirs(AT_FDCWD, scratch_path(*state, "a/b/c"), 0777), 0);
	assert_int_equal(mode_of(scratch_path(*state, "a/b")), 0755);
	assert_int_equal(mode_of(scratch_path(*state, "a/b/c")), 0700);
	assert_int_equal(file_replace(dirfd, "a/f", "", 0, 0600), 0);
	assert_int_equal(file_make_dirs(dirfd, "a/f", 0700), -ENOTDIR);
	assert_int_equal(file_make_dirs(dirfd, "a/f/g", 0700), -ENOTDIR);
	close(dirfd);
}

static void reads_fall_short_only_at_the_end(void **state)
{
	int fd = open(scratch_path(*state, "f"), O_RDWR | O_CREAT, 0600);
	struct buf all = {0};
	char got[8];

	assert_int_equal(file_pwrite_all(fd, "tail", 4, 8188), 0);
	assert_int_equal(file_pread_all(fd, got, sizeof(got), 8187), 5);
	assert_memory_equal(got, "\0tail", 5);
	assert_int_equal(file_load_fd(fd, 8192, &all), 0);
	assert_int_equal(all.len, 8192);
	assert_string_equal((char *)all.data + 8188, "tail");
	buf_free(&all);
	close(fd);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(replace_sets_the_mode_and_ignores_leftovers),
		scratch_test(a_failed_replace_leaves_nothing),
		scratch_test(make_dirs_acts_as_mkdir_p),
		scratch_test(reads_fall_short_only_at_the_end),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

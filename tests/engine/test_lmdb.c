#include "base/file.h"
#include "base/mem.h"
#include "base/sys.h"
#include "engine/rows.h"
#include "support/scratch.h"
#include "support/unit.h"

#include <errno.h>
#include <fcntl.h>
#include <lmdb.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define ROWS 2000
#define SKIPPED 77

static uint8_t zeros[MIB];
static struct fault fault;

static struct engine *open_engine(const char *dir, bool create)
{
	struct engine *e = NULL;

	if (engine_lmdb_open(dir, create, &e, &fault) < 0)
		fail_msg("%s", fault.text);
	return e;
}

static void assert_refused(const char *dir, const char *words)
{
	struct engine *e;

	assert_true(engine_lmdb_open(dir, false, &e, &fault) < 0);
	assert_contains(fault.text, words);
	assert_contains(fault.text, dir);
}

static char keys[ROWS][20], values[ROWS][20];

static void fill(const char *dir)
{
	static struct engine_write writes[ROWS];
	struct engine *e = open_engine(dir, true);

	for (int i = 0; i < ROWS; i++) {
		snprintf(keys[i], sizeof(keys[i]), "key-%04d", i);
		snprintf(values[i], sizeof(values[i]), "value-%04d", i);
		writes[i] = (struct engine_write){slice_of(keys[i]), slice_of(values[i]), false};
	}
	assert_int_equal(e->ops->commit(e, &(struct engine_batch){.writes = writes, .count = ROWS}), 0);
	e->ops->close(e);
}

static off_t data_size(const char *dir)
{
	struct stat st;

	assert_int_equal(stat(scratch_path(dir, "data.mdb"), &st), 0);
	return st.st_size;
}

static int in_child(int (*run)(const char *dir), const char *dir)
{
	int status;
	pid_t child = fork();

	if (child == 0) {
		setenv("CMOCKA_TEST_ABORT", "1", 1);
		_exit(run(dir));
	}
	assert_int_equal(waitpid(child, &status, 0), child);
	return WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
}

static void files_are_private_and_closed_on_exec(void **state)
{
	int first = dup(0);
	struct stat st;

	close(first);
	umask(0);
	struct engine *e = open_engine(*state, true);
	int count = 0;
	for (int fd = first; fd < first + 8; fd++) {
		if (fstat(fd, &st) < 0 || !S_ISREG(st.st_mode))
			continue;
		assert_int_equal(st.st_mode & ALLPERMS, 0600);
		assert_int_equal(fcntl(fd, F_GETFD), FD_CLOEXEC);
		count++;
	}
	assert_int_equal(count, 3);
	e->ops->close(e);
}

static int commit_and_die(const char *dir)
{
	struct engine *e = open_engine(dir, true);
	struct engine_view *v;

	assert_int_equal(put(e, "kept", "yes"), 0);
	assert_int_equal(e->ops->view_open(e, &v), 0);
	while (e->ops->view_open(e, &v) == 0)
		continue;
	return raise(SIGKILL);
}

static void a_killed_process_leaves_its_commits_and_no_readers(void **state)
{
	MDB_env *bystander;

	/* While any process has the database open, LMDB itself does not clear the table of readers. */
	fill(*state);
	mdb_env_create(&bystander);
	mdb_env_set_mapsize(bystander, 16 * MIB);
	assert_int_equal(mdb_env_open(bystander, *state, MDB_RDONLY, 0), 0);
	assert_int_equal(in_child(commit_and_die, *state), -SIGKILL);
	assert_int_equal(in_child(commit_and_die, *state), -SIGKILL);
	mdb_env_close(bystander);
	struct engine *e = open_engine(*state, false);
	assert_int_equal(check(e, "kept", "yes"), 0);
	e->ops->close(e);
}

/* Changes the last byte of text wherever the file holds it. */
static void damage(const char *dir, const char *text, uint8_t to)
{
	const char *path = scratch_path(dir, "data.mdb");
	struct buf file = {0};
	size_t len = strlen(text);

	assert_int_equal(file_load(AT_FDCWD, path, GIB, &file), 0);
	for (size_t at = 0; at + len <= file.len; at++)
		if (memcmp(file.data + at, text, len) == 0)
			file.data[at + len - 1] = to;
	assert_int_equal(file_replace(AT_FDCWD, path, file.data, file.len, 0600), 0);
	buf_free(&file);
}

static void damage_is_an_error_and_never_an_absence(void **state)
{
	int errors = 0;

	fill(*state);
	damage(*state, values[7], 'x');
	damage(*state, keys[500], 'x');
	damage(*state, keys[1009], '!');
	struct engine *e = open_engine(*state, false);
	for (int i = 0; i < ROWS; i++) {
		int rc = check(e, keys[i], values[i]);

		assert_true(rc == -EIO || (rc == 0 && i != 7 && i != 500 && i != 1009));
		errors += rc < 0;
	}
	assert_in_range(errors, 3, 21);
	assert_int_equal(check(e, "key-0007a", ""), -ENOENT);
	e->ops->close(e);
}

static void a_truncated_file_is_refused(void **state)
{
	const off_t page = getpagesize();

	fill(*state);
	for (off_t size = data_size(*state) - 1; size > 0; size = (size - 1) / page * page) {
		assert_int_equal(truncate(scratch_path(*state, "data.mdb"), size), 0);
		assert_refused(*state, size >= 2 * page ? "is truncated" : "is damaged");
		assert_int_equal(data_size(*state), size);
	}
	assert_int_equal(truncate(scratch_path(*state, "data.mdb"), 0), 0);
	assert_refused(*state, "is empty");
}

static void a_file_that_lacks_only_free_pages_opens(void **state)
{
	struct engine *e = open_engine(*state, true);
	struct engine_write writes[] = {{slice_of("big"), {zeros, MIB}, false}, {slice_of("big"), {0}, true}};
	MDB_envinfo info;
	MDB_env *env;

	assert_int_equal(put_if(e, "", "", "a", (struct slice){zeros, 256 * KIB}), 0);
	for (int i = 0; i < 5; i++)
		assert_int_equal(put(e, "a", "1"), 0);
	assert_int_equal(e->ops->commit(e, &(struct engine_batch){.writes = writes, .count = 2}), 0);
	e->ops->close(e);

	mdb_env_create(&env);
	mdb_env_set_mapsize(env, 16 * MIB);
	assert_int_equal(mdb_env_open(env, *state, MDB_RDONLY, 0), 0);
	mdb_env_info(env, &info);
	mdb_env_close(env);
	assert_true((size_t)data_size(*state) <= info.me_last_pgno * getpagesize());

	e = open_engine(*state, false);
	assert_int_equal(check(e, "a", "1"), 0);
	e->ops->close(e);
}

static void other_files_are_refused(void **state)
{
	MDB_val text = {14, "someone else's"};
	MDB_env *env;
	MDB_txn *txn;
	MDB_dbi dbi;

	assert_refused(scratch_path(*state, "nowhere"), "No such file");
	assert_refused(*state, "is missing");
	assert_int_equal(file_replace(AT_FDCWD, scratch_path(*state, "data.mdb"), zeros, MIB, 0600), 0);
	assert_refused(*state, "not a Sheen database");
	assert_int_equal(access(scratch_path(*state, "lock.mdb"), F_OK), -1);

	unlink(scratch_path(*state, "data.mdb"));
	mdb_env_create(&env);
	assert_int_equal(mdb_env_open(env, *state, 0, 0600), 0);
	mdb_txn_begin(env, NULL, 0, &txn);
	mdb_dbi_open(txn, NULL, 0, &dbi);
	mdb_put(txn, dbi, &text, &text, 0);
	assert_int_equal(mdb_txn_commit(txn), 0);
	mdb_env_close(env);
	assert_refused(*state, "another program's database");
}

static int open_with_few_addresses(const char *dir)
{
	struct buf statm = {0};

	assert_int_equal(file_load(AT_FDCWD, "/proc/self/statm", KIB, &statm), 0);
	rlim_t limit = strtoull((char *)statm.data, NULL, 10) * getpagesize() + GIB;
	assert_int_equal(setrlimit(RLIMIT_AS, &(struct rlimit){limit, limit}), 0);
	struct engine *e = open_engine(dir, false);
	assert_int_equal(put(e, "a", "1"), 0);
	return check(e, keys[1], values[1]);
}

static void the_map_shrinks_to_the_addresses_allowed(void **state)
{
	fill(*state);
	assert_int_equal(in_child(open_with_few_addresses, *state), 0);
}

static int fill_a_small_disk(const char *dir)
{
	struct engine_space before, after;
	char key[16];
	int rc = 0;

	if (unshare(CLONE_NEWNS) < 0 || mount("", "/", "", MS_REC | MS_PRIVATE, NULL) < 0 ||
	    mount("small", dir, "tmpfs", 0, "size=4m") < 0)
		return SKIPPED;
	struct engine *e = open_engine(dir, true);
	assert_int_equal(e->ops->space(e, &before), 0);
	assert_in_range(before.available, 3 * MIB, 4 * MIB);
	assert_int_equal(put(e, "kept", "yes"), 0);
	for (int i = 0; rc == 0; i++) {
		snprintf(key, sizeof(key), "%d", i);
		rc = put_if(e, "", "", key, (struct slice){zeros, 300 * KIB});
	}
	assert_int_equal(rc, -ENOSPC);
	assert_int_equal(e->ops->space(e, &after), 0);
	assert_true(after.used > 3 * MIB && after.available < MIB / 2);
	e->ops->close(e);

	e = open_engine(dir, false);
	assert_int_equal(check(e, key, ""), -ENOENT);
	assert_int_equal(mount("", dir, "", MS_REMOUNT, "size=8m"), 0);
	assert_int_equal(put_if(e, "", "", key, (struct slice){zeros, MIB}), 0);
	return check(e, "kept", "yes");
}

static void a_full_disk_is_enospc_and_loses_nothing(void **state)
{
	int status = in_child(fill_a_small_disk, *state);

	if (status == SKIPPED)
		skip();
	assert_int_equal(status, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(files_are_private_and_closed_on_exec),
		scratch_test(a_killed_process_leaves_its_commits_and_no_readers),
		scratch_test(damage_is_an_error_and_never_an_absence),
		scratch_test(a_truncated_file_is_refused),
		scratch_test(a_file_that_lacks_only_free_pages_opens),
		scratch_test(other_files_are_refused),
		scratch_test(the_map_shrinks_to_the_addresses_allowed),
		scratch_test(a_full_disk_is_enospc_and_loses_nothing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "engine/lmdb_file.h"

#include "base/failpoint.h"
#include "base/file.h"
#include "base/mem.h"
#include "engine/lmdb_guard.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define LOCK_FILE "lock.mdb"
#define READERS_MAX 1000
#define LOCK_FILE_SIZE (64 * KIB) /* holds READERS_MAX */
#define MAP_SIZE_MAX (16384 * GIB)
#define MAP_SIZE_MIN (16 * MIB)
#define FREE_PAGES_DBI 0
#define RESTORE "restore it from a backup"

int lmdb_errno(int result)
{
	switch (result) {
	case MDB_NOTFOUND:
		return -ENOENT;
	case MDB_MAP_FULL:
	case EDQUOT:
	case EFBIG:
		return -ENOSPC;
	case MDB_READERS_FULL:
		return -EAGAIN;
	case MDB_BAD_VALSIZE:
		return -EINVAL;
	default:
		return result < 0 ? -EIO : -result;
	}
}

/* The map costs only addresses. Where those are short, leave most of them to the rest of the process. */
static size_t choose_map_size(void)
{
	size_t size = MIN(MAP_SIZE_MAX, SIZE_MAX / 4 + 1);

	for (; size > MAP_SIZE_MIN; size /= 2) {
		void *probe =
			mmap(NULL, 2 * size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

		if (probe != MAP_FAILED) {
			munmap(probe, 2 * size);
			break;
		}
	}
	return size;
}

/* LMDB leaves this file sparse and writes to it through a map, which on a full disk is SIGBUS. */
static int create_lock_file(int dirfd, bool *created)
{
	int fd = openat(dirfd, LOCK_FILE, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	if (fd < 0)
		return errno == EEXIST ? 0 : -errno;
	*created = true;
	int rc = -posix_fallocate(fd, 0, LOCK_FILE_SIZE);
	close(fd);
	return rc;
}

static void exit_on_fault(int signal)
{
	(void)signal;
	_exit(1);
}

/* Each record in LMDB's table of free pages is a count, then that many page numbers. */
static size_t count_free_pages(MDB_cursor *cursor, size_t from)
{
	MDB_val key, pages;
	size_t count = 0;

	while (mdb_cursor_get(cursor, &key, &pages, MDB_NEXT) == 0) {
		const uint8_t *numbers = pages.mv_data;
		size_t listed, page;

		memcpy(&listed, numbers, sizeof(listed));
		for (size_t i = 1; i <= listed && i < pages.mv_size / sizeof(page); i++) {
			memcpy(&page, numbers + i * sizeof(page), sizeof(page));
			count += page >= from;
		}
	}
	return count;
}

/* Asks in a child, because the table of free pages may itself lie beyond the end of the file. */
static int check_pages_free(MDB_cursor *cursor, size_t from, size_t to)
{
	int answer[2];
	char yes = 1;

	if (pipe2(answer, O_CLOEXEC) < 0)
		return errno;
	pid_t child = fork();
	if (child == 0) {
		signal(SIGBUS, exit_on_fault);
		signal(SIGSEGV, exit_on_fault);
		_exit(count_free_pages(cursor, from) != to - from || file_write_all(answer[1], &yes, 1) < 0);
	}
	int result = child < 0 ? errno : 0;
	close(answer[1]);
	if (child > 0) {
		result = file_read_all(answer[0], &yes, 1) == 1 ? 0 : MDB_PAGE_NOTFOUND;
		waitpid(child, NULL, 0);
	}
	close(answer[0]);
	return result;
}

/*
 * Reading a page that was cut off is SIGBUS. Yet a short file may be sound: LMDB does not write pages
 * that one transaction both took and freed. Returns an LMDB result.
 */
static int check_length(MDB_env *env, int fd)
{
	MDB_envinfo info;
	MDB_stat tree;
	MDB_txn *txn;
	MDB_cursor *cursor;
	struct stat st;

	mdb_env_info(env, &info);
	mdb_env_stat(env, &tree);
	if (fstat(fd, &st) < 0)
		return errno;
	size_t present = (size_t)st.st_size / tree.ms_psize;
	if (present > info.me_last_pgno)
		return 0;
	int result = mdb_txn_begin(env, NULL, MDB_RDONLY, &txn);
	if (result)
		return result;
	result = mdb_cursor_open(txn, FREE_PAGES_DBI, &cursor);
	if (result == 0) {
		result = check_pages_free(cursor, present, info.me_last_pgno + 1);
		mdb_cursor_close(cursor);
	}
	mdb_txn_abort(txn);
	return result;
}

/* Returns an LMDB result. */
static int open_files(MDB_env *env, const char *dir)
{
	int fd, result;

	if ((result = mdb_env_set_mapsize(env, choose_map_size())) ||
	    (result = mdb_env_set_maxreaders(env, READERS_MAX)) ||
	    (result = mdb_env_open(env, dir, MDB_NOTLS, 0600)) || (result = mdb_env_get_fd(env, &fd)))
		return result;
	/* LMDB marks its other descriptors itself. */
	if (fcntl(fd, F_SETFD, FD_CLOEXEC) < 0)
		return errno;
	result = mdb_reader_check(env, NULL);
	return result ? result : check_length(env, fd);
}

static int explain(const char *dir, int result, struct fault *f)
{
	int rc = lmdb_errno(result);

	switch (result) {
	case MDB_INVALID:
		return fault_set(
			f, rc, "%s/" LMDB_DATA_FILE " is damaged, or is not a Sheen database; " RESTORE, dir);
	case MDB_PAGE_NOTFOUND:
		return fault_set(f, rc, "%s/" LMDB_DATA_FILE " is truncated; " RESTORE, dir);
	case MDB_VERSION_MISMATCH:
		return fault_set(
			f, rc, "%s holds another version of LMDB's format; run the Sheen that wrote it", dir);
	case ENOMEM:
		return fault_set(
			f, rc, "cannot map the database in %s; raise the limit on address space (ulimit -v)",
			dir);
	default:
		return fault_set(f, rc, "cannot open the database in %s: %s", dir, mdb_strerror(result));
	}
}

static int open_in(int dirfd, const char *dir, bool create, MDB_env **out, struct fault *f)
{
	struct stat st = {0};
	bool made_lock = false;
	MDB_env *env = NULL;

	if (fstatat(dirfd, LMDB_DATA_FILE, &st, 0) < 0 && errno != ENOENT)
		return explain(dir, errno, f);
	/* LMDB would take either for a new database. */
	if (st.st_size == 0 && !create)
		return fault_set(f, st.st_mode ? -EIO : -ENOENT,
				 "%s/" LMDB_DATA_FILE " is %s; check the directory, or " RESTORE, dir,
				 st.st_mode ? "empty" : "missing");

	if (create)
		failpoint_before(STEP_CREATE_DATABASE);
	int result = -create_lock_file(dirfd, &made_lock);
	if (result == 0)
		result = mdb_env_create(&env);
	if (result == 0) {
		lmdb_guard_install(env);
		lmdb_guard_enter(dir);
		result = lmdb_guard_leave(open_files(env, dir));
	}
	if (result == 0 && st.st_size == 0)
		result = mdb_env_sync(env, 1);
	if (result == 0 && st.st_size == 0)
		result = -file_sync_dir(dirfd, ".");
	if (create)
		failpoint_after(STEP_CREATE_DATABASE);
	if (result == 0) {
		*out = env;
		return 0;
	}
	if (env)
		mdb_env_close(env);
	if (made_lock)
		unlinkat(dirfd, LOCK_FILE, 0);
	return explain(dir, result, f);
}

int lmdb_file_open(const char *dir, bool create, MDB_env **out, struct fault *f)
{
	int dirfd = open(dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (dirfd < 0)
		return explain(dir, errno, f);
	int rc = open_in(dirfd, dir, create, out, f);
	close(dirfd);
	return rc;
}

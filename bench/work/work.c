/*
 * realwork: the benchmark's rows that imitate whole jobs. docs/performance.md describes them.
 *
 *   realwork A B LOCAL ROW
 *
 * A and B are two mounts of one file system, and LOCAL is a directory on a local disk. It prints
 * lines as the yardstick does, and leaves its files behind. SCALE is a percentage of the full sizes.
 */
#include "work.h"

#include "base/file.h"
#include "base/sys.h"

#include <errno.h>
#include <spawn.h>
#include <stdarg.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>

#define TRANSFER MIB

char A[PATH_MAX], B[PATH_MAX], LOCAL[PATH_MAX];
static _Thread_local uint8_t *buffer;

long scaled(long full)
{
	const char *percent = getenv("SCALE");

	return percent ? MAX(full * strtol(percent, NULL, 10) / 100, 1) : full;
}

char *path_of(const char *format, ...)
{
	static _Thread_local char paths[5][PATH_MAX];
	static _Thread_local size_t made;
	char *path = paths[made++ % COUNT_OF(paths)];
	va_list args;

	va_start(args, format);
	if (vsnprintf(path, PATH_MAX, format, args) >= PATH_MAX)
		errx(1, "too long: %s", path);
	va_end(args);
	return path;
}

int must_open(const char *path, int flags)
{
	int fd = open(path, flags | O_CLOEXEC, 0644);

	if (fd < 0)
		err(1, "open %s", path);
	return fd;
}

void must_mkdir(const char *path)
{
	if (mkdir(path, 0755) < 0)
		err(1, "mkdir %s", path);
}

void sync_dir(const char *path)
{
	int fd = must_open(path, O_RDONLY | O_DIRECTORY);

	if ((fsync(fd) < 0 && errno != EINVAL && errno != ENOSYS) || syncfs(fd) < 0)
		err(1, "sync %s", path);
	close(fd);
}

void settle(void)
{
	static int serial;
	int64_t deadline = clock_after(10 * SECOND);

	put_file(path_of("%s/marker%d", A, ++serial), 0, 1, true);
	sync();
	for (; access(path_of("%s/marker%d", B, serial), F_OK) < 0; clock_sleep(10 * MILLISECOND))
		if (clock_now() > deadline)
			err(1, "%s does not show what was written in %s", B, A);
}

static uint8_t *own_buffer(void)
{
	return buffer ? buffer : (buffer = mem_alloc(TRANSFER));
}

void put(int fd, uint64_t key, uint64_t offset, size_t len)
{
	for (size_t n; len > 0; offset += n, len -= n) {
		n = MIN(len, TRANSFER);
		pattern_fill(own_buffer(), n, key, offset);
		if ((errno = -file_pwrite_all(fd, buffer, n, offset)))
			err(1, "write %s", realpath(path_of("/proc/self/fd/%d", fd), NULL));
	}
}

void get(int fd, uint64_t key, uint64_t offset, size_t len)
{
	for (size_t n; len > 0; offset += n, len -= n) {
		n = MIN(len, TRANSFER);
		ssize_t got = file_pread_all(fd, own_buffer(), n, offset);

		if (got < 0 || pattern_match(buffer, got, key, offset) != n)
			errx(1, "read %s at %llu: %s", realpath(path_of("/proc/self/fd/%d", fd), NULL),
			     (unsigned long long)offset, got < 0 ? strerror(-got) : "wrong data");
	}
}

void put_file(const char *path, uint64_t key, size_t size, bool durable)
{
	int fd = must_open(path, O_WRONLY | O_CREAT | O_EXCL);

	put(fd, key, 0, size);
	if ((durable && fsync(fd) < 0) || close(fd) < 0)
		err(1, "store %s", path);
}

void get_file(const char *path, uint64_t key, size_t size)
{
	int fd = must_open(path, O_RDONLY);
	char beyond;

	get(fd, key, 0, size);
	if (pread(fd, &beyond, 1, size) != 0)
		errx(1, "%s does not end after %zu bytes", path, size);
	close(fd);
}

struct job {
	struct thread *thread;
	void (*run)(long);
	long id;
};

static void run_job(void *arg)
{
	struct job *job = arg;

	job->run(job->id);
	free(buffer);
}

void in_parallel(long count, void (*run)(long))
{
	struct job *jobs = mem_resize(NULL, count, sizeof(*jobs));

	for (long i = 0; i < count; i++) {
		jobs[i] = (struct job){.run = run, .id = i};
		if ((errno = -thread_start("work", run_job, &jobs[i], &jobs[i].thread)))
			err(1, "start a thread");
	}
	for (long i = 0; i < count; i++)
		thread_join(jobs[i].thread);
	free(jobs);
}

long run_program(char *const argv[])
{
	posix_spawn_file_actions_t actions;
	struct buf output = {0};
	int ends[2], status;
	long lines = 0;
	pid_t child;

	if (pipe2(ends, O_CLOEXEC) < 0)
		err(1, "pipe");
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
	if ((errno = posix_spawnp(&child, argv[0], &actions, NULL, argv, environ)))
		err(1, "run %s", argv[0]);
	posix_spawn_file_actions_destroy(&actions);
	close(ends[1]);
	if (file_load_fd(ends[0], MIB, &output) < 0 || waitpid(child, &status, 0) < 0 || status != 0)
		errx(1, "%s failed", argv[0]);
	close(ends[0]);
	for (size_t i = 0; i < output.len; i++)
		lines += output.data[i] == '\n';
	buf_free(&output);
	return lines;
}

void report(const char *row, double value, const char *unit)
{
	printf("%s %.1f %s\n", row, value, unit);
}

void report_rate(const char *row, double amount, const char *unit, struct meter start)
{
	struct meter spent = meter_since(start);

	printf("%s %.1f %s", row, amount / spent.wall, unit);
	meter_print(spent, amount / spent.wall);
	putchar('\n');
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} rows[] = {{"disk", row_disk},
		    {"memory", row_memory},
		    {"warm", row_warm},
		    {"tree", row_tree},
		    {"busy_ls", row_busy_ls},
		    {"huge_dir", row_huge_dir},
		    {"memory_limit", row_memory_limit},
		    {"overwritten", row_overwritten}};

	setvbuf(stdout, NULL, _IOLBF, 0);
	for (size_t i = 0; argc == 5 && i < COUNT_OF(rows); i++) {
		if (strcmp(argv[4], rows[i].name) != 0)
			continue;
		snprintf(A, sizeof(A), "%s/realwork.%d", argv[1], getpid());
		snprintf(B, sizeof(B), "%s/realwork.%d", argv[2], getpid());
		snprintf(LOCAL, sizeof(LOCAL), "%s/local.%d", argv[3], getpid());
		must_mkdir(A);
		must_mkdir(LOCAL);
		rows[i].run();
		return 0;
	}
	errx(2, "usage: realwork A B LOCAL disk|memory|warm|tree|busy_ls|huge_dir|memory_limit|overwritten");
}

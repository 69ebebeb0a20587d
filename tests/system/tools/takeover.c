/*
 * What programs see when A's client process is replaced. The shell command in TAKEOVER replaces it, and
 * returns once the old one has gone.
 */
#include "check.h"

#include <dirent.h>
#include <stdint.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/wait.h>

#define ENTRIES 1500
#define PAGE 4096
#define RECORD (64 << 10)
#define RECORDS_KEPT 64

static int orders[2], reports[2];

/* A child that inherited our files would flush them as it ended, so it is made before there are any. */
static void start_helper(void)
{
	char byte;

	CHECK(pipe(orders) == 0 && pipe(reports) == 0);
	if (fork() != 0) {
		close(reports[1]);
		return;
	}
	close(orders[1]);
	while (read(orders[0], &byte, 1) == 1) /* NOLINTNEXTLINE(cert-env33-c) */
		CHECK(system("eval \"$TAKEOVER\"") == 0 && write(reports[1], "", 1) == 1);
	_exit(0);
}

static void take_over(void)
{
	char byte;

	CHECK(write(orders[1], "", 1) == 1 && read(reports[0], &byte, 1) == 1);
}

static int lock_byte(int fd, int command, short type, off_t at)
{
	return fcntl(fd, command, &(struct flock){.l_type = type, .l_start = at, .l_len = 1});
}

static void await_success(pid_t child)
{
	int status;

	CHECK(waitpid(child, &status, 0) == child && status == 0);
}

/* Returns once the child is inside the call. */
static pid_t start_waiter(int dir, off_t at)
{
	char path[64], where[64] = "";
	int opened[2];

	CHECK(pipe(opened) == 0);
	pid_t child = fork();

	if (child == 0) {
		int fd = open_in(dir, "locked", O_RDWR);

		CHECK(write(opened[1], "", 1) == 1 && lock_byte(fd, F_SETLKW, F_WRLCK, at) == 0);
		_exit(0);
	}
	CHECK(read(opened[0], where, 1) == 1);
	snprintf(path, sizeof(path), "/proc/%d/stat", child);
	for (int fd = open_in(AT_FDCWD, path, O_RDONLY); !strstr(where, ") S"); usleep(1000))
		CHECK(pread(fd, where, sizeof(where) - 1, 0) > 0);
	return child;
}

static void locks(int a, int b)
{
	int ours = open_in(a, "locked", O_RDWR | O_CREAT), theirs = open_in(b, "locked", O_RDWR);

	CHECK(fsync(ours) == 0 && lock_byte(theirs, F_OFD_SETLK, F_WRLCK, 9) == 0);
	pid_t waiter = start_waiter(a, 9);
	int described = open_in(a, "locked", O_RDWR), whole = open_in(a, "locked", O_RDONLY);

	CHECK(lock_byte(ours, F_SETLK, F_WRLCK, 1) == 0 &&
	      lock_byte(described, F_OFD_SETLK, F_WRLCK, 2) == 0);
	CHECK(flock(whole, LOCK_EX) == 0);
	for (int round = 0; round < 2; round++) {
		take_over();
		CHECK(fsync(ours) == 0 && lock_byte(ours, F_SETLK, F_WRLCK, 3 + round) == 0);
		CHECK_ERRNO(lock_byte(theirs, F_OFD_SETLK, F_WRLCK, 1), EAGAIN);
		CHECK_ERRNO(lock_byte(theirs, F_OFD_SETLK, F_WRLCK, 2), EAGAIN);
		CHECK_ERRNO(flock(theirs, LOCK_EX | LOCK_NB), EAGAIN);
		CHECK(waitpid(waiter, NULL, WNOHANG) == 0);
	}
	CHECK(lock_byte(theirs, F_OFD_SETLK, F_UNLCK, 9) == 0);
	await_success(waiter);
	CHECK(close(ours) == 0 && close(described) == 0 && close(whole) == 0);
	CHECK(lock_byte(theirs, F_OFD_SETLK, F_WRLCK, 1) == 0 &&
	      lock_byte(theirs, F_OFD_SETLK, F_WRLCK, 2) == 0);
	CHECK(flock(theirs, LOCK_EX | LOCK_NB) == 0);
}

static char *map(int fd)
{
	char *at = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	CHECK(at != MAP_FAILED);
	return at;
}

static void held(int a, int b)
{
	char name[16], target[16] = "", cwd[4096];
	int count = 0;

	CHECK(mkdirat(a, "dir", 0755) == 0 && symlinkat("there", a, "link") == 0);
	int dir = open_in(a, "dir", O_DIRECTORY), link = open_in(a, "link", O_PATH | O_NOFOLLOW);

	for (int i = 0; i < ENTRIES; i++) {
		snprintf(name, sizeof(name), "%d", i);
		CHECK(mknodat(dir, name, S_IFREG | 0644, 0) == 0);
	}
	put_text(a, "mapped", "before");
	put_text(a, "unlinked", "still here");
	put_text(a, "doomed", "so is this");
	int mapped = open_in(a, "mapped", O_RDWR), unlinked = open_in(a, "unlinked", O_RDWR);
	int doomed = open_in(a, "doomed", O_RDONLY);
	DIR *stream = fdopendir(open_in(a, "dir", O_DIRECTORY));
	char *page = map(mapped);

	CHECK(unlinkat(a, "unlinked", 0) == 0 && fchdir(dir) == 0 && fsync(a) == 0 && fsync(unlinked) == 0);
	while (count < ENTRIES / 2 && readdir(stream))
		count++;
	memcpy(page, "stored", sizeof("stored"));
	take_over();

	CHECK(fsync(mapped) == 0 && has_text(b, "mapped", "stored") && unlinkat(b, "doomed", 0) == 0);
	while (readdir(stream))
		count++;
	CHECK(count == ENTRIES + 2 && closedir(stream) == 0);
	CHECK(getcwd(cwd, sizeof(cwd)) && strcmp(strrchr(cwd, '/'), "/dir") == 0 && access("7", F_OK) == 0);
	CHECK(readlinkat(link, "", target, sizeof(target)) == 5 && strcmp(target, "there") == 0);
	take_over();

	CHECK(holds_text(unlinked, "still here") && holds_text(doomed, "so is this"));
	CHECK(pwrite(unlinked, "STILL", 5, 0) == 5 && fsync(unlinked) == 0 &&
	      holds_text(unlinked, "STILL here"));
}

/* A has cached each of these a moment before, and B changes them a moment after. */
static void coherent(int a, int b)
{
	const char *const names[] = {"open", "closed", "mapped", "removed", "changed"};

	/* Names get no timeout in a directory that A has just seen change. */
	CHECK(mkdirat(b, "quiet", 0755) == 0);
	b = open_in(b, "quiet", O_DIRECTORY);
	for (size_t i = 0; i < sizeof(names) / sizeof(*names); i++)
		put_text(b, names[i], "old");
	CHECK(fsync(b) == 0);
	a = open_in(a, "quiet", O_DIRECTORY);
	int held_open = open_in(a, "open", O_RDONLY);
	volatile char *page = map(open_in(a, "mapped", O_RDWR));

	for (size_t i = 0; i < sizeof(names) / sizeof(*names); i++)
		CHECK(has_text(a, names[i], "old"));
	CHECK(page[0] == 'o' && faccessat(a, "missing", F_OK, 0) == -1);
	take_over();

	CHECK(unlinkat(b, "removed", 0) == 0 && fchmodat(b, "changed", 0600, 0) == 0);
	put_text(b, "missing", "new");
	for (size_t i = 0; i < 3; i++) {
		/* The kernel would notice a new size or time by itself. */
		struct stat st = stat_in(b, names[i]);
		int fd = open_in(b, names[i], O_WRONLY);

		CHECK(write(fd, "new", 3) == 3 &&
		      futimens(fd, (struct timespec[]){st.st_atim, st.st_mtim}) == 0);
	}
	CHECK(page[0] == 'n');
	CHECK_ERRNO(faccessat(a, "removed", F_OK, 0), ENOENT);
	CHECK(has_text(a, "missing", "new") && (stat_in(a, "changed").st_mode & 0777) == 0600);
	CHECK(holds_text(held_open, "new") && has_text(a, "closed", "new"));
}

struct tally {
	_Atomic uint64_t durable, begun;
	_Atomic bool stop;
};

static bool may_fail;

/* A call that was under way in a crash, or whose writes that lost, may fail in this way alone. */
static bool worked(bool ok)
{
	CHECK(ok || (may_fail && (errno == EIO || errno == ECONNABORTED)));
	return ok;
}

static void write_records(int a, struct tally *t)
{
	static uint64_t record[RECORD / 8];

	for (int fd = -1; !t->stop;) {
		uint64_t n = t->durable + 1;

		t->begun = n;
		for (size_t i = 0; i < RECORD / 8; i++)
			record[i] = n;
		if (fd < 0 && !worked((fd = openat(a, "records", O_WRONLY)) >= 0))
			continue;
		if (worked(pwrite(fd, record, RECORD, n % RECORDS_KEPT * RECORD) == RECORD) &&
		    worked(fsync(fd) == 0)) {
			t->durable = n;
		} else {
			close(fd);
			fd = -1;
		}
	}
}

static void read_records(int dir, struct tally *t)
{
	static uint64_t record[RECORD / 8];
	int fd = open_in(dir, "records", O_RDONLY);

	while (!t->stop) {
		uint64_t n = t->durable;

		if (n == 0 || !worked(pread(fd, record, RECORD, n % RECORDS_KEPT * RECORD) == RECORD))
			continue;
		for (size_t i = 0; i < RECORD / 8; i++)
			CHECK(record[i] == n || t->begun >= n + RECORDS_KEPT);
		usleep(2000);
	}
}

/* Each number is appended once, so it may be there once at most; and must be, if that was durable. */
static void append_numbers(int a, struct tally *t)
{
	static bool durable[1 << 20];
	uint32_t n = 1, last = 0, found;

	for (; !t->stop && n < sizeof(durable); n++) {
		int fd = openat(a, "numbers", O_WRONLY | O_APPEND);

		durable[n] = worked(fd >= 0) && worked(write(fd, &n, 4) == 4) && worked(fsync(fd) == 0);
		close(fd);
	}
	for (int fd = open_in(a, "numbers", O_RDONLY); read(fd, &found, 4) == 4; last = found) {
		CHECK(found > last && found < n);
		durable[found] = false;
	}
	CHECK(!memchr(durable, true, sizeof(durable)));
}

/* Both mounts change one directory, so notices to the kernel block behind requests. */
static void churn_names(int dir, struct tally *t)
{
	for (char name[16]; !t->stop;) {
		snprintf(name, sizeof(name), "n%ld", random() % 4);
		worked(mknodat(dir, name, S_IFREG | 0644, 0) == 0 || errno == EEXIST);
		worked(unlinkat(dir, name, 0) == 0 || errno == ENOENT);
	}
}

static void under_load(int a, int b)
{
	const struct {
		void (*run)(int dir, struct tally *t);
		int dir;
	} jobs[] = {{write_records, a},	 {read_records, a}, {read_records, b},
		    {append_numbers, a}, {churn_names, a},  {churn_names, b}};
	struct tally *t = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	pid_t children[sizeof(jobs) / sizeof(*jobs)];
	const char *rounds = getenv("ROUNDS");
	bool crashes = may_fail;

	put_text(a, "records", "");
	put_text(a, "numbers", "");
	CHECK(fsync(a) == 0);
	for (size_t i = 0; i < sizeof(jobs) / sizeof(*jobs); i++) {
		if ((children[i] = fork()) == 0) {
			may_fail = crashes && jobs[i].dir == a;
			jobs[i].run(jobs[i].dir, t);
			_exit(0);
		}
	}
	for (long round = rounds ? strtol(rounds, NULL, 10) : 2; round >= 0; round--) {
		for (uint64_t goal = t->durable + 10; t->durable < goal; usleep(1000))
			CHECK(waitpid(-1, NULL, WNOHANG) == 0);
		if (round)
			take_over();
	}
	t->stop = true;
	for (size_t i = 0; i < sizeof(jobs) / sizeof(*jobs); i++)
		await_success(children[i]);
}

static void crashes_under_load(int a, int b)
{
	may_fail = true;
	under_load(a, b);
}

int main(int argc, char **argv)
{
	static const struct named_case cases[] = {{"locks", locks},
						  {"held", held},
						  {"coherent", coherent},
						  {"load", under_load},
						  {"crashing-load", crashes_under_load}};

	start_helper();
	return run_case(cases, sizeof(cases) / sizeof(*cases), argc, argv);
}

/*
 * endure: work that checks itself while test_endurance.sh kills things. It runs in a local directory.
 *
 *   endure begin               makes the record
 *   endure work DIR N SEED     is worker N, until there is a file named stop; one named rest pauses it
 *   endure check DIR           compares everything with the record
 *
 * The killer makes hit.N before it does anything that may cost mount N its unsynced changes, dead.N too if
 * the mount will be gone, and over.N afterwards. The worker removes them once its mount works again.
 */
#include "endure_files.h"

#include <sys/file.h>
#include <sys/mman.h>

enum { PAUSE_MICROSECONDS = 40000 };

struct line {
	uint32_t worker, number;
	char fill[292];
};

static struct {
	int fd;
	unsigned generation;
} appending[LOGS] = {{-1, 0}, {-1, 0}};

static struct name log_name(const struct log *l)
{
	return name_of("log", l->generation * LOGS + (unsigned)(l - record->logs));
}

static struct line make_line(const struct log *l, uint32_t worker, uint32_t number)
{
	struct line line = {.worker = worker, .number = number};

	generate(line.fill, sizeof(line.fill), (l->generation * LINES + number) * WORKERS + worker);
	return line;
}

static bool parse_line(const struct log *l, const char *bytes, size_t left, struct line *line)
{
	if (left < sizeof(*line))
		return false;
	memcpy(line, bytes, sizeof(*line));
	struct line whole = make_line(l, line->worker, line->number);

	return line->worker < WORKERS && line->number < l->lines[line->worker] &&
	       memcmp(line, &whole, sizeof(whole)) == 0;
}

/* Each line is there once and in order. Only one that may be lost may be missing, or cut short. */
static bool verify_log(const struct log *l)
{
	bool seen[WORKERS][LINES] = {0};
	size_t next[WORKERS] = {0}, scraps = 0, missing = 0;
	struct line line;
	ssize_t size;

	if (!load(log_name(l).text, found, ROOM, &size))
		return false;
	for (ssize_t at = 0; at < size;) {
		if (parse_line(l, found + at, (size_t)(size - at), &line)) {
			CHECK(line.number >= next[line.worker]);
			next[line.worker] = line.number + 1;
			seen[line.worker][line.number] = true;
			at += sizeof(line);
		} else {
			scraps++, at++;
		}
	}
	for (int w = 0; w < WORKERS; w++) {
		bool hit = noted("hit", w);

		for (unsigned n = 0; n < l->lines[w]; n++) {
			CHECK(seen[w][n] || l->state[w][n] <= (hit ? LINE_WRITTEN : LINE_DOUBTFUL));
			missing += !seen[w][n];
		}
	}
	CHECK(scraps <= missing * (sizeof(line) - 1));
	record->losses += missing;
	return true;
}

static bool rotate(struct log *l)
{
	struct name old = log_name(l);

	if (l->lines[me] < LINES)
		return true;
	if (!verify_log(l))
		return false;
	l->generation++;
	memset(l->lines, 0, sizeof(l->lines));
	return WORKED(unlinkat(top, old.text, 0) == 0);
}

static bool append(struct log *l)
{
	int *fd = &appending[l - record->logs].fd;
	unsigned *generation = &appending[l - record->logs].generation, number = l->lines[me];
	struct line line = make_line(l, (uint32_t)me, number);

	if (*fd >= 0 && (*generation != l->generation || roll(20) == 0)) {
		int old = *fd;

		*fd = -1;
		if (!finish(old, true))
			return false;
	}
	if (*fd < 0 &&
	    !WORKED((*fd = openat(top, log_name(l).text, O_WRONLY | O_CREAT | O_APPEND, 0644)) >= 0))
		return false;
	*generation = l->generation;
	l->state[me][l->lines[me]++] = LINE_DOUBTFUL;
	if (!WORKED(write(*fd, &line, sizeof(line)) == sizeof(line)))
		return false;
	l->state[me][number] = LINE_WRITTEN;
	if (roll(4))
		return true;
	if (!WORKED(fsync(*fd) == 0))
		return false;
	l->state[me][number] = LINE_SYNCED;
	return true;
}

static bool use_log(struct log *l)
{
	bool full = l->lines[me] == LINES;

	if (full ? pthread_rwlock_trywrlock(&l->rotation) : pthread_rwlock_tryrdlock(&l->rotation))
		return true;
	bool ok = full ? rotate(l) : append(l);

	pthread_rwlock_unlock(&l->rotation);
	return ok;
}

/* Two holders of the lock, or a synced number that was lost, would count the same number twice. */
static bool count_under_lock(int fd)
{
	unsigned known = record->highest_count, count = 0;

	if (!WORKED(flock(fd, LOCK_EX) == 0) ||
	    !WORKED(fcntl(fd, F_OFD_SETLKW, &(struct flock){.l_type = F_WRLCK}) == 0) ||
	    !WORKED(pread(fd, &count, sizeof(count), 0) >= 0))
		return false;
	CHECK(count >= known && count + 1 < COUNTS);
	count++;
	if (!put(fd, &count, sizeof(count), 0) || !WORKED(fsync(fd) == 0))
		return false;
	CHECK(!atomic_exchange(&record->counted[count], true));
	while (known < count && !atomic_compare_exchange_weak(&record->highest_count, &known, count))
		;
	return true;
}

static bool count(void)
{
	int fd = openat(top, "counter", O_RDWR);

	return WORKED(fd >= 0) && finish(fd, count_under_lock(fd));
}

static bool operate(void)
{
	unsigned choice = roll(100);

	if (choice < 30)
		return use_log(&record->logs[roll(LOGS)]);
	if (choice < 40)
		return count();
	struct file *f = take_file(choice < 95);
	bool ok = verify_file(f) && change_file(f);

	f->taken = false;
	return ok;
}

/* Has the mount tell of each loss that it still remembers. */
static bool hear_losses(void)
{
	bool ok = sync_name("counter");

	for (struct file *f = record->files; f < record->files + FILES; f++)
		ok &= sync_name(path_of(f).text);
	for (int i = 0; i < LOGS; i++)
		ok &= sync_name(log_name(&record->logs[i]).text);
	for (struct file *f = record->files; f < record->files + FILES; f += SMALL_FILES)
		ok &= WORKED(unlinkat(top, draft_of(f).text, 0) == 0 || errno == ENOENT) &&
		      sync_name(folder_of(f));
	return sync_name(".") && ok;
}

static void recover(const char *dir)
{
	while (!noted("over", me))
		usleep(PAUSE_MICROSECONDS);
	for (int i = 0; i < LOGS; i++) {
		if (appending[i].fd >= 0)
			finish(appending[i].fd, true);
		appending[i].fd = -1;
		for (int n = 0; n < LINES; n++)
			if (record->logs[i].state[me][n] == LINE_WRITTEN)
				record->logs[i].state[me][n] = LINE_DOUBTFUL;
	}
	if (noted("dead", me)) {
		close(top);
		top = open_in(AT_FDCWD, dir, O_DIRECTORY);
		CHECK(unlink(name_of("dead", (unsigned)me).text) == 0);
	}
	CHECK(hear_losses() || hear_losses());
	record->recoveries[me]++;
	CHECK(unlink(name_of("over", (unsigned)me).text) == 0 &&
	      unlink(name_of("hit", (unsigned)me).text) == 0);
}

static void work(const char *dir)
{
	while (access("stop", F_OK) != 0) {
		while (access("rest", F_OK) == 0)
			usleep(PAUSE_MICROSECONDS);
		if (!operate() || noted("over", me))
			recover(dir);
		record->operations[me]++;
		/* Bursts, so that a blow finds changes in flight. */
		if (roll(4) == 0)
			usleep(roll(8 * PAUSE_MICROSECONDS));
	}
}

static void check_everything(void)
{
	unsigned counter = 0;

	for (int i = 0; i < FILES; i++)
		CHECK(verify_file(&record->files[i]));
	for (int i = 0; i < LOGS; i++)
		CHECK(verify_log(&record->logs[i]));
	CHECK(read(open_in(top, "counter", O_RDONLY), &counter, sizeof(counter)) == sizeof(counter));
	CHECK(counter >= record->highest_count);
	printf("%u, %u, %u and %u operations; %u excused errors; %u unsynced changes lost\n",
	       record->operations[0], record->operations[1], record->operations[2], record->operations[3],
	       record->errors, record->losses);
}

static void share_locks(void)
{
	pthread_rwlockattr_t shared;

	CHECK(pthread_rwlockattr_init(&shared) == 0);
	CHECK(pthread_rwlockattr_setpshared(&shared, PTHREAD_PROCESS_SHARED) == 0);
	for (int i = 0; i < LOGS; i++)
		CHECK(pthread_rwlock_init(&record->logs[i].rotation, &shared) == 0);
}

int main(int argc, char **argv)
{
	int fd = open_in(AT_FDCWD, "record", O_RDWR | O_CREAT);

	CHECK(ftruncate(fd, sizeof(*record)) == 0);
	record = mmap(NULL, sizeof(*record), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	CHECK(record != MAP_FAILED);
	if (argc > 2)
		top = open_in(AT_FDCWD, argv[2], O_DIRECTORY);
	if (argc == 2 && strcmp(argv[1], "begin") == 0) {
		share_locks();
	} else if (argc == 3 && strcmp(argv[1], "check") == 0) {
		check_everything();
	} else {
		CHECK(argc == 5 && strcmp(argv[1], "work") == 0);
		me = (int)(strtoul(argv[3], NULL, 10) % WORKERS);
		seed = (unsigned)strtoul(argv[4], NULL, 10) * WORKERS + (unsigned)me;
		work(argv[2]);
	}
	return 0;
}

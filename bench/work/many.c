/* The rows with millions of files: one huge directory, and a client with little memory. */
#include "work.h"

#include <dirent.h>
#include <string.h>
#include <sys/stat.h>

#define FILE_SIZE 100
#define SMALL_DIR 1000
#define HUGE_DIR 1000000
#define SAMPLE 20000
#define READ_SECONDS 20
#define LEASES_LAPSE 3 /* seconds, after which the other mount is no longer using a directory */
#define STRIDE 611953  /* a prime, by which a sample hops through a set */

#define WALKED 2000000
#define WALK_READS_EVERY 100
#define STREAMS 1000
#define STREAM_SIZE (8 * MIB)
#define STREAM_READ (128 * KIB)
#define THREADS 4

/* Files NAME-D/I, numbered through all of the set's directories. I is the key of the contents. */
struct set {
	const char *name;
	long files, per_dir;
};

static struct set walked = {"walked", .per_dir = SMALL_DIR};

static char *dir_of(const char *root, const struct set *s, long i)
{
	return path_of("%s/%s-%ld", root, s->name, i / s->per_dir);
}

static char *file_of(const char *root, const struct set *s, long i)
{
	return path_of("%s/%ld", dir_of(root, s, i), i);
}

static void sync_range(const struct set *s, long from, long to)
{
	for (long i = from; i < to; i += s->per_dir)
		sync_dir(dir_of(A, s, i));
}

static void create_range(const struct set *s, long from, long to)
{
	for (long i = from; i < to; i++) {
		if (i % s->per_dir == 0)
			must_mkdir(dir_of(A, s, i));
		put_file(file_of(A, s, i), i, FILE_SIZE, false);
	}
	sync_range(s, from, to);
}

/* Lists and stats up to most files of the directory that starts at first, and reads one in read_every. */
static void list_dir(const struct set *s, long first, long most, long read_every)
{
	long count = MIN(s->per_dir, s->files - first), found = 0;
	DIR *dir = opendir(dir_of(B, s, first));
	bool *seen = mem_zalloc(count);
	struct stat st;

	if (!dir)
		err(1, "list %s", dir_of(B, s, first));
	for (struct dirent *e; found < most && (e = readdir(dir));) {
		long i = strtol(e->d_name, NULL, 10);

		if (e->d_name[0] == '.')
			continue;
		if (i < first || i >= first + count || seen[i - first] ||
		    fstatat(dirfd(dir), e->d_name, &st, 0) < 0 || st.st_size != FILE_SIZE)
			errx(1, "wrong entry %s in %s", e->d_name, dir_of(B, s, first));
		seen[i - first] = true;
		if (read_every && i % read_every == 0)
			get_file(file_of(B, s, i), i, FILE_SIZE);
		found++;
	}
	if (found != MIN(count, most))
		errx(1, "%s lists %ld of its %ld files", dir_of(B, s, first), found, count);
	closedir(dir);
	free(seen);
}

static void time_first_name(const struct set *s)
{
	struct meter start = meter_read();
	DIR *dir = opendir(dir_of(B, s, 0));
	struct dirent *e = NULL;

	while (dir && (e = readdir(dir)) && e->d_name[0] == '.')
		;
	if (!e)
		errx(1, "no name in %s", dir_of(B, s, 0));
	report("huge_first_name", meter_since(start).wall * 1000, "ms");
	closedir(dir);
}

static void time_create(const struct set *s, long sample)
{
	create_range(s, 0, s->files - sample);

	struct meter start = meter_read();

	create_range(s, s->files - sample, s->files);
	report_rate(path_of("%s_create", s->name), sample, "files/s", start);
	settle();
}

static void time_stat(const struct set *s, long sample)
{
	struct meter start = meter_read();

	for (long first = 0; first < sample; first += s->per_dir)
		list_dir(s, first, sample - first, 0);
	report_rate(path_of("%s_stat", s->name), sample, "files/s", start);
}

static void time_read(const char *row, const struct set *s)
{
	struct meter start = meter_read();
	long i;

	for (i = 0; i < s->files && meter_clock(CLOCK_MONOTONIC) < start.wall + READ_SECONDS; i++)
		get_file(file_of(B, s, i * STRIDE % s->files), i * STRIDE % s->files, FILE_SIZE);
	report_rate(row, i, "files/s", start);
}

/* Each costs one round trip and nothing else, which any call on a name that is not cached must pay. */
static void time_misses(const struct set *s, long sample)
{
	struct meter start = meter_read();
	struct stat st;

	for (long i = 0; i < sample; i++)
		if (stat(path_of("%s/missing%ld", dir_of(B, s, 0), i), &st) == 0)
			errx(1, "a name that was never made is in %s", s->name);
	report_rate("huge_miss", sample, "files/s", start);
}

static void time_unlink(const struct set *s, long sample)
{
	struct meter start = meter_read();

	for (long i = 0; i < sample; i++)
		if (unlink(file_of(A, s, i * STRIDE % s->files)) < 0)
			err(1, "unlink in %s", s->name);
	sync_range(s, 0, s->files);
	report_rate(path_of("%s_unlink", s->name), sample, "files/s", start);
}

void row_huge_dir(void)
{
	long sample = scaled(SAMPLE);
	struct set modest = {"modest", sample, SMALL_DIR}, unlisted = {"unlisted", sample, SMALL_DIR};
	struct set huge = {"huge", scaled(HUGE_DIR), scaled(HUGE_DIR)};

	create_range(&unlisted, 0, sample);
	time_create(&modest, sample);
	time_stat(&modest, sample);
	time_read("modest_read", &unlisted);
	time_unlink(&modest, sample);

	time_create(&huge, sample);
	time_first_name(&huge);
	time_stat(&huge, sample);
	time_read("huge_read", &huge);
	list_dir(&huge, 0, LONG_MAX, 0);
	time_misses(&huge, sample);
	sleep(LEASES_LAPSE);
	time_unlink(&huge, sample);
}

static void prepare(long id)
{
	for (long first = id * SMALL_DIR; first < walked.files; first += THREADS * SMALL_DIR)
		create_range(&walked, first, MIN(first + SMALL_DIR, walked.files));
	for (long i = id; i < scaled(STREAMS); i += THREADS)
		put_file(path_of("%s/stream%ld", A, i), i, STREAM_SIZE, true);
}

static void walk(long id)
{
	for (long first = id * SMALL_DIR; first < walked.files; first += THREADS * SMALL_DIR)
		list_dir(&walked, first, LONG_MAX, WALK_READS_EVERY);
}

/* All the streams are open at once, and advance in turn. */
static void stream(long id)
{
	long count = scaled(STREAMS);
	int *fds = mem_resize(NULL, count, sizeof(*fds));

	for (long i = id; i < count; i += THREADS)
		fds[i] = must_open(path_of("%s/stream%ld", B, i), O_RDONLY);
	for (uint64_t at = 0; at < STREAM_SIZE; at += STREAM_READ)
		for (long i = id; i < count; i += THREADS)
			get(fds[i], i, at, STREAM_READ);
	for (long i = id; i < count; i += THREADS)
		close(fds[i]);
	free(fds);
}

/* B is the mount with the limit. The caller looks at its process afterwards. */
void row_memory_limit(void)
{
	walked.files = scaled(WALKED);
	in_parallel(THREADS, prepare);
	settle();

	struct meter start = meter_read();

	in_parallel(THREADS, walk);
	report_rate("limited_walk", walked.files, "files/s", start);
	start = meter_read();
	in_parallel(THREADS, stream);
	report_rate("limited_streams", scaled(STREAMS) * STREAM_SIZE / 1e6, "MB/s", start);
}

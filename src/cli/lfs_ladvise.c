#include "base/mem.h"
#include "base/sys.h"
#include "base/units.h"
#include "cli/lfs.h"
#include "cli/places.h"
#include "cli/vigil.h"
#include "format/piece.h"
#include "mount/control_call.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define READ_SIZE MIB
#define DRAW_EVERY (200 * MILLISECOND)
#define BAR_WIDTH 30

static const char help[] =
	"Usage: lfs ladvise -a willread|dontneed [-s START] [-e END | -l LENGTH] [-b] FILE...\n"
	"\n"
	"willread brings the files' data to this node: into the mount's disk cache if it has one, and\n"
	"otherwise into the page cache. dontneed takes it out of both.\n"
	"\n"
	"  -a, --advice ADVICE  willread or dontneed\n"
	"  -s, --start START    from this offset (0); sizes take k, M, G or T\n"
	"  -e, --end END        up to, but not including, this offset (the file's end)\n"
	"  -l, --length LENGTH  this many bytes\n"
	"  -b, --background     check the files, and return without waiting for the work\n"
	"\n"
	"Example:\n"
	"  find /mnt/sheen/train -type f -print0 | xargs -0 -P 8 lfs ladvise -a willread\n";

static const struct option words[] = {
	{"advice", required_argument, NULL, 'a'},
	{"start", required_argument, NULL, 's'},
	{"end", required_argument, NULL, 'e'},
	{"length", required_argument, NULL, 'l'},
	{"background", no_argument, NULL, 'b'},
	{"mode", required_argument, NULL, 'm'},
	{"unset", no_argument, NULL, 'u'},
	{"help", no_argument, NULL, 'h'},
	{0},
};

struct job {
	struct advised_range range;
	bool background, terminal, drawn;
	int files, file; /* how many, and which one is under way */
	int64_t draw_at;
};

static int parse_advice(const char *word, struct advised_range *range, struct fault *f)
{
	if (!word)
		return fault_set(f, -EINVAL, "give the advice, as in -a willread");
	if (!strcmp(word, "lockahead") || !strcmp(word, "locknoexpand"))
		return fault_set(
			f, -EINVAL,
			"'%s' is not supported: writers that share a file already get leases on just "
			"the bytes that they write; leave the call out",
			word);
	if (strcmp(word, "willread") != 0 && strcmp(word, "dontneed") != 0)
		return fault_set(f, -EINVAL, "the advice '%s' is unknown; give willread or dontneed", word);
	range->advice = word[0] == 'w' ? ADVICE_WILLREAD : ADVICE_DONTNEED;
	return 0;
}

/* Returns 1 for --help. */
static int parse(int argc, char **argv, struct job *job, struct fault *f)
{
	uint64_t start = 0, end = UINT64_MAX, length = UINT64_MAX;
	const char *advice = NULL;
	int option, for_locks = 0;

	while ((option = cli_option(argc, argv, ":a:s:e:l:bm:uh", words, f)) != -1) {
		uint64_t *size = option == 's'	 ? &start
				 : option == 'e' ? &end
				 : option == 'l' ? &length
						 : NULL;

		if (option == '?' || option == 'h')
			return option == 'h' ? 1 : -EINVAL;
		if (size && !units_parse_size(optarg, true, size))
			return fault_set(f, -EINVAL, "'%s' is not a size; give bytes, or one such as 64M",
					 optarg);
		advice = option == 'a' ? optarg : advice;
		for_locks = option == 'm' || option == 'u' ? option : for_locks;
		job->background |= option == 'b';
	}
	if (parse_advice(advice, &job->range, f) < 0)
		return -EINVAL;
	if (for_locks)
		return fault_set(f, -EINVAL, "-%c is only for advice on locks; leave it out", for_locks);
	if (length != UINT64_MAX && end != UINT64_MAX && end != start + length)
		return fault_set(f, -EINVAL, "the end and the length disagree; give one of them");
	job->range.start = start;
	job->range.end = MIN(length != UINT64_MAX ? start + length : end, FILE_SIZE_MAX);
	if (job->range.end <= start)
		return fault_set(f, -EINVAL, "the range is empty; give an end that is past its start");
	job->files = argc - optind;
	return job->files ? 0 : fault_set(f, -EINVAL, "give at least one file");
}

static void draw(struct job *job, const struct advised_range *left)
{
	if (!job->terminal || clock_now() < job->draw_at || left->start >= left->end)
		return;
	double part = (double)(left->start - job->range.start) / (double)(left->end - job->range.start);
	double done = (job->file + part) / job->files;

	fputs("\r\033[K[", stderr);
	for (int i = 0; i < BAR_WIDTH; i++)
		fputc(i < done * BAR_WIDTH ? '#' : ' ', stderr);
	fprintf(stderr, "] %3.0f%%  file %d of %d", 100 * done, job->file + 1, job->files);
	job->draw_at = clock_now() + DRAW_EVERY;
	job->drawn = true;
}

static void erase(struct job *job)
{
	if (job->drawn)
		fputs("\r\033[K", stderr);
	job->drawn = false;
}

static int read_through(struct job *job, int aside, struct advised_range *left, struct fault *f)
{
	int fd = place_reopen_to_read(aside);

	if (fd < 0)
		return fault_set(f, fd, "%s", strerror(-fd));
	void *buffer = mem_alloc(READ_SIZE);
	ssize_t got = 1;

	for (; got > 0 && left->start < left->end; left->start += (uint64_t)MAX(got, 0)) {
		draw(job, left);
		got = pread(fd, buffer, MIN(READ_SIZE, left->end - left->start), (off_t)left->start);
	}
	int rc = got < 0 ? fault_set(f, -errno, "%s", strerror(errno)) : 0;

	free(buffer);
	close(fd);
	return rc;
}

static int advise(struct job *job, int fd, uint64_t size, struct fault *f)
{
	struct advised_range left = job->range;
	int rc;

	left.end = MAX(MIN(left.end, size), left.start);
	left.settle = job->file == job->files - 1;
	do {
		draw(job, &left);
		rc = control_advise(fd, &left, f);
	} while (rc == 0 && left.start < left.end);
	if (rc < 0 && rc != -ENODEV)
		return rc;
	left.start = job->range.start; /* what a failing cache has taken may never reach its disk */
	if (left.advice == ADVICE_WILLREAD)
		return rc == 0 ? 0 : read_through(job, fd, &left, f);
	rc = posix_fadvise(fd, (off_t)job->range.start, (off_t)(job->range.end - job->range.start),
			   POSIX_FADV_DONTNEED);
	return rc ? fault_set(f, -rc, "%s", strerror(rc)) : 0;
}

static int visit(struct job *job, const char *path, bool only_check, struct fault *f)
{
	int fd = open(path, CONTROL_OPEN_FLAGS), rc;
	struct mountinfo mount;
	struct stat st;

	if (fd < 0 || fstat(fd, &st) < 0)
		rc = fault_set(f, -errno, "%s", strerror(errno));
	else if (!S_ISREG(st.st_mode))
		rc = fault_set(f, -EINVAL, "not a regular file; name the files, as find -type f does");
	else
		rc = only_check ? vigil_find_mount(path, &mount, f)
				: advise(job, fd, (uint64_t)st.st_size, f);
	if (fd >= 0)
		close(fd);
	return rc;
}

/* Returns the first failure's status. */
static int visit_all(struct job *job, char **paths, bool only_check)
{
	struct fault f;
	int status = 0;

	for (job->file = 0; job->file < job->files; job->file++) {
		int rc = visit(job, paths[job->file], only_check, &f);

		if (rc < 0) {
			erase(job);
			status = cli_fail(status ? status : -rc, "%s: %s", paths[job->file], f.text);
		}
	}
	erase(job);
	return status;
}

int lfs_ladvise(int argc, char **argv)
{
	struct job job = {.draw_at = clock_now() + DRAW_EVERY};
	struct fault f;
	int rc = parse(argc, argv, &job, &f);

	if (rc != 0)
		return rc > 0 ? cli_help(help) : cli_fail(LFS_USAGE, "%s", f.text);
	job.terminal = !job.background && isatty(STDERR_FILENO);
	int status = visit_all(&job, argv + optind, job.background);

	if (!job.background)
		return status;
	pid_t child = fork();

	if (child < 0)
		return cli_fail(errno, "cannot go into the background: %s; leave -b out", strerror(errno));
	/* Whoever reads our output must not be kept waiting. */
	if (child == 0)
		_exit(daemon(true, false) < 0 ? CLI_FAILED : visit_all(&job, argv + optind, false));
	return status;
}

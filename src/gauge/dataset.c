#include "gauge/dataset.h"

#include "base/file.h"
#include "gauge/pattern.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define FOLDERS 16 /* so that writers do not queue for one directory */
#define SYNC_EACH_FROM MIB
#define HUGE_PAGE (2 * MIB)

struct path {
	char text[PATH_MAX];
};

/* One pass of several threads over a set. */
struct pass {
	struct dataset *set;
	uint32_t most;
	int64_t duration;
	_Atomic uint32_t next;
	_Atomic uint64_t done;
};

static struct path path_of(const struct dataset *s, int folder, int64_t file)
{
	struct path p;
	int len = snprintf(p.text, sizeof(p.text), "%s/%.24s", s->job->dir, s->name);

	if (folder >= 0)
		len += snprintf(p.text + len, sizeof(p.text) - len, "/%d", folder);
	if (file >= 0)
		snprintf(p.text + len, sizeof(p.text) - len, "/%" PRId64, file);
	return p;
}

static struct path file_path(const struct dataset *s, uint32_t file)
{
	return path_of(s, file % FOLDERS, file);
}

static bool fail(const struct dataset *s, int rc, const char *verb, struct path p)
{
	return job_fail(s->job, rc, "cannot %s %s: %s", verb, p.text, strerror(-rc));
}

static uint8_t *new_buffer(uint64_t file_size)
{
	size_t unit = file_size >= HUGE_PAGE ? HUGE_PAGE : PATTERN_PAGE;
	size_t size = ROUND_UP(MIN(file_size, DATASET_READ_MAX), unit);
	uint8_t *buffer = aligned_alloc(unit, size);

	if (!buffer) {
		log_error("out of memory");
		abort();
	}
	if (unit == HUGE_PAGE)
		madvise(buffer, size, MADV_HUGEPAGE);
	return buffer;
}

void dataset_try_direct(struct job *j)
{
	struct path p = path_of(&(struct dataset){.job = j, .name = "direct"}, -1, -1);
	int fd = open(p.text, O_RDWR | O_CREAT | O_DIRECT | O_CLOEXEC, 0600);
	uint8_t *page = new_buffer(PATTERN_PAGE);

	memset(page, 0, PATTERN_PAGE);
	j->direct = fd >= 0 && pwrite(fd, page, PATTERN_PAGE, 0) == PATTERN_PAGE &&
		    pread(fd, page, PATTERN_PAGE, 0) == PATTERN_PAGE;
	if (fd >= 0)
		close(fd);
	unlink(p.text);
	free(page);
}

static bool in_time(const struct pass *p)
{
	return job_ok(p->set->job) && clock_now() - p->set->job->began < p->duration;
}

static void write_file(struct dataset *s, uint32_t file, uint8_t *buffer)
{
	struct path p = file_path(s, file);
	int fd = open(p.text, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600), rc = 0;

	if (fd < 0) {
		fail(s, -errno, "create", p);
		return;
	}
	for (uint64_t at = 0, len; rc == 0 && at < s->file_size && job_ok(s->job); at += len) {
		len = MIN(s->file_size - at, DATASET_READ_MAX);
		pattern_fill(buffer, len, s->key + file, at);
		rc = file_write_all(fd, buffer, len);
	}
	if (rc == 0 && s->file_size >= SYNC_EACH_FROM && job_ok(s->job)) {
		rc = fsync(fd) < 0 ? -errno : 0;
		posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED);
	}
	if (close(fd) < 0 && rc == 0)
		rc = -errno;
	if (rc < 0)
		fail(s, rc, "write", p);
}

static void write_files(void *arg, unsigned id)
{
	struct pass *p = arg;
	uint8_t *buffer = new_buffer(p->set->file_size);

	(void)id;
	for (uint32_t file; (p->next == 0 || in_time(p)) && (file = p->next++) < p->most;)
		write_file(p->set, file, buffer);
	free(buffer);
}

/* Some file systems store small files on a directory's fsync, and others on syncfs. */
static void sync_folder(struct dataset *s, int folder)
{
	struct path p = path_of(s, folder, -1);
	int fd = open(p.text, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (fd < 0 || (fsync(fd) < 0 && errno != EINVAL && errno != ENOSYS) ||
	    (folder < 0 && s->file_size < SYNC_EACH_FROM && syncfs(fd) < 0))
		fail(s, -errno, "sync", p);
	if (fd >= 0)
		close(fd);
}

static void shuffle(struct dataset *s)
{
	s->order = mem_resize(NULL, s->files, sizeof(*s->order));
	for (uint32_t i = 0; i < s->files; i++) {
		uint32_t other = pattern_mix(i) % (i + 1);

		s->order[i] = other == i ? i : s->order[other];
		s->order[other] = i;
	}
}

struct measure dataset_write(struct dataset *s, uint32_t most, unsigned threads, int64_t duration)
{
	struct pass p = {.set = s, .most = MAX(most, 1), .duration = duration};

	s->key = random_u64();
	for (int folder = -1; folder < FOLDERS && job_ok(s->job); folder++)
		if (mkdir(path_of(s, folder, -1).text, 0700) < 0)
			fail(s, -errno, "create", path_of(s, folder, -1));
	job_parallel(s->job, MIN(threads, p.most), write_files, &p);
	for (int folder = FOLDERS - 1; folder >= -1 && job_ok(s->job); folder--)
		sync_folder(s, folder);

	double seconds = (double)(clock_now() - s->job->began) / SECOND;

	s->files = MIN(p.next, p.most);
	shuffle(s);
	return (struct measure){s->files, seconds};
}

void reader_init(struct reader *r, struct dataset *s)
{
	*r = (struct reader){.set = s, .buffer = new_buffer(s->file_size), .fd = -1};
}

static void close_file(struct reader *r)
{
	if (r->fd >= 0)
		close(r->fd);
	r->fd = -1;
}

bool reader_next_file(struct reader *r)
{
	struct dataset *s = r->set;

	close_file(r);
	r->file = s->order[s->turn++ % s->files];
	r->offset = 0;
	r->fd = open(file_path(s, r->file).text, O_RDONLY | O_CLOEXEC | (s->job->direct ? O_DIRECT : 0));
	if (r->fd < 0) {
		int rc = -errno;

		return fail(s, rc, "open", file_path(s, r->file));
	}
	if (!s->job->direct)
		posix_fadvise(r->fd, 0, 0, POSIX_FADV_DONTNEED);
	return true;
}

bool reader_read(struct reader *r, size_t len)
{
	struct dataset *s = r->set;
	size_t got = 0;

	while (got < len) {
		ssize_t n = pread(r->fd, r->buffer + got, ROUND_UP(len, PATTERN_PAGE) - got, r->offset + got);
		int rc = n < 0 ? -errno : 0;

		if (rc < 0 && rc != -EINTR)
			return fail(s, rc, "read", file_path(s, r->file));
		if (n == 0)
			break;
		got += MAX(n, 0);
	}
	size_t right = pattern_match(r->buffer, MIN(got, len), s->key + r->file, r->offset);

	if (right < len || got > len)
		return job_fail(s->job, -EBADMSG,
				"wrong data: %s differs from what was written, at byte %" PRIu64
				"; do not trust this file system until you know why",
				file_path(s, r->file).text, r->offset + right);
	if (!s->job->direct)
		posix_fadvise(r->fd, r->offset, len, POSIX_FADV_DONTNEED);
	r->offset += len;
	return true;
}

void reader_destroy(struct reader *r)
{
	close_file(r);
	free(r->buffer);
}

static void read_files(void *arg, unsigned id)
{
	struct pass *p = arg;
	uint64_t size = p->set->file_size;
	struct reader r;

	(void)id;
	reader_init(&r, p->set);
	while ((p->next == 0 || in_time(p)) && p->next++ < p->most && reader_next_file(&r)) {
		while (reader_read(&r, MIN(size - r.offset, DATASET_READ_MAX)) && r.offset < size &&
		       in_time(p))
			;
		p->done += r.offset;
	}
	reader_destroy(&r);
}

struct measure dataset_read(struct dataset *s, unsigned threads, int64_t duration)
{
	struct pass p = {.set = s, .most = s->files, .duration = duration};
	double seconds = job_parallel(s->job, MIN(threads, p.most), read_files, &p);

	return (struct measure){p.done, seconds};
}

static void remove_files(void *arg, unsigned id)
{
	struct pass *p = arg;

	(void)id;
	for (uint32_t file; (file = p->next++) < p->most;) {
		struct path path = file_path(p->set, file);

		if (unlink(path.text) < 0 && errno != ENOENT)
			fail(p->set, -errno, "remove", path);
	}
}

struct measure dataset_remove(struct dataset *s, unsigned threads)
{
	struct pass p = {.set = s, .most = s->files};

	if (!s->order)
		return (struct measure){0};
	double seconds = job_parallel(s->job, MIN(threads, p.most), remove_files, &p);

	for (int folder = FOLDERS - 1; folder >= -1; folder--)
		rmdir(path_of(s, folder, -1).text);
	free(s->order);
	s->order = NULL;
	s->files = 0;
	return (struct measure){p.most, seconds};
}

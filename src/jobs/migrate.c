/* Writing a file again by its layout. The cursor is an offset. */
#include "client/upkeep.h"
#include "jobs/session.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

#define STRIDE_MAX (64 * MIB)
#define FAILURES_MAX 3 /* in a row. One may only mean that the session was lost */

/* How many of the range's bytes are no hole. */
static int64_t data_in(struct client *c, struct client_file *file, struct advised_range range)
{
	int64_t bytes = 0;

	while (range.start < range.end) {
		int64_t hole = client_seek(c, file, range.start, true);
		int64_t next = hole < 0 ? hole : client_seek(c, file, (uint64_t)hole, false);

		if (hole >= 0)
			bytes += (int64_t)(MIN((uint64_t)hole, range.end) - range.start);
		if (next < 0)
			return next == -ENXIO ? bytes : next;
		range.start = (uint64_t)next;
	}
	return bytes;
}

/* Returns the bytes that it wrote. */
static int64_t rewrite_some(struct runner *r, struct job *j, struct client_file *file)
{
	struct job_progress *p = &j->record.progress;
	uint64_t stride = MIN(ROUND_UP(r->config.rate / 2 + 1, MIB), STRIDE_MAX);
	int64_t start = client_seek(r->client, file, p->cursor, false);

	if (start == -ENXIO || (start >= 0 && (uint64_t)start >= p->end)) {
		p->cursor = p->end;
		return 0;
	}
	if (start < 0)
		return start;
	struct advised_range range = {.start = (uint64_t)start,
				      .end = MIN((uint64_t)start / MIB * MIB + stride, p->end)};
	int rc = client_rewrite(r->client, j->record.subject, &range);

	if (rc < 0)
		return rc;
	p->cursor = range.start;
	return data_in(r->client, file, (struct advised_range){.start = (uint64_t)start, .end = range.start});
}

/* The first step only fixes the end, so a later request gets a job of its own. What is written past that end
 * has the layout already. */
static int64_t step_in_file(struct runner *r, struct job *j)
{
	struct job_progress *p = &j->record.progress;
	struct client_file *file;
	struct attr attr;
	int64_t rc = client_reference(r->client, j->record.subject, &attr);

	if (rc < 0)
		return rc;
	if (!S_ISREG(attr.mode) || attr.nlink == 0) {
		rc = attr.nlink ? -EINVAL : -ENOENT;
	} else if (!p->end) {
		p->end = attr.size;
	} else if ((rc = client_file_open(r->client, attr.ino, OPEN_UNCACHED, &file)) == 0) {
		rc = rewrite_some(r, j, file);
		client_file_close(r->client, file);
	}
	client_forget(r->client, attr.ino, 1);
	return rc;
}

static int take_failure(struct runner *r, struct job *j, int rc)
{
	unsigned *failures = j->memory;
	uint64_t at = j->record.progress.cursor;

	if (rc == -EHOSTUNREACH)
		return job_wait(j, "waiting for a target that has its data");
	if (rc == -EBUSY || rc == -EINTR)
		return job_wait(j, "waiting for other mounts to pause, or for a server");
	runner_close_client(r);
	if (++*failures < FAILURES_MAX)
		return job_wait(j, "trying again: %s", strerror(-rc));
	if (rc == -EIO)
		job_miss(j, "the data after offset %" PRIu64 " cannot be read or written; run sheen scrub",
			 at);
	else
		job_miss(j, "the data after offset %" PRIu64 " cannot be written again: %s", at,
			 strerror(-rc));
	j->record.progress.state = JOB_FAILED;
	return 0;
}

int migrate_step(struct runner *r, struct job *j)
{
	struct job_progress *p = &j->record.progress;
	struct fault f;

	if (runner_open_client(r, &f) < 0)
		return job_wait(j, "waiting for a session: %s", f.text);
	if (!j->memory)
		j->memory = mem_zalloc(sizeof(unsigned));
	int64_t bytes = step_in_file(r, j);

	if (bytes == -ENOENT || bytes == -ESTALE) {
		(void)job_wait(j, "the file has been removed");
		job_end(j);
		return 0;
	}
	if (bytes < 0)
		return take_failure(r, j, (int)bytes);
	*(unsigned *)j->memory = 0;
	int rc = job_pay(r, j, (uint64_t)bytes);

	if (rc == 0 && p->cursor >= p->end)
		job_end(j);
	return rc;
}

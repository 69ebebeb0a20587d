#include "mds/jobs.h"

#include "base/failpoint.h"
#include "format/window.h"
#include "mds/channel.h"
#include "mds/collector.h"
#include "mds/filemap.h"
#include "mds/leaps.h"
#include "mds/paths.h"
#include "mds/rows.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#define ENDED_KEPT 64
#define ENDED_MAX 128
#define REPAIRS_KEPT 16

static const struct job_record *job_at(const struct buf *all, size_t i)
{
	return i < all->len / sizeof(struct job_record)
		       ? (const struct job_record *)(const void *)all->data + i
		       : NULL;
}

int jobs_load(struct mdt *m, struct buf *out)
{
	struct slice key;
	struct record row;
	int rc;

	for (struct row_key from = row_key1(TABLE_JOB, 0);
	     (rc = row_seek(m, from, PREFIX_TABLE, &key, &row)) == 0; from = row_key_after(key))
		buf_append(out, &row.job, sizeof(row.job));
	return rc == -ENOENT ? 0 : rc;
}

static void put_job(struct mdt *m, const struct job_record *job)
{
	row_put(m, row_key1(TABLE_JOB, job->id), &(struct record){.job = *job});
	failpoint_staged(m->index, STEP_SAVE_JOB);
}

static int erase_job(struct mdt *m, uint64_t id)
{
	struct slice key;
	struct record row;
	int rc;

	row_erase(m, row_key1(TABLE_JOB, id));
	for (struct row_key from = row_key1(TABLE_CASUALTY, id);
	     (rc = row_seek(m, from, PREFIX_FIRST, &key, &row)) == 0;) {
		from = row_key_after(key);
		row_erase(m, row_key2(TABLE_CASUALTY, id, row_key_second(key)));
	}
	return rc == -ENOENT ? 0 : rc;
}

static bool still_hurt(struct mdt *m, uint64_t job)
{
	struct slice key;
	struct record row;
	struct piece p;

	for (struct row_key from = row_key1(TABLE_CASUALTY, job);
	     row_seek(m, from, PREFIX_FIRST, &key, &row) == 0; from = row_key_after(key))
		if (filemap_next(m, row_key_second(key), row.casualty.offset, &p) == 0 &&
		    p.kind == PIECE_SEGMENT && p.frame.segment == row.casualty.segment)
			return true;
	return false;
}

/* Whether that job names a file which has not changed since, and which no later scrub has judged. */
static bool shows_damage(struct mdt *m, const struct buf *all, size_t i)
{
	const struct job_record *j = job_at(all, i), *later;

	if (!j->casualties)
		return false;
	while ((later = job_at(all, ++i)))
		if (later->kind == JOB_SCRUB && later->progress.state != JOB_RUNNING &&
		    later->progress.state != JOB_CANCELLED && !later->progress.missed &&
		    later->casualties < CASUALTIES_MAX &&
		    (later->subject == INO_ROOT || (j->kind == JOB_SCRUB && later->subject == j->subject)))
			return false;
	return still_hurt(m, j->id);
}

/* The newest that does. */
static uint64_t rot_job(struct mdt *m, const struct buf *all)
{
	for (size_t i = all->len / sizeof(struct job_record); i-- > 0;)
		if (shows_damage(m, all, i))
			return job_at(all, i)->id;
	return 0;
}

/* Keeps the scrub that the schedule rests on and, within bounds, the jobs that the file system's health does.
 */
static int forget_oldest(struct mdt *m, const struct buf *all)
{
	uint64_t scheduled = 0;
	unsigned ended = 0, repairs = 0;
	const struct job_record *j;

	for (size_t i = 0; (j = job_at(all, i)); i++) {
		scheduled = j->kind == JOB_SCRUB && j->unasked ? j->id : scheduled;
		ended += j->progress.state != JOB_RUNNING;
		repairs += j->progress.state != JOB_RUNNING && j->kind == JOB_REPAIR;
	}
	for (size_t i = 0; (j = job_at(all, i)); i++)
		if (j->progress.state != JOB_RUNNING && j->id != scheduled &&
		    (ended >= ENDED_MAX ||
		     ((repairs >= REPAIRS_KEPT ? j->kind == JOB_REPAIR : ended >= ENDED_KEPT) &&
		      !shows_damage(m, all, i))))
			return erase_job(m, j->id);
	return 0;
}

static int hasten(struct mdt *m, struct job_record job)
{
	job.urgent = true;
	put_job(m, &job);
	return 0;
}

static int start_among(struct mdt *m, const struct buf *all, struct job_record *job)
{
	const struct job_record *j;
	unsigned running = 0;

	for (size_t i = 0; (j = job_at(all, i)); i++) {
		job->id = j->id;
		if (j->progress.state != JOB_RUNNING)
			continue;
		/* A scrub that is under way has passed over what has changed since it began. So has a
		 * migration. */
		if (j->kind == job->kind && j->subject == job->subject && j->unasked == job->unasked &&
		    !job_of_bucket(j->kind) && (!job_of_inode(j->kind) || j->unasked || !j->progress.end))
			return job->urgent && !j->urgent ? hasten(m, *j) : 0;
		running++;
	}
	/* A target has been marked by now, and has at most one job of each kind. */
	if (running >= JOBS_RUNNING_MAX && !job->unasked && job->kind != JOB_DRAIN && job->kind != JOB_REMOVE)
		return -EMFILE;
	job->id++;
	put_job(m, job);
	log_info("job %" PRIu64 " begins: %s", job->id, job_kind_name(job->kind));
	return forget_oldest(m, all);
}

int jobs_start(struct mdt *m, const struct job_record *wish, uint64_t *id)
{
	struct job_record job = {.kind = wish->kind,
				 .unasked = wish->unasked,
				 .urgent = wish->urgent,
				 .subject = wish->subject,
				 .started = MAX(clock_wall() / SECOND, 0)};
	struct buf all = {0};
	int rc = jobs_load(m, &all);

	if (rc == 0)
		rc = start_among(m, &all, &job);
	*id = job.id;
	buf_free(&all);
	return rc;
}

static int get_running(struct mdt *m, uint64_t id, struct record *out)
{
	int rc = row_get(m, row_key1(TABLE_JOB, id), out);

	return rc == -ENOENT || (rc == 0 && out->job.progress.state != JOB_RUNNING) ? -ECANCELED : rc;
}

int jobs_save(struct mdt *m, uint64_t id, const struct job_progress *progress)
{
	struct record row;
	int rc = get_running(m, id, &row);

	if (rc < 0)
		return rc;
	row.job.progress = *progress;
	if (progress->state == JOB_DONE && row.job.casualties)
		row.job.progress.state = JOB_FAILED;
	if (progress->state != JOB_RUNNING) {
		row.job.ended = MAX(clock_wall() / SECOND, 0);
		log_info("job %" PRIu64 " (%s) ends: %s%s%s", id, job_kind_name(row.job.kind),
			 job_state_name(row.job.progress.state), progress->note[0] ? ", " : "",
			 progress->note);
	}
	put_job(m, &row.job);
	return 0;
}

int jobs_blame(struct mdt *m, uint64_t id, uint64_t ino, struct casualty_record where)
{
	struct row_key key = row_key2(TABLE_CASUALTY, id, ino);
	struct path_text path;
	struct record row;
	int rc = row_get(m, key, &row);

	if (rc != -ENOENT || (rc = get_running(m, id, &row)) < 0 || row.job.casualties == CASUALTIES_MAX)
		return rc;
	row.job.casualties++;
	put_job(m, &row.job);
	row_put(m, key, &(struct record){.casualty = where});
	path_trace(path_seek_store, m, ino, 0, &path);
	log_error("job %" PRIu64 " finds no sound copy of %.*s (inode %" PRIu64 ") near offset %" PRIu64, id,
		  (int)path_slice(&path).len, path_slice(&path).data, ino, where.offset);
	return 0;
}

static int tell_health(struct mdt *m, const struct session *s, struct wire *page)
{
	const struct census *census = &m->upkeep.census;
	struct admin_health h = {m->map.rules, .census = *census};
	struct buf all = {0};
	int rc = jobs_load(m, &all);

	h.census_behind = !census->taken || census->makeshifts != m->upkeep.makeshifts ||
			  census->map_version != m->map.version;
	h.rot_job = s->terms.directory ? 0 : rot_job(m, &all);
	if (!s->channel || !rpc_peer_knows(s->channel->conn, RPC_COMPRESSION))
		h.rules.compression = (struct compression){0};
	h.rules.audited.count = 0; /* the command that reads this may be older than its mount */
	h.rules.service = (struct service){0};
	wire_admin_health(page, &h);
	buf_free(&all);
	return rc;
}

static int tell_service(struct mdt *m, struct wire *page)
{
	const struct service *stored = &m->map.rules.service;
	struct admin_service s = {*stored, m->config->service, m->term,
				  .holding = window_holds(stored->window, clock_wall() / SECOND)};

	service_copy(&s.in_force, stored, service_fields(stored));
	s.in_force.compression = m->map.rules.compression;
	for (uint32_t i = 0; i < m->map.count; i++)
		s.disks +=
			m->map.targets[i].state == TARGET_ACTIVE ? collector_watch(m, i).usage.capacity : 0;
	wire_admin_service(page, &s);
	return 0;
}

static bool knows_service(const struct session *s)
{
	return s->channel && rpc_peer_knows(s->channel->conn, RPC_SERVICE);
}

/* An older command or mount can read only the note. */
static void show_hold(const struct mdt *m, bool flagged, struct job_record *j)
{
	struct window w = m->map.rules.service.window;
	bool held = job_is_held(j, w, clock_wall() / SECOND);

	if (held && !j->progress.missed)
		(void)snprintf(j->progress.note, sizeof(j->progress.note),
			       "waiting for the maintenance window, %s", window_start_text(w).text);
	j->held = held && flagged;
	j->urgent = false;
}

/* Takes back the item that began at that length, if it does not fit. */
static bool fits(struct wire *page, size_t before)
{
	if (page->out->len <= ADMIN_PAGE_MAX)
		return true;
	page->out->len = before;
	return false;
}

static void list_targets(struct mdt *m, uint64_t from, struct wire *page)
{
	for (size_t before = 0; fits(page, before) && from < m->map.count; from++) {
		before = page->out->len;
		wire_admin_target(page, &(struct admin_target){m->map.targets[from],
							       collector_watch(m, (uint32_t)from)});
	}
}

static int list_jobs(struct mdt *m, const struct admin_request *args, bool flagged, struct wire *page)
{
	struct row_key from = row_key1(TABLE_JOB, args->id ? args->id : args->from);
	struct slice key;
	struct record row;
	int rc = 0;

	for (size_t before = 0;
	     fits(page, before) &&
	     (rc = row_seek(m, from, args->id ? PREFIX_FIRST : PREFIX_TABLE, &key, &row)) == 0;
	     from = row_key_after(key)) {
		before = page->out->len;
		if (row.job.progress.mdts) {
			row.job.progress.cursor = leaps_undone(m, row.job.progress.cursor);
			row.job.progress.end = leaps_undone(m, row.job.progress.end);
		}
		show_hold(m, flagged, &row.job);
		wire_job(page, &row.job);
	}
	return rc == -ENOENT ? 0 : rc;
}

static int list_casualties(struct mdt *m, const struct admin_request *args, struct wire *page)
{
	struct row_key from = row_key2(TABLE_CASUALTY, args->id, args->from);
	struct path_text path;
	struct slice key;
	struct record row;
	int rc = 0;

	for (size_t before = 0; fits(page, before) && (rc = row_seek(m, from, PREFIX_FIRST, &key, &row)) == 0;
	     from = row_key_after(key)) {
		before = page->out->len;
		path_trace(path_seek_store, m, row_key_second(key), 0, &path);
		wire_admin_casualty(
			page, &(struct admin_casualty){row_key_second(key), row.casualty, path_slice(&path)});
	}
	return rc == -ENOENT ? 0 : rc;
}

static int start_asked(struct mdt *m, const struct admin_request *args, struct wire *page)
{
	bool of_target = args->job_kind == JOB_DRAIN || args->job_kind == JOB_REMOVE;
	bool can_wait = args->job_kind == JOB_SCRUB || args->job_kind == JOB_REBALANCE;
	/* An older server could not read such a record, and only a window keeps those out. */
	struct job_record wish = {.kind = args->job_kind,
				  .urgent = args->force && can_wait && m->map.rules.service.window.length,
				  .subject = of_target			    ? args->id
					     : job_of_inode(args->job_kind) ? args->ino
									    : 0};
	uint64_t id;

	if (wish.kind < JOB_SCRUB || wish.kind > JOB_MIGRATE)
		return -EOPNOTSUPP;
	if (of_target && wish.subject >= m->map.count)
		return -ENODEV;
	int rc = jobs_start(m, &wish, &id);

	wire_u64(page, &id);
	return rc;
}

static int cancel(struct mdt *m, uint64_t id)
{
	struct record row;
	int rc = row_get(m, row_key1(TABLE_JOB, id), &row);

	if (rc < 0 || row.job.progress.state == JOB_CANCELLED)
		return rc;
	if (row.job.progress.state != JOB_RUNNING)
		return -EALREADY;
	row.job.progress.state = JOB_CANCELLED;
	row.job.progress.note[0] = '\0';
	return jobs_save(m, id, &row.job.progress);
}

int jobs_admin(struct mdt *m, struct request *r)
{
	const struct admin_request *args = &r->args.admin;
	struct wire page = wire_writer(&r->text);

	collector_count_targets(m);
	switch (args->op) {
	case ADMIN_HEALTH:
		return tell_health(m, r->session, &page);
	case ADMIN_TARGETS:
		list_targets(m, args->from, &page);
		return 0;
	case ADMIN_JOBS:
		return r->session->terms.directory
			       ? 0
			       : list_jobs(m, args, args->force && knows_service(r->session), &page);
	case ADMIN_SERVICE:
		return knows_service(r->session) ? tell_service(m, &page) : -EOPNOTSUPP;
	case ADMIN_CASUALTIES:
		return list_casualties(m, args, &page);
	case ADMIN_START:
		return r->session->record.read_only ? -EROFS : start_asked(m, args, &page);
	case ADMIN_CANCEL:
		return r->session->record.read_only ? -EROFS : cancel(m, args->id);
	default:
		return -EOPNOTSUPP;
	}
}

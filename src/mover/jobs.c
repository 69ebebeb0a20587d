#include "mover/jobs.h"

#include "mover/links.h"
#include "mover/orders.h"
#include "mover/reports.h"
#include "mover/spots.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define SAVE_EVERY SECOND

struct job {
	struct list in_mover;
	struct job_record record;
	struct task task;
	struct buf prefixes;
	struct lock saving; /* taken before the mover's. It guards the next three */
	uint64_t stored_remarks;
	int64_t saved_at;
	bool concluded;
	bool ended; /* its thread has */
	bool listed;
};

static struct note job_key(uint64_t id)
{
	return (struct note){.first = NOTE_JOB, .second = id};
}

static struct job *find(struct mover *m, uint64_t id)
{
	LIST_EACH(j, &m->jobs, struct job, in_mover)
		if (j->record.id == id)
			return j;
	return NULL;
}

static int send_record(struct mover *m, enum errand_op op, struct job_record *record, struct slice notes,
		       struct answer *a)
{
	struct buf items = {0};
	struct wire w = wire_writer(&items);

	wire_job(&w, record);
	buf_append(&items, notes.data, notes.len);
	int rc = errand(m, &(struct errand){.op = op, .items = buf_slice(&items)}, a);

	buf_free(&items);
	return rc;
}

/* With the mover's lock. */
static struct job_note note_of(const struct task *t)
{
	return (struct job_note){t->order, t->asker, t->first, t->tally, t->remark_count, t->why};
}

static struct job_progress progress_of(const struct job_note *n, uint8_t state)
{
	const struct tally *t = &n->tally;
	struct job_progress p = {.state = state,
				 .cursor = MIN(t->bytes, t->total_bytes),
				 .end = t->total_bytes,
				 .items = t->files,
				 .bytes = t->bytes,
				 .missed = t->conflicts + t->failed};

	(void)snprintf(p.note, sizeof(p.note), "%.*s", (int)sizeof(p.note) - 1, n->why.text);
	return p;
}

/* With j->saving. */
static int save_notes(struct job *j, struct job_note *note)
{
	struct mover *m = j->task.mover;
	struct buf run = {0};

	lock_take(&m->lock);
	struct buf remarks = j->task.remarks;

	j->task.remarks = (struct buf){0};
	*note = note_of(&j->task);
	lock_drop(&m->lock);
	int rc = report_store(m, j->record.id, buf_slice(&remarks), &j->stored_remarks);

	NOTE_ADD(&run, job_key(j->record.id), wire_job_note, note);
	if (rc == 0)
		rc = notes_put(m, buf_slice(&run));
	buf_free(&run);
	buf_free(&remarks);
	return rc;
}

static void save(struct job *j, uint8_t state)
{
	struct job_record record = j->record;
	struct job_note note;

	lock_take(&j->saving);
	if (!j->concluded && (state != JOB_RUNNING || clock_now() >= j->saved_at + SAVE_EVERY) &&
	    save_notes(j, &note) == 0) {
		record.progress = progress_of(&note, state);
		(void)send_record(j->task.mover, ERRAND_SAVE, &record, (struct slice){0}, NULL);
		j->saved_at = clock_now();
	}
	j->concluded |= state != JOB_RUNNING;
	lock_drop(&j->saving);
}

int jobs_save_remarks(struct task *t)
{
	struct job *j = t->job;
	struct job_note note;

	if (!j)
		return 0;
	lock_take(&j->saving);
	lock_take(&t->mover->lock);
	bool any = t->remarks.len > 0;

	lock_drop(&t->mover->lock);
	int rc = any ? save_notes(j, &note) : 0;

	lock_drop(&j->saving);
	return rc;
}

static void run(void *job)
{
	struct job *j = job;
	struct task *t = &j->task;
	struct mover *m = t->mover;
	struct link *l = order_carry_out(t, j->record.subject);

	if (l && l->record.settings.log_url[0] && jobs_save_remarks(t) == 0)
		report_publish(t, l, &j->record);
	lock_take(&m->lock);
	bool failed = t->error || t->tally.failed || t->tally.conflicts;

	lock_drop(&m->lock);
	save(j, failed ? JOB_FAILED : JOB_DONE);
	lock_take(&m->lock);
	j->ended = t->top_done = true;
	cond_wake_all(&m->changed);
	lock_drop(&m->lock);
}

static int get_note(struct mover *m, uint64_t id, struct answer *a, struct job_note *out)
{
	struct slice value;
	int rc = note_get(m, job_key(id), a, &value);

	*out = (struct job_note){0};
	return rc < 0 ? rc : value.len ? NOTE_DECODE(wire_job_note, value, out) : -ENOENT;
}

static void begin(struct mover *m, const struct job_record *record)
{
	struct answer a = {0};
	struct job_note note;
	int rc = get_note(m, record->id, &a, &note);
	struct job *j = mem_copy(&(struct job){.record = *record, .saved_at = clock_now(), .listed = true},
				 sizeof(*j));
	struct task *t = &j->task;

	lock_init(&j->saving);
	task_init(t, m, order_width(record->kind));
	buf_append(&j->prefixes, note.order.prefixes.data, note.order.prefixes.len);
	t->job = j;
	t->order = note.order;
	t->order.kind = record->kind;
	t->order.prefixes = buf_slice(&j->prefixes);
	t->asker = note.asker;
	t->first = note.first;
	/* What it met will be met again, except in the directories that a first import has finished. */
	t->tally = note.first ? note.tally
			      : (struct tally){.files = note.tally.files,
					       .bytes = note.tally.bytes,
					       .deleted = note.tally.deleted,
					       .total_bytes = note.tally.bytes};
	t->tally.failed = 0;
	t->remark_count = j->stored_remarks = note.first ? note.remarks : 0;
	if (rc == 0 && !note.first && note.remarks)
		rc = notes_erase_all(m, NOTE_REPORT + record->id);
	if (rc < 0)
		task_fail(t, rc, NULL);
	answer_free(&a);
	lock_take(&m->lock);
	list_append(&m->jobs, &j->in_mover);
	mover_spawn(m, run, j);
	lock_drop(&m->lock);
}

static void free_job(struct job *j)
{
	task_destroy(&j->task);
	lock_destroy(&j->saving);
	buf_free(&j->prefixes);
	free(j);
}

struct pruning {
	struct mover *mover;
	struct slice rows;
	uint64_t last;
};

static bool find_row(struct slice rows, uint64_t id, struct job_record *out)
{
	for (struct wire w = wire_reader(rows); wire_more(&w);) {
		wire_job(&w, out);
		if (!w.bad && out->id == id)
			return true;
	}
	return false;
}

static int prune(void *pruning, const struct note *n)
{
	const struct pruning *p = pruning;
	struct job_record record = {0};

	if (n->second > p->last || find_row(p->rows, n->second, &record))
		return 0;
	int rc = notes_erase_all(p->mover, NOTE_REPORT + n->second);

	return rc < 0 ? rc : note_erase(p->mover, *n);
}

/* Only this thread changes the list, so it may read it without the lock. */
void jobs_tend(struct mover *m, struct answer *rows)
{
	struct pruning p = {m, .rows = rows->reply.items};

	LIST_EACH(j, &m->jobs, struct job, in_mover)
		j->listed = false;
	for (struct job_record record = {0}; wire_more(&rows->items);) {
		wire_job(&rows->items, &record);
		struct job *j = find(m, record.id);

		p.last = MAX(p.last, record.id);
		if (rows->items.bad || !job_of_bucket(record.kind) || record.progress.state != JOB_RUNNING)
			continue;
		if (j)
			j->listed = true;
		else
			begin(m, &record);
	}
	LIST_EACH(j, &m->jobs, struct job, in_mover) {
		lock_take(&m->lock);
		bool gone = j->ended && !j->listed;

		if (gone)
			list_remove(&j->in_mover);
		else if (!j->listed && !j->task.error)
			j->task.error = -ECANCELED;
		lock_drop(&m->lock);
		if (gone)
			free_job(j);
		else
			save(j, JOB_RUNNING);
	}
	if (p.last != m->jobs_pruned_at && notes_scan(m, job_key(0), true, prune, &p) == 0)
		m->jobs_pruned_at = p.last;
}

void jobs_free(struct mover *m)
{
	for (struct job *j; (j = LIST_POP(&m->jobs, struct job, in_mover));)
		free_job(j);
}

int jobs_start(struct mover *m, uint64_t subject, const struct job_note *note, uint64_t *id, struct fault *f)
{
	struct buf notes = {0};
	struct answer a = {0};

	NOTE_ADD(&notes, job_key(0), wire_job_note, (struct job_note *)note);
	int rc = send_record(m, ERRAND_START,
			     &(struct job_record){.kind = note->order.kind, .subject = subject},
			     buf_slice(&notes), &a);

	*id = rc == 0 ? a.reply.number : 0;
	answer_free(&a);
	buf_free(&notes);
	mover_hurry(m);
	return rc == -EMFILE ? fault_set(f, rc, "too many jobs are running; see sheen job list") : rc;
}

void jobs_await_top(struct mover *m, uint64_t id, int64_t deadline)
{
	lock_take(&m->lock);
	for (const struct job *j; m->active && !((j = find(m, id)) && j->task.top_done) &&
				  cond_wait_until(&m->changed, &m->lock, deadline);)
		;
	lock_drop(&m->lock);
}

int jobs_answer_start(struct mover *m, const struct mover_request *r, struct wire *page, struct fault *f)
{
	uint64_t id = 0;
	int rc = order_check(m, r, f);

	if (rc == 0)
		rc = jobs_start(m, r->ino, &(struct job_note){.order = r->order, .asker = r->asker}, &id, f);
	wire_u64(page, &id);
	return rc;
}

static void tell_status(struct mover *m, const struct job_record *record, struct job_note *note,
			struct wire *page)
{
	struct job_status s = {.record = *record};
	struct place p;

	lock_take(&m->lock);
	const struct job *j = record->progress.state == JOB_RUNNING ? find(m, record->id) : NULL;

	s.tally = j ? j->task.tally : note->tally;
	lock_drop(&m->lock);
	s.remarks = note->remarks;
	s.why = note->why;
	if (place_find(m, record->subject, &p) == 0)
		s.path = place_path(&p);
	wire_job_status(page, &s);
	place_free(&p);
}

static int cancel(struct mover *m, struct job_record *record, struct fault *f)
{
	if (record->progress.state == JOB_CANCELLED)
		return 0;
	record->progress.state = JOB_CANCELLED;
	int rc = send_record(m, ERRAND_SAVE, record, (struct slice){0}, NULL);

	mover_hurry(m);
	return rc == -ECANCELED ? fault_set(f, -EALREADY, "job %" PRIu64 " has already ended", record->id)
				: rc;
}

int jobs_answer_about(struct mover *m, const struct mover_request *r, struct wire *page, struct fault *f)
{
	struct answer a = {0};
	struct job_record record = {0};
	struct job_note note;
	int rc = errand(m, &(struct errand){.op = ERRAND_JOBS}, &a);

	if (rc == 0)
		rc = find_row(a.reply.items, r->id, &record) ? get_note(m, r->id, &a, &note) : -ENOENT;
	if (rc == -ENOENT)
		fault_set(f, rc, "there is no job %" PRIu64 " of a link; see sheen job list", r->id);
	else if (rc == 0 && !r->asker.privileged && r->asker.uid != note.asker.uid)
		rc = fault_set(f, -EPERM, "job %" PRIu64 " is another user's", r->id);
	else if (rc == 0 && r->op == MOVER_JOB)
		tell_status(m, &record, &note, page);
	else if (rc == 0 && r->op == MOVER_REPORT)
		rc = report_page(m, r->id, r->from, page->out);
	else if (rc == 0)
		rc = r->asker.read_only && record.kind != JOB_PREFETCH ? -EROFS : cancel(m, &record, f);
	answer_free(&a);
	return rc;
}

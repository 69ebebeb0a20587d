#include "cli/bucket_job.h"

#include "base/mem.h"
#include "base/sys.h"
#include "base/units.h"
#include "cli/job_client.h"
#include "cli/progress.h"
#include "cli/remarks.h"
#include "cli/report.h"

#include <errno.h>
#include <inttypes.h>

#define ASK_FIRST (2 * MILLISECOND)
#define ASK_EVERY (100 * MILLISECOND)

int bucket_job_fetch(const struct subject *s, uint64_t id, struct bucket_job *out, struct fault *f)
{
	struct buf page = {0};
	int rc = subject_ask(s, &(struct mover_request){.op = MOVER_JOB, .id = id}, &page, f);
	struct wire w = wire_reader(buf_slice(&page));

	out->status = (struct job_status){0};
	wire_job_status(&w, &out->status);
	if (rc == 0 && wire_end(&w) < 0)
		rc = subject_garbled(f);
	out->path.len = 0;
	/* A subject that has been deleted has no path. */
	if (rc == 0 && out->status.path.len)
		subject_localize(s, out->status.path, &out->path);
	out->status.path = (struct slice){0};
	buf_free(&page);
	return rc;
}

static void show_progress(const struct job_status *j)
{
	const struct tally *t = &j->tally;
	const char *kind = job_kind_name(j->record.kind);
	char size[UNITS_TEXT_SIZE];
	struct fault note;

	if (j->record.progress.note[0])
		fault_set(&note, 0, "%s", j->record.progress.note);
	else
		fault_set(&note, 0, "%" PRIu64 " files, %s", t->files, units_round(t->bytes, 1024, size));
	if (t->total_bytes)
		progress_show(kind, t->bytes, t->total_bytes, note.text);
	else
		progress_sweep(kind, note.text);
}

int bucket_job_await(const struct subject *s, uint64_t id, struct bucket_job *out, struct fault *f)
{
	int64_t pause = ASK_FIRST;
	int rc;

	while ((rc = bucket_job_fetch(s, id, out, f)) == 0 &&
	       out->status.record.progress.state == JOB_RUNNING) {
		show_progress(&out->status);
		clock_sleep(pause);
		pause = MIN(pause + pause / 4, ASK_EVERY);
	}
	progress_clear();
	return rc;
}

static const char *note_of(const struct job_status *j)
{
	return j->why.text[0] ? j->why.text : j->record.progress.note;
}

int bucket_job_verdict(const struct bucket_job *job, struct fault *f)
{
	const struct job_status *j = &job->status;
	uint64_t id = j->record.id;

	if (j->record.progress.state == JOB_CANCELLED)
		return fault_set(f, -ECANCELED, "job %" PRIu64 " was cancelled", id);
	if (j->why.text[0] ||
	    (j->record.progress.state != JOB_DONE && !j->tally.conflicts && !j->tally.failed))
		return fault_set(f, -EIO, "job %" PRIu64 " failed: %s", id, note_of(j));
	if (j->tally.failed)
		return fault_set(f, -EIO,
				 "job %" PRIu64 " failed on %" PRIu64
				 " of its files; mend what its report names, and run it again",
				 id, j->tally.failed);
	if (j->tally.conflicts)
		return fault_set(f, -EEXIST,
				 "job %" PRIu64 " failed with %" PRIu64
				 " in conflict; sheen export --force keeps what is here, and sheen import "
				 "--conflict overwrite-dirty what is in the bucket",
				 id, j->tally.conflicts);
	return 0;
}

static unsigned percent_of(const struct job_status *j)
{
	/* More may yet be found. */
	return j->record.progress.state == JOB_DONE
		       ? 100
		       : MIN(progress_percent(j->tally.bytes, j->tally.total_bytes), 99);
}

json_t *bucket_job_report(const struct bucket_job *job)
{
	const struct job_status *j = &job->status;
	json_t *report = job_report(&j->record);

	json_object_set_new(report, "percent", json_integer(percent_of(j)));
	json_object_set_new(report, "bytes", report_count(j->tally.bytes));
	json_object_set_new(report, "note", note_of(j)[0] ? report_text(note_of(j)) : json_null());
	json_object_set_new(report, "path",
			    job->path.len ? report_bytes(buf_slice(&job->path)) : json_null());
	json_object_set_new(report, "tally", tally_report(&j->tally));
	return report;
}

void bucket_job_print_summary(const struct bucket_job *job)
{
	const struct job_status *j = &job->status;

	printf("%s%s", job_kind_name(j->record.kind), job->path.len ? " " : "");
	report_print_name(buf_slice(&job->path));
	printf(": %s, ", job_state_name(j->record.progress.state));
	if (j->record.progress.state == JOB_RUNNING && j->tally.total_bytes)
		printf("%u%%, ", percent_of(j));
	if (j->record.kind == JOB_UNLINK)
		printf("%" PRIu64 " kept, %" PRIu64 " dropped", j->tally.files, j->tally.deleted);
	else
		tally_print(&j->tally);
	if (note_of(j)[0]) {
		fputs("; ", stdout);
		report_print_sentence(slice_of(note_of(j)));
	}
	putchar('\n');
}

struct showing {
	struct slice base;
	json_t *list; /* NULL for text */
	uint64_t count;
};

static bool show_remark(void *showing, const struct remark *r)
{
	struct showing *s = showing;

	s->count++;
	if (s->list) {
		json_array_append_new(s->list, remark_report(s->base, r));
		return true;
	}
	printf("  %-8s  ", remark_kind_name(r->kind));
	remark_print(s->base, r);
	return true;
}

static int print_job(const struct subject *s, const struct bucket_job *j, bool json, struct fault *f)
{
	const struct tally *t = &j->status.tally;
	struct showing showing = {buf_slice(&j->path), .list = json ? json_array() : NULL};
	uint64_t noted = t->skipped + t->conflicts + t->failed;

	if (!json) {
		printf("Job %" PRIu64 ", ", j->status.record.id);
		bucket_job_print_summary(j);
	}
	int rc = j->status.remarks ? remarks_of_job(s, j->status.record.id, show_remark, &showing, f) : 0;

	if (json) {
		json_t *report = bucket_job_report(j);

		json_object_set_new(report, "report", showing.list);
		report_print(report, true);
	} else if (rc == 0 && showing.count < noted && j->status.record.progress.state != JOB_RUNNING) {
		printf("  and %" PRIu64 " more, which the report does not hold\n", noted - showing.count);
	}
	return rc;
}

int bucket_job_show(const struct subject *s, uint64_t id, bool wait, bool json)
{
	struct bucket_job j = {0};
	struct fault f;
	int rc = (wait ? bucket_job_await : bucket_job_fetch)(s, id, &j, &f);

	if (rc == 0 && (rc = print_job(s, &j, json, &f)) == 0 && wait)
		rc = bucket_job_verdict(&j, &f);
	buf_free(&j.path);
	return rc < 0 ? cli_fail(CLI_FAILED, "%s", f.text) : 0;
}

static int launch(const char *path, const struct job_order *order, bool wait, bool json)
{
	struct subject s;
	struct fault f;
	uint64_t id = 0;
	int status = 0;

	if (subject_open_any(path, &s, &f) < 0)
		return cli_fail(CLI_FAILED, "%s", f.text);
	if (subject_ask_job(&s, &(struct mover_request){.op = MOVER_START, .order = *order}, &id, &f) < 0)
		status = cli_fail(CLI_FAILED, "%s: %s", path, f.text);
	else if (wait || json)
		status = bucket_job_show(&s, id, wait, json);
	else
		job_announce(s.mount.point, id);
	subject_close(&s);
	return status;
}

int bucket_job_command(struct job_command *c, int argc, char **argv)
{
	bool wait = false, json = false;
	struct fault f;

	for (int option; (option = cli_option(argc, argv, ":h", c->words, &f)) != -1;) {
		if (option == 'h')
			return cli_help(c->help);
		if (option == '?' || (option >= JOB_FIRST_OWN_OPTION && c->take(c, option, &f) < 0))
			return cli_fail(CLI_USAGE, "%s", f.text);
		wait |= option == JOB_OPTION_WAIT;
		json |= option == CLI_JSON;
	}
	if (argc - optind != 1)
		return cli_fail(CLI_USAGE,
				"give one path in a linked directory; sheen link list shows those");
	return launch(argv[optind], &c->order, wait, json);
}

#include "mover/reports.h"

#include "mover/spots.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define RUN_MAX (1 * MIB)
#define PUBLISHED_MAX (64 * MIB)

size_t remarks_fitting(struct slice remarks, size_t room, uint64_t *count)
{
	size_t length = 0;

	*count = 0;
	for (struct wire w = wire_reader(remarks); wire_more(&w); ++*count, length = remarks.len - w.left) {
		wire_remark(&w, &(struct remark){0});
		if (w.bad || remarks.len - w.left > room)
			break;
	}
	return length;
}

/* Each note is one page, under the number of its last remark. */
int report_store(struct mover *m, uint64_t job, struct slice remarks, uint64_t *count)
{
	struct buf run = {0};
	uint64_t some;
	int rc = 0;

	for (size_t length; rc == 0 && (length = remarks_fitting(remarks, MOVER_PAGE_MAX, &some)) > 0;) {
		*count += some;
		note_add(&run, (struct note){.first = NOTE_REPORT + job, .second = *count},
			 (struct slice){remarks.data, length});
		remarks = (struct slice){remarks.data + length, remarks.len - length};
		if (run.len >= RUN_MAX || !remarks.len) {
			rc = notes_put(m, buf_slice(&run));
			run.len = 0;
		}
	}
	buf_free(&run);
	return rc;
}

int report_page(struct mover *m, uint64_t job, uint64_t from, struct buf *page)
{
	struct answer a = {0};
	struct note n;
	uint64_t count;
	int rc = notes_page(m, (struct note){.first = NOTE_REPORT + job, .second = from}, true, &a);

	if (rc == 0 && note_next(&a, &n)) {
		struct wire w = wire_reader(
			(struct slice){n.value.data, remarks_fitting(n.value, MOVER_PAGE_MAX, &count)});

		for (; count > n.second - from; count--)
			wire_remark(&w, &(struct remark){0});
		buf_append(page, w.pos, w.left);
	}
	answer_free(&a);
	return rc;
}

static void add_quoted(struct buf *out, struct slice text)
{
	for (size_t i = 0; i < text.len; i++) {
		buf_append(out, text.data + i, 1);
		buf_append(out, "\"", text.data[i] == '"');
	}
}

struct table_text {
	struct buf text;
	struct slice subject;
};

/* Every path begins with a slash, so no spreadsheet takes one for a formula. */
static int add_lines(void *table, const struct note *n)
{
	struct table_text *t = table;
	struct remark r = {0};

	for (struct wire w = wire_reader(n->value); wire_more(&w) && t->text.len < PUBLISHED_MAX;) {
		wire_remark(&w, &r);
		if (w.bad)
			break;
		buf_append(&t->text, remark_kind_name(r.kind), strlen(remark_kind_name(r.kind)));
		buf_append(&t->text, ",\"", 2);
		add_quoted(&t->text, t->subject);
		buf_append(&t->text, "/", r.path.len || !t->subject.len);
		add_quoted(&t->text, r.path);
		buf_append(&t->text, "\",\"", 3);
		add_quoted(&t->text, r.reason);
		buf_append(&t->text, "\"\r\n", 3);
	}
	return 0;
}

void report_publish(struct task *t, struct link *l, const struct job_record *job)
{
	static const char heading[] = "result,path,reason\r\n";
	struct patience patience = {10 * SECOND, .context = NULL};
	struct bucket_url url;
	struct bucket *b = NULL;
	struct fault why = {0};
	struct place p;
	char key[128];
	int rc = place_find(t->mover, job->subject, &p);
	struct table_text table = {.subject = rc == 0 ? buf_slice(&p.path) : (struct slice){0}};

	buf_append(&table.text, heading, strlen(heading));
	(void)snprintf(key, sizeof(key), "%s-%" PRId64 "-job-%" PRIu64 "-%s.csv",
		       t->mover->config.admin.fs_name, job->started, job->id, job_kind_name(job->kind));
	if ((rc = notes_scan(t->mover, (struct note){.first = NOTE_REPORT + job->id}, true, add_lines,
			     &table)) == 0 &&
	    (rc = bucket_url_parse(l->record.settings.log_url, &url, &why)) == 0 &&
	    (rc = bucket_open(&url, l->record.access, &b, &why)) == 0)
		rc = bucket_put(b, &(struct object_write){.key = slice_of(key), .attrs.type = OBJECT_FILE},
				buf_slice(&table.text), &patience, &why);
	if (rc < 0)
		task_remark(t, REMARK_FAILED, &(struct spot){0}, (struct slice){0},
			    "this report could not be written to %s: %s", l->record.settings.log_url,
			    why.text[0] ? why.text : strerror(-rc));
	bucket_close(b);
	buf_free(&table.text);
	place_free(&p);
}

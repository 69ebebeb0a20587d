#include "cli/remarks.h"

#include "base/sys.h"
#include "base/units.h"
#include "cli/progress.h"
#include "cli/report.h"

#include <inttypes.h>

#define TAKER_HAS_ENOUGH 1

/* Adds to *count. */
static int take_page(struct wire *w, uint64_t *count, remark_taker *take, void *context, struct fault *f)
{
	for (; wire_more(w); ++*count) {
		struct remark r = {0};

		wire_remark(w, &r);
		if (!w->bad && !take(context, &r))
			return TAKER_HAS_ENOUGH;
	}
	return wire_end(w) < 0 ? subject_garbled(f) : 0;
}

int remarks_of_job(const struct subject *s, uint64_t id, remark_taker *take, void *context, struct fault *f)
{
	struct mover_request request = {.op = MOVER_REPORT, .id = id};
	struct buf page = {0};
	int rc = 0;

	while (rc == 0 && (rc = subject_ask(s, &request, &page, f)) == 0 && page.len) {
		struct wire w = wire_reader(buf_slice(&page));

		rc = take_page(&w, &request.from, take, context, f);
	}
	buf_free(&page);
	return rc < 0 ? rc : 0;
}

int remarks_of_survey(const struct subject *s, bool whole, remark_taker *take, void *context, struct fault *f)
{
	struct mover_request request = {
		.op = MOVER_SURVEY, .id = random_u64() | 1, .name = slice_of(whole ? "/" : "")};
	struct buf page = {0};
	uint64_t found = 0;
	int rc = 0;

	for (bool ended = false; rc == 0 && !ended; request.from++) {
		char note[48];

		fflush(stdout);
		snprintf(note, sizeof(note), "%" PRIu64 " unexported so far", found);
		progress_sweep("survey", note);
		rc = subject_ask(s, &request, &page, f);
		progress_clear();
		if (rc < 0)
			break;
		struct wire w = wire_reader(buf_slice(&page));

		wire_bool(&w, &ended);
		rc = take_page(&w, &found, take, context, f);
	}
	buf_free(&page);
	return rc < 0 ? rc : 0;
}

static struct buf path_of(struct slice base, const struct remark *r)
{
	struct buf path = {0};

	buf_append(&path, base.data, base.len);
	if (r->path.len && base.len && base.data[base.len - 1] != '/')
		buf_append(&path, "/", 1);
	buf_append(&path, r->path.data, r->path.len);
	return path;
}

void remark_print(struct slice base, const struct remark *r)
{
	struct buf path = path_of(base, r);

	report_print_name(buf_slice(&path));
	fputs(": ", stdout);
	report_print_sentence(r->reason);
	putchar('\n');
	buf_free(&path);
}

json_t *remark_report(struct slice base, const struct remark *r)
{
	struct buf path = path_of(base, r);
	json_t *j = json_pack("{ss so so so}", "kind", remark_kind_name(r->kind), "path",
			      report_bytes(buf_slice(&path)), "reason", report_bytes(r->reason), "size",
			      report_count(r->size));

	buf_free(&path);
	return j;
}

json_t *tally_report(const struct tally *t)
{
	return json_pack("{so so so so so so so so}", "seen", report_count(t->seen), "files",
			 report_count(t->files), "bytes", report_count(t->bytes), "total_bytes",
			 report_count(t->total_bytes), "deleted", report_count(t->deleted), "skipped",
			 report_count(t->skipped), "conflicts", report_count(t->conflicts), "failed",
			 report_count(t->failed));
}

static void print_count(uint64_t n, const char *what)
{
	if (n)
		printf(", %" PRIu64 " %s", n, what);
}

void tally_print(const struct tally *t)
{
	char size[UNITS_TEXT_SIZE];

	printf("%" PRIu64 " file%s, %s%s", t->files, t->files == 1 ? "" : "s",
	       units_round(t->bytes, 1024, size), t->bytes <= 1024 ? " bytes" : "");
	print_count(t->deleted, "deleted");
	print_count(t->skipped, "skipped");
	print_count(t->conflicts, t->conflicts == 1 ? "conflict" : "conflicts");
	print_count(t->failed, "failed");
}

#include "base/units.h"
#include "cli/cli.h"
#include "cli/job_client.h"
#include "cli/overview.h"
#include "cli/report.h"

#include <inttypes.h>
#include <string.h>
#include <time.h>

static const char help[] =
	"Usage: sheen job list [--json] [PATH]\n"
	"       sheen job show|wait|cancel [--json] [PATH] ID\n"
	"\n"
	"Repairs, scrubs, drains, rebalances and lfs migrate --background are jobs. The metadata server\n"
	"keeps them, so they go on after a restart. PATH is in a mount, and may be left out if only one\n"
	"file system is mounted.\n"
	"\n"
	"  list    the jobs that are running, and the latest that have ended\n"
	"  show    one job, and the files whose data it could read from no copy\n"
	"  wait    the same, once it has ended; fails unless it is done\n"
	"  cancel  stop it; what it has moved stays moved. Needs the admin key\n"
	"\n"
	"Example:\n"
	"  sheen job wait /mnt/sheen 7\n";

static void print_line(const struct job_record *j)
{
	char when[32] = "";
	struct tm tm;

	if (localtime_r(&(time_t){j->started}, &tm))
		strftime(when, sizeof(when), "%Y-%m-%d %H:%M:%S", &tm);
	printf("%-5" PRIu64 " %-20s ", j->id, when);
	job_print_summary(j);
}

static int list(const char *point, bool json)
{
	struct buf all = {0};
	struct fault f;
	int rc = job_fetch_all(point, &all, &f);
	json_t *report = rc == 0 && json ? json_array() : NULL;

	if (rc == 0 && !json)
		printf("%-5s %-20s %s\n", "ID", "STARTED", "JOB");
	for (size_t at = 0; rc == 0 && at < all.len; at += sizeof(struct job_record)) {
		const struct job_record *j = (const void *)(all.data + at);

		if (json)
			json_array_append_new(report, job_report(j));
		else
			print_line(j);
	}
	if (report)
		report_print(report, true);
	buf_free(&all);
	return rc < 0 ? cli_fail(CLI_FAILED, "%s", f.text) : 0;
}

static int run(const char *action, char **operands, int count, bool json)
{
	bool listing = strcmp(action, "list") == 0, cancelling = strcmp(action, "cancel") == 0;
	const char *path = NULL;
	struct mountinfo mount;
	struct fault f;
	int64_t id = 0;

	if (!listing && !cancelling && strcmp(action, "show") != 0 && strcmp(action, "wait") != 0)
		return cli_fail(CLI_USAGE, "'%s' is not list, show, wait or cancel", action);
	for (int i = count - 1; i >= 0; i--) {
		if (!listing && !id && units_parse_number(operands[i], 1, INT64_MAX, &id))
			continue;
		if (path)
			return cli_fail(CLI_USAGE, "unexpected argument '%s'; see sheen job --help", path);
		path = operands[i];
	}
	if (!listing && !id)
		return cli_fail(CLI_USAGE, "give a job's number; sheen job list shows them");
	if (overview_find_mount(path, &mount, &f) < 0 ||
	    (cancelling && job_cancel(mount.point, (uint64_t)id, &f) < 0))
		return cli_fail(CLI_FAILED, "%s", f.text);
	return listing ? list(mount.point, json)
		       : job_show(mount.point, (uint64_t)id, strcmp(action, "wait") == 0, json);
}

int cmd_job(int argc, char **argv)
{
	static const struct option words[] = {
		{"json", no_argument, NULL, CLI_JSON}, {"help", no_argument, NULL, 'h'}, {0}};
	bool json = false;
	struct fault f;
	int option;

	while ((option = cli_option(argc, argv, ":h", words, &f)) == CLI_JSON)
		json = true;
	if (option != -1)
		return option == 'h' ? cli_help(help) : cli_fail(CLI_USAGE, "%s", f.text);
	if (optind == argc)
		return cli_fail(CLI_USAGE, "give list, show, wait or cancel; see sheen job --help");
	return run(argv[optind], argv + optind + 1, argc - optind - 1, json);
}

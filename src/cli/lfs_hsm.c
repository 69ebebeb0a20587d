/* The hsm_ subcommands of lfs, in which a file's archive is its link's bucket. */
#include "base/mem.h"
#include "base/units.h"
#include "cli/lfs.h"
#include "cli/subject.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static const char help[] =
	"Usage: lfs hsm_state|hsm_action FILE...\n"
	"       lfs hsm_archive [--archive N] [--filelist LIST] FILE...\n"
	"       lfs hsm_restore|hsm_release|hsm_remove|hsm_cancel [--filelist LIST] FILE...\n"
	"       lfs hsm_set|hsm_clear FLAG... FILE...\n"
	"\n"
	"A file's archive is the bucket that its directory is linked to, and its archive_id is that link's\n"
	"number. None of these recurses; sheen export, prefetch and release do.\n"
	"\n"
	"  hsm_state    show the flags\n"
	"  hsm_action   show the request that is waiting or running\n"
	"  hsm_archive  send to the bucket; returns at once\n"
	"  hsm_restore  load the data; returns at once\n"
	"  hsm_release  free the data, which the bucket must have\n"
	"  hsm_remove   delete the object, and keep the file; returns at once\n"
	"  hsm_cancel   withdraw a request\n"
	"\n"
	"  -a, --archive N      fail unless the link's number is N\n"
	"  -l, --filelist LIST  a file with one more path on each line\n"
	"\n"
	"FLAG is -r or --norelease, -a or --noarchive, -d or --dirty; and for root -e or --exists,\n"
	"-A or --archived, -l or --lost. hsm_set also takes -i or --archive-id N.\n"
	"\n"
	"Example:\n"
	"  find /mnt/sheen/data -type f -print0 | xargs -0 -n 1000 lfs hsm_restore\n";

/* In the order in which Lustre prints them. */
static const struct {
	uint8_t bit;
	char letter;
	const char *word;
} flags[] = {
	{HSM_RELEASED, 0, "released"},
	{HSM_EXISTS, 'e', "exists"},
	{HSM_DIRTY, 'd', "dirty"},
	{HSM_ARCHIVED, 'A', "archived"},
	{HSM_NORELEASE, 'r', "never_release"},
	{HSM_NOARCHIVE, 'a', "never_archive"},
	{HSM_LOST, 'l', "lost_from_hsm"},
};

static const char *const action_names[HSM_ACTIONS] = {
	[HSM_LOOK] = "NOOP",	   [HSM_ARCHIVE] = "ARCHIVE", [HSM_RESTORE] = "RESTORE",
	[HSM_RELEASE] = "RELEASE", [HSM_REMOVE] = "REMOVE",   [HSM_CANCEL] = "CANCEL",
	[HSM_SET] = "NOOP",
};

static const struct option looking_words[] = {{"help", no_argument, NULL, 'h'}, {0}};
static const struct option request_words[] = {{"archive", required_argument, NULL, 'a'},
					      {"filelist", required_argument, NULL, 'l'},
					      {"data", required_argument, NULL, 'D'},
					      {"help", no_argument, NULL, 'h'},
					      {0}};
static const struct option flag_words[] = {{"norelease", no_argument, NULL, 'r'},
					   {"noarchive", no_argument, NULL, 'a'},
					   {"dirty", no_argument, NULL, 'd'},
					   {"exists", no_argument, NULL, 'e'},
					   {"archived", no_argument, NULL, 'A'},
					   {"lost", no_argument, NULL, 'l'},
					   {"archive-id", required_argument, NULL, 'i'},
					   {"help", no_argument, NULL, 'h'},
					   {0}};

static void print_state(const char *path, const struct hsm_status *s)
{
	printf("%s: (0x%08x)", path, s->flags);
	for (size_t i = 0; i < COUNT_OF(flags); i++)
		if (s->flags & flags[i].bit)
			printf(" %s", flags[i].word);
	if (s->archive_id)
		printf(", archive_id:%u", s->archive_id);
	putchar('\n');
}

static void print_action(const char *path, const struct hsm_status *s)
{
	printf("%s: %s", path, action_names[s->action]);
	if (s->running && (s->action == HSM_ARCHIVE || s->action == HSM_RESTORE))
		printf(" running (%" PRIu64 " bytes moved)", s->moved);
	else if (s->action != HSM_LOOK)
		printf(" %s (from 0 to EOF)", s->running ? "running" : "waiting");
	putchar('\n');
}

static const struct verb {
	const char *word;
	uint8_t action;
	void (*print)(const char *path, const struct hsm_status *s);
} verbs[] = {
	{"hsm_state", HSM_LOOK, print_state}, {"hsm_action", HSM_LOOK, print_action},
	{"hsm_archive", HSM_ARCHIVE, NULL},   {"hsm_restore", HSM_RESTORE, NULL},
	{"hsm_release", HSM_RELEASE, NULL},   {"hsm_remove", HSM_REMOVE, NULL},
	{"hsm_cancel", HSM_CANCEL, NULL},     {"hsm_set", HSM_SET, NULL},
	{"hsm_clear", HSM_SET, NULL},
};

struct errand {
	const struct verb *verb;
	struct mover_request request;
	const char *list; /* or NULL */
	int status;	  /* of the first failure */
};

static int take_archive_id(struct errand *e, bool allowed, struct fault *f)
{
	int64_t n;

	if (!allowed)
		return fault_set(f, -EINVAL, "only hsm_archive and hsm_set take an archive's number");
	if (!units_parse_number(optarg, 0, UINT32_MAX, &n))
		return fault_set(f, -EINVAL, "'%s' is not an archive's number; sheen link list shows them",
				 optarg);
	e->request.archive_id = (uint32_t)n;
	return 0;
}

static int take_flag(struct errand *e, int option, struct fault *f)
{
	bool setting = strcmp(e->verb->word, "hsm_set") == 0;

	for (size_t i = 0; i < COUNT_OF(flags); i++)
		if (flags[i].letter == option)
			*(setting ? &e->request.set : &e->request.clear) |= flags[i].bit;
	return option == 'i' ? take_archive_id(e, setting, f) : 0;
}

static int take_request_option(struct errand *e, int option, struct fault *f)
{
	/* Lustre hands --data to the copy tool, which is free to ignore it. */
	if (option == 'D')
		cli_fail(0, "warning: --data has no effect, as Sheen runs no copy tool");
	e->list = option == 'l' ? optarg : e->list;
	return option == 'a' ? take_archive_id(e, e->verb->action == HSM_ARCHIVE, f) : 0;
}

/* Returns 1 for --help. */
static int parse(int argc, char **argv, struct errand *e, struct fault *f)
{
	const struct mover_request *r = &e->request;
	bool flagging = r->action == HSM_SET, looking = r->action == HSM_LOOK;
	const char *letters = flagging ? ":radeAli:h" : looking ? ":h" : ":a:l:D:h";
	const struct option *words = flagging ? flag_words : looking ? looking_words : request_words;

	for (int option; (option = cli_option(argc, argv, letters, words, f)) != -1;) {
		if (option == 'h')
			return 1;
		if (option == '?' || (flagging ? take_flag : take_request_option)(e, option, f) < 0)
			return -EINVAL;
	}
	if (flagging && !r->set && !r->clear && !r->archive_id)
		return fault_set(f, -EINVAL, "give a flag, such as --norelease; see lfs %s --help", argv[0]);
	return optind < argc || e->list ? 0 : fault_set(f, -EINVAL, "give at least one file");
}

static int ask(const struct errand *e, const char *path, struct fault *f)
{
	struct hsm_status status = {0};
	struct buf page = {0};
	struct subject s;
	int rc = subject_open(path, &s, f);

	if (rc < 0)
		return rc;
	rc = subject_ask(&s, &e->request, &page, f);
	subject_close(&s);
	struct wire w = wire_reader(buf_slice(&page));

	wire_hsm_status(&w, &status);
	buf_free(&page);
	if (rc == 0 && wire_end(&w) < 0)
		rc = subject_garbled(f);
	if (rc == 0 && e->verb->print)
		e->verb->print(path, &status);
	return rc;
}

/* Returns whether to go on. As in Lustre, those that print stop at a failure. */
static bool visit(struct errand *e, const char *path)
{
	struct fault f;
	int rc = ask(e, path, &f);

	if (rc < 0)
		e->status = cli_fail(e->status ?: -rc, "%s: %s", path, f.text);
	return rc == 0 || !e->verb->print;
}

static void visit_listed(struct errand *e, FILE *list)
{
	char *line = NULL;
	size_t size = 0;

	for (ssize_t len; (len = getline(&line, &size, list)) > 0;) {
		line[len - (line[len - 1] == '\n')] = '\0';
		if (line[0])
			visit(e, line);
	}
	if (ferror(list))
		e->status = cli_fail(errno, "cannot read %s: %s", e->list, strerror(errno));
	free(line);
}

int lfs_hsm(int argc, char **argv)
{
	struct errand e = {verbs, .request.op = MOVER_HSM};
	struct fault f;

	while (e.verb < verbs + COUNT_OF(verbs) - 1 && strcmp(e.verb->word, argv[0]) != 0)
		e.verb++;
	e.request.action = e.verb->action;
	int rc = parse(argc, argv, &e, &f);

	if (rc != 0)
		return rc > 0 ? cli_help(help) : cli_fail(LFS_USAGE, "%s", f.text);
	FILE *list = e.list ? fopen(e.list, "re") : NULL;

	if (e.list && !list)
		return cli_fail(errno, "cannot read %s: %s", e.list, strerror(errno));
	while (optind < argc && visit(&e, argv[optind]))
		optind++;
	if (list) {
		visit_listed(&e, list);
		fclose(list);
	}
	return e.status;
}

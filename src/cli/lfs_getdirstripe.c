#include "cli/lfs.h"
#include "cli/report.h"
#include "cli/vigil.h"
#include "mount/control_call.h"

#include <errno.h>
#include <fts.h>
#include <string.h>
#include <sys/stat.h>

static const char help[] =
	"Usage: lfs getdirstripe [OPTIONS] DIR...\n"
	"\n"
	"Shows which MDT has each directory, as lmv_stripe_offset.\n"
	"\n"
	"  -D, --default    where its new subdirectories go instead; -1 is every MDT in turn\n"
	"  -r, --recursive  every directory below it too\n"
	"  -y, --yaml       as YAML\n"
	"      --json       both, as one JSON object per line\n"
	"\n"
	"One of these prints the bare value, and several print labels too:\n"
	"  -m, -i, --mdt-index    -c, --mdt-count    -H, --mdt-hash\n"
	"\n"
	"Example:\n"
	"  lfs getdirstripe -m /mnt/sheen/datasets\n";

static const struct option words[] = {
	{"mdt-index", no_argument, NULL, 'm'},
	{"mdt-count", no_argument, NULL, 'c'},
	{"mdt-hash", no_argument, NULL, 'H'},
	{"default", no_argument, NULL, 'D'},
	{"recursive", no_argument, NULL, 'r'},
	{"yaml", no_argument, NULL, 'y'},
	{"json", no_argument, NULL, CLI_JSON},
	{"help", no_argument, NULL, 'h'},
	{0},
};

enum { COUNT, OFFSET, HASH, FIELDS };

struct style {
	unsigned fields; /* a bit each; 0 for all */
	bool of_default, recursive, yaml, json;
};

static void print_fields(const struct style *s, const struct attr *a)
{
	static const char *const labels[FIELDS] = {"lmv_stripe_count", "lmv_stripe_offset", "lmv_hash_type"};
	bool chosen = s->of_default && (a->ino == INO_ROOT || attr_spreading(a) != SPREAD_DEFAULT);
	const char *values[FIELDS] = {chosen ? "1" : "0", NULL, "none"};
	unsigned left = s->fields ? s->fields : (1U << FIELDS) - 1;
	char offset[16];

	(void)snprintf(offset, sizeof(offset), "%d",
		       s->of_default ? attr_subdirectory_mdt(a) : (int)mdt_of(a->ino));
	values[OFFSET] = offset;
	for (unsigned i = 0; i < FIELDS; i++) {
		if (!(left >> i & 1))
			continue;
		if (s->yaml || __builtin_popcount(s->fields) != 1)
			printf("%s: ", labels[i]);
		printf("%s%c", values[i], s->yaml || left >> i == 1 ? '\n' : ' ');
	}
}

static int show(const struct style *s, const char *path, struct fault *f)
{
	struct control_stripes stripes;
	const struct attr *a = &stripes.attr;
	int rc = control_get_layout(path, &stripes, f);

	if (rc < 0)
		return rc;
	if (s->json) {
		report_print(json_pack("{so si si}", "path", report_text(path), "mdt", (int)mdt_of(a->ino),
				       "subdirectories_mdt", attr_subdirectory_mdt(a)),
			     false);
		return 0;
	}
	if (s->recursive) {
		report_print_name(slice_of(path));
		putchar('\n');
	}
	print_fields(s, a);
	return 0;
}

static int show_operand(const struct style *s, char *path, int status)
{
	struct mountinfo mount;
	struct fault f;
	dev_t device = 0;
	int rc = vigil_find_mount(path, &mount, &f);

	if (rc < 0)
		return cli_fail(status ? status : -rc, "%s: %s", path, f.text);
	FTS *tree =
		fts_open((char *[]){path, NULL}, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR | FTS_XDEV, NULL);

	if (!tree)
		return cli_fail(status ? status : errno, "%s: %m", path);
	for (FTSENT *e; (e = fts_read(tree));) {
		device = e->fts_level ? device : e->fts_dev;
		if (e->fts_errno)
			rc = fault_set(&f, -e->fts_errno, "%s", strerror(e->fts_errno));
		else if (e->fts_info == FTS_D)
			rc = e->fts_dev == device ? show(s, e->fts_path, &f) : 0;
		else if (e->fts_level == 0 && e->fts_info != FTS_DP)
			rc = fault_set(&f, -ENOTDIR, "not a directory; lfs getstripe -m shows a file's MDT");
		else
			continue;
		if (rc < 0)
			status = cli_fail(status ? status : -rc, "%s: %s", e->fts_path, f.text);
		if (!s->recursive)
			break;
	}
	fts_close(tree);
	return status;
}

int lfs_getdirstripe(int argc, char **argv)
{
	struct style s = {0};
	int option, status = 0;
	struct fault f;

	while ((option = cli_option(argc, argv, ":micHDryh", words, &f)) != -1) {
		if (option == '?' || option == 'h')
			return option == 'h' ? cli_help(help) : cli_fail(LFS_USAGE, "%s", f.text);
		s.fields |= (unsigned)(option == 'c') << COUNT |
			    (unsigned)(option == 'm' || option == 'i') << OFFSET |
			    (unsigned)(option == 'H') << HASH;
		s.of_default |= option == 'D';
		s.recursive |= option == 'r';
		s.yaml |= option == 'y';
		s.json |= option == CLI_JSON;
	}
	if (s.json && (s.fields || s.of_default || s.yaml))
		return cli_fail(LFS_USAGE, "--json shows everything; it goes only with -r");
	if (optind == argc)
		return cli_fail(LFS_USAGE, "give a directory; see lfs getdirstripe --help");
	for (int i = optind; i < argc; i++)
		status = show_operand(&s, argv[i], status);
	return status;
}

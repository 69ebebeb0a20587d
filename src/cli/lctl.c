#include "base/mem.h"
#include "cli/lfs.h"
#include "cli/params.h"
#include "cli/report.h"

#include <errno.h>
#include <fnmatch.h>
#include <string.h>

static const char help[] =
	"Usage: lctl get_param [-n|-N] [-R] [--json] PATTERN...\n"
	"       lctl set_param [-n] PATTERN=VALUE...\n"
	"       lctl list_param [-F] [-R] [--json] PATTERN...\n"
	"       lctl pool_new|pool_add|pool_remove|pool_destroy|pool_list ...    (each takes --help)\n"
	"\n"
	"Shows and changes the tunables of this node's mounts, by Lustre's names. A change lasts until the\n"
	"unmount, and is for root or the mount's owner. One that means nothing in Sheen says so, and succeeds.\n"
	"max_cached_mb is the client's own memory; the kernel alone sizes the page cache.\n"
	"\n"
	"  -n, --no-name    only the values; set_param prints nothing\n"
	"  -N, --only-name  only the names\n"
	"  -F, --classify   end a name with = if it can be set, or / if it leads to others\n"
	"  -R, --recursive  and everything below each match\n"
	"      --json       as one JSON object; not for set_param\n"
	"\n"
	"Example:\n"
	"  lctl list_param -R llite\n"
	"  lctl get_param 'llite.*.max_read_ahead_mb'\n"
	"  lctl set_param 'llite.*.max_read_ahead_mb=128' 'ldlm.namespaces.*.lru_size=clear'\n";

static const struct option words[] = {
	{"no-name", no_argument, NULL, 'n'},   {"only-name", no_argument, NULL, 'N'},
	{"classify", no_argument, NULL, 'F'},  {"recursive", no_argument, NULL, 'R'},
	{"json", no_argument, NULL, CLI_JSON}, {"permanent", no_argument, NULL, 'P'},
	{"help", no_argument, NULL, 'h'},      {0},
};

enum action { GET, SET, LIST };

struct lctl {
	enum action action;
	bool unanswered; /* some mount could not be asked, which has been said */
	bool no_name, classify, recursive;
	json_t *json;
	struct param_mount *mounts, *mount;
	size_t mount_count;
	char pattern[PARAM_NAME_SIZE]; /* with slashes, which a star does not match, for dots */
	const char *value;
	const struct param *noted; /* one note is enough for all its devices */
	unsigned matches;
	int status;
};

static void dots_to_slashes(const char *name, size_t length, char out[PARAM_NAME_SIZE])
{
	snprintf(out, PARAM_NAME_SIZE, "%.*s", (int)length, name);
	for (char *dot = out; (dot = strchr(dot, '.'));)
		*dot = '/';
}

static void note(struct lctl *l, const char *name, const struct param *p, int rc, const struct fault *f)
{
	if (rc < 0 && !l->status)
		l->status = -rc;
	if (l->noted != p)
		cli_fail(0, "%s: %s", name, f->text);
	l->noted = p;
}

static void list(struct lctl *l, const char *name, const struct param *p)
{
	if (l->json)
		json_object_set_new(l->json, name, json_string(p ? "parameter" : "directory"));
	else
		printf("%s%s\n", name, !l->classify ? "" : p ? "=" : "/");
}

static void get(struct lctl *l, const char *name, const struct param *p)
{
	char text[256];
	struct fault why;
	bool has_value = param_value(l->mount, p, text, sizeof(text), &why);

	if (!has_value)
		note(l, name, p, 0, &why);
	if (l->json)
		json_object_set_new(l->json, name, has_value ? json_string(text) : json_null());
	else if (has_value && l->no_name)
		puts(text);
	else if (has_value)
		printf("%s=%s%s\n", name, strchr(text, '\n') ? "\n" : "", text);
}

static void set(struct lctl *l, const char *name, const struct param *p)
{
	struct fault f;
	int rc = param_set(l->mount, p, l->value, &f);

	if (f.text[0])
		note(l, name, p, rc, &f);
	else if (!l->no_name)
		printf("%s=%s\n", name, l->value);
}

static void visit(void *context, const char *name, const struct param *p)
{
	struct lctl *l = context;
	char path[PARAM_NAME_SIZE];
	bool common = !strchr(name, '-'); /* to every mount */

	dots_to_slashes(name, strlen(name), path);
	if (fnmatch(l->pattern, path, FNM_PATHNAME | (l->recursive ? FNM_LEADING_DIR : 0)) != 0 ||
	    (!p && l->action != LIST) || (common && l->mount != l->mounts))
		return;
	l->matches++;
	(l->action == LIST ? list : l->action == GET ? get : set)(l, name, p);
}

/* The one parameter that needs no mount. */
static void visit_version(struct lctl *l)
{
	static const char name[] = "version";

	if (fnmatch(l->pattern, name, 0) != 0)
		return;
	l->matches++;
	if (l->action == SET)
		l->status = cli_fail(l->status ? l->status : EACCES, "version cannot be set");
	else if (l->json)
		json_object_set_new(l->json, name,
				    json_string(l->action == LIST ? "parameter" : SHEEN_VERSION));
	else if (l->action == LIST)
		puts(name);
	else
		puts(l->no_name ? SHEEN_VERSION : "version=" SHEEN_VERSION);
}

static void apply(struct lctl *l, const char *pattern, size_t length)
{
	dots_to_slashes(pattern, length, l->pattern);
	l->matches = 0;
	l->noted = NULL;
	for (l->mount = l->mounts; l->mount < l->mounts + l->mount_count; l->mount++)
		params_each(l->mount, visit, l);
	visit_version(l);
	if (!l->matches && (l->mount_count || !l->unanswered))
		l->status = cli_fail(l->status ? l->status : ENOENT,
				     "param_path '%.*s': No such file or directory; %s", (int)length, pattern,
				     l->mount_count ? "lctl list_param -R '*' lists the names"
						    : "no Sheen file system is mounted");
}

static bool add_mount(const struct mountinfo *info, void *context)
{
	struct lctl *l = context;
	struct param_mount m = {.info = *info};
	struct mountinfo top;
	struct fault f;
	int rc;

	for (size_t i = 0; i < l->mount_count; i++)
		if (strcmp(l->mounts[i].info.device, info->device) == 0)
			return false;
	/* A path may lead to another mount, which covers this one. */
	if (!mountinfo_is_sheen(info) || mountinfo_of(info->point, &top) < 0 || top.id != info->id)
		return false;
	if ((rc = control_status(info->point, &m.status, &f)) == 0 &&
	    (rc = control_tuning(info->point, &m.tuning, &f)) == 0) {
		l->mounts = mem_resize(l->mounts, l->mount_count + 1, sizeof(m));
		l->mounts[l->mount_count++] = m;
	} else if (rc != -EACCES) {
		l->status = cli_fail(-rc, "%s: %s", info->point, f.text);
		l->unanswered = true;
	}
	return false;
}

/* Returns 1 for --help. */
static int parse(int argc, char **argv, struct lctl *l, bool *json, struct fault *f)
{
	static const char *const allowed[] = {[GET] = "nNFR", [SET] = "n", [LIST] = "FR"};
	enum action action = l->action;
	int option;

	while ((option = cli_option(argc, argv, ":nNFRPh", words, f)) != -1) {
		if (option == '?' || option == 'h')
			return option == 'h' ? 1 : -EINVAL;
		if (option == 'P')
			return fault_set(f, -EINVAL, "-P is not supported; run set_param after each mount");
		if (option == CLI_JSON ? action == SET : !strchr(allowed[action], option))
			return fault_set(f, -EINVAL, "'%s' is for another subcommand; see lctl --help",
					 argv[optind - 1]);
		l->action = option == 'N' ? LIST : l->action;
		l->no_name |= option == 'n';
		l->classify |= option == 'F';
		l->recursive |= option == 'R';
		*json |= option == CLI_JSON;
	}
	/* Lustre also takes a value as the next argument. */
	for (int i = optind; action == SET && i < argc; i++)
		if (!strchr(argv[i], '=') && ++i == argc)
			return fault_set(f, -EINVAL, "'%s' has no value; write NAME=VALUE", argv[i - 1]);
	return optind < argc ? 0 : fault_set(f, -EINVAL, "give a name, such as 'llite.*.max_cached_mb'");
}

static int run(int argc, char **argv, enum action action)
{
	struct lctl l = {.action = action};
	struct mountinfo info;
	bool json = false;
	struct fault f;
	int rc = parse(argc, argv, &l, &json, &f);

	if (rc != 0)
		return rc > 0 ? cli_help(help) : cli_fail(LFS_USAGE, "%s", f.text);
	if ((rc = mountinfo_search(add_mount, &l, &info)) < 0)
		return cli_fail(-rc, "cannot read the mount table; mount /proc");
	l.json = json ? json_object() : NULL;
	for (int i = optind; i < argc; i++) {
		const char *pattern = argv[i];
		size_t length = strcspn(pattern, action == SET ? "=" : "");

		if (action == SET)
			l.value = pattern[length] ? pattern + length + 1 : argv[++i];
		apply(&l, pattern, length);
	}
	if (json)
		report_print(l.json, true);
	free(l.mounts);
	return l.status;
}

int cmd_lctl(int argc, char **argv)
{
	static const char *const names[] = {
		[GET] = "lctl get_param", [SET] = "lctl set_param", [LIST] = "lctl list_param"};

	cli_set_name("lctl");
	if (argc < 2) {
		fputs(help, stderr);
		return LFS_USAGE;
	}
	if (!strcmp(argv[1], "--help") || !strcmp(argv[1], "-h") || !strcmp(argv[1], "help"))
		return cli_help(help);
	if (!strcmp(argv[1], "--version"))
		return cli_help("lctl (Sheen) " SHEEN_VERSION "\n");
	if (strncmp(argv[1], "pool_", strlen("pool_")) == 0)
		return lfs_pool(argc - 1, argv + 1);
	for (enum action action = GET; action <= LIST; action++) {
		if (strcmp(argv[1], strchr(names[action], ' ') + 1) == 0) {
			cli_set_name(names[action]);
			return run(argc - 1, argv + 1, action);
		}
	}
	return cli_fail(
		LFS_UNKNOWN_COMMAND,
		"'%s' is unknown or not supported; Sheen has get_param, set_param, list_param and pool_*",
		argv[1]);
}

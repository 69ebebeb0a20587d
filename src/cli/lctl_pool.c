/* Scripts parse the lists, so their form is Lustre's. */
#include "base/mem.h"
#include "cli/lfs.h"
#include "cli/overview.h"
#include "cli/report.h"

#include <errno.h>
#include <string.h>

static const char help[] =
	"Usage: lctl pool_new FS.POOL\n"
	"       lctl pool_add FS.POOL TARGET...\n"
	"       lctl pool_remove FS.POOL TARGET...\n"
	"       lctl pool_destroy FS.POOL\n"
	"       lctl pool_list [--json] FS[.POOL] | PATH        (also as lfs pool_list)\n"
	"\n"
	"A pool is a named set of targets, which lfs setstripe -p gives new data to. Changing one moves no\n"
	"data. TARGET is an index, a name such as OST000a, or a hexadecimal range such as OST[0-3,8-e/2].\n"
	"FS must be mounted here; changes need a mount made with the admin key, and root or its owner.\n"
	"\n"
	"Example:\n"
	"  lctl pool_new sheen.flash && lctl pool_add sheen.flash 'OST[0-3]'\n";

struct pool_order {
	char fs[FS_NAME_SIZE], pool[POOL_NAME_SIZE];
	char point[PATH_MAX];
	uint8_t fs_id[FS_ID_SIZE];
	bool admin, ambiguous;
};

/* Prefers a mount that may make changes. */
static bool consider(const struct mountinfo *m, void *order)
{
	struct pool_order *o = order;
	struct control_status status;

	if (!mountinfo_is_sheen(m) || control_status(m->point, &status, NULL) < 0 ||
	    strcmp(status.client.fs_name, o->fs) != 0)
		return false;
	o->ambiguous |= o->point[0] && memcmp(o->fs_id, status.fs_id, FS_ID_SIZE) != 0;
	if (o->admin)
		return false;
	memcpy(o->point, m->point, sizeof(o->point));
	memcpy(o->fs_id, status.fs_id, FS_ID_SIZE);
	o->admin = !m->read_only && status.client.connected &&
		   control_admin(m->point, &(struct admin_request){.op = ADMIN_CLIENTS}, NULL, NULL) == 0;
	return false;
}

static int find_by_path(const char *path, struct pool_order *o, struct fault *f)
{
	struct control_status status;
	struct mountinfo mount;
	int rc = overview_find_mount(path, &mount, f);

	if (rc < 0 || (rc = control_status(mount.point, &status, f)) < 0)
		return rc;
	memcpy(o->point, mount.point, sizeof(o->point));
	memcpy(o->fs, status.client.fs_name, sizeof(o->fs));
	return 0;
}

static int find_by_name(const char *name, bool needs_pool, struct pool_order *o, struct fault *f)
{
	size_t length = strcspn(name, ".");
	const char *pool = name + length + (name[length] != '\0');
	struct mountinfo mount;

	snprintf(o->fs, sizeof(o->fs), "%.*s", (int)length, name);
	if (length >= sizeof(o->fs) || !fs_name_valid(o->fs) ||
	    ((needs_pool || name[length]) && !pool_name_valid(pool)))
		return fault_set(f, -EINVAL,
				 "'%.300s' is not FS.POOL; a pool's name is 1 to 15 letters, digits, - and _",
				 name);
	if (!strcmp(pool, "none") || !strcmp(pool, "ignore") || !strcmp(pool, "inherit"))
		return fault_set(f, -EINVAL,
				 "'%s' has a meaning of its own to lfs setstripe -p; choose another name",
				 pool);
	snprintf(o->pool, sizeof(o->pool), "%s", pool);
	if (control_find_mount(".", &mount, NULL) == 0 && !consider(&mount, o) && o->admin)
		return 0;
	if (mountinfo_search(consider, o, &mount) < 0 || !o->point[0])
		return fault_set(f, -ENOENT, "no file system called '%s' is mounted here; mount it first",
				 o->fs);
	return o->ambiguous
		       ? fault_set(
				 f, -EINVAL,
				 "two file systems called '%s' are mounted here; run this inside the one that you mean",
				 o->fs)
		       : 0;
}

static bool take_hex(const char **text, uint32_t *out)
{
	size_t digits = strspn(*text, "0123456789abcdefABCDEF");

	*out = (uint32_t)strtoul(*text, NULL, 16);
	*text += digits;
	return digits >= 1 && digits <= 4 && *out < TARGETS_MAX;
}

static bool choose_targets(const char *text, bool chosen[TARGETS_MAX])
{
	const char *at = strstr(text, "OST[");
	uint32_t first, last, step;

	if (!at)
		return overview_parse_target(text, &first) && (chosen[first] = true);
	at += strlen("OST");
	do {
		at++;
		if (!take_hex(&at, &first))
			return false;
		last = first;
		step = 1;
		if ((*at == '-' && (at++, !take_hex(&at, &last))) ||
		    (*at == '/' && (at++, !take_hex(&at, &step))) || last < first || step == 0)
			return false;
		for (uint32_t i = first; i <= last; i += step)
			chosen[i] = true;
	} while (*at == ',');
	return strcmp(at, "]") == 0 || strcmp(at, "]_UUID") == 0;
}

static int edit_members(const struct pool_order *o, struct map_edit edit, char **targets, int count,
			struct fault *f)
{
	bool chosen[TARGETS_MAX] = {false};
	int rc = 0;

	for (int i = 0; i < count; i++)
		if (!choose_targets(targets[i], chosen))
			return fault_set(f, -EINVAL,
					 "'%.300s' is not a target; give one such as OST0003, or OST[0-3]",
					 targets[i]);
	for (edit.target = 0; rc == 0 && edit.target < TARGETS_MAX; edit.target++)
		if (chosen[edit.target] && (rc = overview_edit(o->point, &edit, f)) == 0)
			printf("OST %s-OST%04x_UUID %s pool %s.%s\n", o->fs, edit.target,
			       edit.kind == MAP_POOL_ADD ? "added to" : "removed from", o->fs, o->pool);
	return rc;
}

static void print_lists(const struct pool_order *o, const struct cluster_map *map)
{
	uint64_t bit = cluster_pool_bit(map, o->pool);

	if (bit)
		printf("Pool: %s.%s\n", o->fs, o->pool);
	else
		printf("Pools from %s:\n", o->fs);
	for (uint32_t i = 0; bit && i < map->count; i++)
		if (map->targets[i].pools & bit)
			printf("%s-OST%04x_UUID\n", o->fs, i);
	for (unsigned i = 0; !bit && i < POOLS_MAX; i++)
		if (map->rules.pools[i][0])
			printf("%s.%s\n", o->fs, map->rules.pools[i]);
}

static void print_json(const struct pool_order *o, const struct cluster_map *map)
{
	json_t *report = json_object();

	for (unsigned n = 0; n < POOLS_MAX; n++) {
		const char *name = map->rules.pools[n];

		if (!name[0] || (o->pool[0] && strcmp(name, o->pool) != 0))
			continue;
		json_t *members = json_array();

		for (uint32_t i = 0; i < map->count; i++)
			if (map->targets[i].pools >> n & 1)
				json_array_append_new(members, json_integer(i));
		json_object_set_new(report, name, members);
	}
	report_print(report, false);
}

static int list(const struct pool_order *o, bool json, struct fault *f)
{
	struct overview overview;
	int rc = overview_fetch(o->point, false, &overview, f);

	if (rc == 0 && o->pool[0] && !cluster_pool_bit(&overview.map, o->pool))
		rc = fault_set(f, -ENOENT, "there is no pool '%s'; lctl pool_list %s shows them", o->pool,
			       o->fs);
	if (rc == 0)
		(json ? print_json : print_lists)(o, &overview.map);
	overview_free(&overview);
	return rc;
}

/* kind is 0 to list. */
static int run(uint8_t kind, char **operands, int count, bool json, struct fault *f)
{
	struct map_edit edit = {.kind = kind};
	struct pool_order o = {0};
	bool is_path = !kind && (strchr(operands[0], '/') || operands[0][0] == '.');
	int rc = is_path ? find_by_path(operands[0], &o, f) : find_by_name(operands[0], kind != 0, &o, f);

	if (rc < 0 || !kind)
		return rc < 0 ? rc : list(&o, json, f);
	memcpy(edit.pool, o.pool, sizeof(edit.pool));
	if (count > 1)
		return edit_members(&o, edit, operands + 1, count - 1, f);
	if ((rc = overview_edit(o.point, &edit, f)) == 0)
		printf("Pool %s.%s %s\n", o.fs, o.pool, kind == MAP_POOL_NEW ? "created" : "destroyed");
	return rc;
}

int lfs_pool(int argc, char **argv)
{
	static const struct option words[] = {
		{"json", no_argument, NULL, CLI_JSON}, {"help", no_argument, NULL, 'h'}, {0}};
	static const struct {
		const char *word;
		uint8_t kind;
	} actions[] = {{"pool_list", 0},
		       {"pool_new", MAP_POOL_NEW},
		       {"pool_destroy", MAP_POOL_DESTROY},
		       {"pool_add", MAP_POOL_ADD},
		       {"pool_remove", MAP_POOL_REMOVE}};
	bool json = false;
	struct fault f;
	size_t i = 0;
	int option;

	while (strcmp(argv[0], actions[i].word) != 0)
		if (++i == COUNT_OF(actions))
			return cli_fail(LFS_UNKNOWN_COMMAND,
					"'%s' is unknown or not supported; see lctl pool_list --help",
					argv[0]);
	uint8_t kind = actions[i].kind;

	while ((option = cli_option(argc, argv, ":h", words, &f)) == CLI_JSON)
		json = true;
	if (option != -1)
		return option == 'h' ? cli_help(help) : cli_fail(LFS_USAGE, "%s", f.text);
	int count = argc - optind;

	if (json && kind)
		return cli_fail(LFS_USAGE, "--json is for pool_list; leave it out");
	if (kind >= MAP_POOL_ADD ? count < 2 : count != 1)
		return cli_fail(LFS_USAGE, "give %s; see lctl %s --help",
				kind >= MAP_POOL_ADD ? "FS.POOL and targets"
				: kind		     ? "one FS.POOL"
						     : "one FS, FS.POOL or path",
				argv[0]);
	int rc = run(kind, argv + optind, count, json, &f);

	return rc < 0 ? cli_fail(-rc, "%s", f.text) : 0;
}

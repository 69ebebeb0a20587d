/* lfs migrate -m. It goes from the top down, since nothing can move while it is open. */
#include "base/mem.h"
#include "cli/lfs.h"
#include "cli/mdt_moves.h"
#include "cli/progress.h"
#include "cli/report.h"
#include "mount/mountinfo.h"
#include "mount/path.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const struct option words[] = {
	{"mdt-index", required_argument, NULL, 'm'},
	{"mdt", required_argument, NULL, 'm'},
	{"mdt-count", required_argument, NULL, 'c'},
	{"mdt-hash", required_argument, NULL, 'H'},
	{"directory", no_argument, NULL, 'd'},
	{"verbose", no_argument, NULL, 'v'},
	{"help", no_argument, NULL, 'h'},
	{0},
};

struct journey {
	unsigned mdt;
	bool alone, verbose;
	dev_t device;
	uint64_t found, done;
	int status; /* the first failure's */
};

static void fail(struct journey *j, const char *path, int rc, const char *why)
{
	progress_clear();
	j->status = cli_fail(j->status ? j->status : -rc, "%s: %s", path, why ? why : strerror(-rc));
}

static void move_tree(struct journey *j, int dir, const char *name, const char *path);

static int is_entry(const struct dirent *e)
{
	return strcmp(e->d_name, ".") != 0 && strcmp(e->d_name, "..") != 0;
}

static void move_entries(struct journey *j, int parent, const char *name, const char *path)
{
	int dir = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	struct dirent **entries = NULL;
	int count = dir < 0 ? -1 : scandirat(dir, ".", &entries, is_entry, NULL);
	char *child = mem_alloc(PATH_MAX);

	if (count < 0)
		fail(j, path, -errno, NULL);
	j->found += (unsigned)MAX(count, 0);
	for (int i = 0; i < count; i++) {
		if (path_join(child, path, entries[i]->d_name) < 0)
			fail(j, path, -ENAMETOOLONG, NULL);
		else
			move_tree(j, dir, entries[i]->d_name, child);
		free(entries[i]);
	}
	free(child);
	free(entries);
	if (dir >= 0)
		close(dir);
}

static bool lies_below(const struct mountinfo *m, void *directory)
{
	size_t len = strlen(directory);

	return strncmp(m->point, directory, len) == 0 && m->point[len] == '/';
}

/* The kernel would unmount it, as it does whatever is below a name that has changed. */
static __attribute__((noinline)) int check_no_mount_below(int dir, const char *name, struct fault *f)
{
	char place[32 + NAME_MAX], resolved[PATH_MAX];
	struct mountinfo m;

	(void)snprintf(place, sizeof(place), "/proc/self/fd/%d/%s", dir, name);
	if (!realpath(place, resolved) || mountinfo_search(lies_below, resolved, &m) <= 0)
		return 0;
	return fault_set(f, -EBUSY, "it has a mount below it, and stays where it is; unmount %.300s",
			 m.point);
}

static void move_tree(struct journey *j, int dir, const char *name, const char *path)
{
	struct fault f;
	struct stat st;

	progress_show("migrate", j->done++, j->found, "");
	if (fstatat(dir, name, &st, AT_SYMLINK_NOFOLLOW) < 0) {
		if (errno != ENOENT)
			fail(j, path, -errno, NULL);
		return;
	}
	if (st.st_dev != j->device)
		return;
	int rc = S_ISDIR(st.st_mode) ? check_no_mount_below(dir, name, &f) : 0;

	if (rc == 0)
		rc = mdt_move(dir, name, j->mdt, &f);
	if (rc == -ENOENT)
		return;
	if (rc < 0) {
		fail(j, path, rc, f.text);
	} else if (j->verbose) {
		progress_clear();
		report_print_name(slice_of(path));
		putchar('\n');
	}
	if (S_ISDIR(st.st_mode) && !j->alone)
		move_entries(j, dir, name, path);
}

static int move_operand(struct journey *j, const char *path, int wanted, struct fault *f)
{
	char name[PATH_MAX], resolved[PATH_MAX];
	struct stat st, above;

	/* A link is moved, not followed. A directory may be named by . or .. */
	if (lstat(path, &st) < 0 || (S_ISDIR(st.st_mode) && !realpath(path, resolved)))
		return fault_set(f, -errno, "%m");
	int rc, dir = mdt_open_parent(S_ISDIR(st.st_mode) ? resolved : path, name, f);

	if (dir < 0)
		return dir;
	bool is_root = fstat(dir, &above) < 0 || above.st_dev != st.st_dev;
	char place[32];

	(void)snprintf(place, sizeof(place), "/proc/self/fd/%d", dir);
	if ((rc = mdt_choose(is_root ? path : place, wanted, f)) >= 0 && is_root)
		rc = fault_set(f, -EBUSY, "a mount's root cannot move; name the directories in it");
	if (rc >= 0) {
		j->mdt = (unsigned)rc;
		j->device = st.st_dev;
		j->found++;
		move_tree(j, dir, name, path);
		progress_clear();
	}
	close(dir);
	return MIN(rc, 0);
}

int lfs_migrate_metadata(int argc, char **argv, const char *help)
{
	struct journey j = {0};
	int option, rc, wanted = MDT_ANY;
	struct fault f;

	while ((option = cli_option(argc, argv, ":m:c:H:dvh", words, &f)) != -1) {
		if (option == 'h')
			return cli_help(help);
		if (option == '?' || (option == 'm' && mdt_parse_index(optarg, &wanted, &f) < 0))
			return cli_fail(LFS_USAGE, "%s", f.text);
		if (option == 'H' || (option == 'c' && strcmp(optarg, "1") != 0))
			return cli_fail(
				LFS_USAGE,
				"-%c is not supported with -m, as a directory is on one MDT; leave it out",
				option);
		j.alone |= option == 'd';
		j.verbose |= option == 'v';
	}
	if (optind == argc)
		return cli_fail(LFS_USAGE, "give a file or directory; --help has an example");
	for (int i = optind; i < argc; i++)
		if ((rc = move_operand(&j, argv[i], wanted, &f)) < 0)
			fail(&j, argv[i], rc, f.text);
	return j.status;
}

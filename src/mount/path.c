#include "mount/path.h"

#include "base/file.h"
#include "base/mem.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <pwd.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define LINKS_MAX 40 /* as many as the kernel follows */

int path_join(char *out, const char *dir, const char *name)
{
	size_t len = strlen(dir);
	const char *slash = len > 0 && dir[len - 1] == '/' ? "" : "/";

	return snprintf(out, PATH_MAX, "%s%s%s", dir, slash, name) < PATH_MAX ? 0 : -ENAMETOOLONG;
}

static int resolve(char *path, char *out)
{
	char parent[PATH_MAX], dot[] = ".", root[] = "/";
	size_t len = strlen(path);

	while (len > 1 && path[len - 1] == '/')
		path[--len] = '\0';
	if (realpath(path, out))
		return 0;

	int rc = -errno;
	char *slash = strrchr(path, '/');
	const char *name = slash ? slash + 1 : path;

	if ((rc != -ENOENT && rc != -ENOTCONN) || !*name || !strcmp(name, ".") || !strcmp(name, ".."))
		return rc;
	if (slash)
		*slash = '\0';
	rc = resolve(!slash ? dot : slash == path ? root : path, parent);
	return rc < 0 ? rc : path_join(out, parent, name);
}

int path_resolve(const char *path, char *out, struct fault *f)
{
	char *copy = mem_strdup(path);
	int rc = strlen(path) < PATH_MAX ? resolve(copy, out) : -ENAMETOOLONG;

	free(copy);
	return rc < 0 ? fault_set(f, rc, "cannot use the path '%.300s': %s", path, strerror(-rc)) : 0;
}

bool path_within(const char *path, const char *dir)
{
	size_t len = strcmp(dir, "/") == 0 ? 0 : strlen(dir);

	return strncmp(path, dir, len) == 0 && (path[len] == '\0' || path[len] == '/');
}

/* Asking for no attribute sends no request, and the device number always comes. */
static bool is_on(int dir, const char *path, int flags, const char *device)
{
	struct statx st;
	char number[24];

	if (statx(dir, path, flags | AT_SYMLINK_NOFOLLOW | AT_STATX_DONT_SYNC, 0, &st) < 0)
		return false;
	snprintf(number, sizeof(number), "%u:%u", st.stx_dev_major, st.stx_dev_minor);
	return strcmp(number, device) == 0;
}

bool path_fd_is_on(int fd, const char *device)
{
	return is_on(fd, "", AT_EMPTY_PATH, device);
}

/* A name is looked up only once the way to its directory is known to be clear. */
static bool crosses(const char *path, const char *device, int *links_left)
{
	char step[PATH_MAX], target[2 * PATH_MAX];
	size_t length = strnlen(path, PATH_MAX);

	if (length == PATH_MAX)
		return true; /* it cannot be checked */
	for (size_t start = 0, end; start < length; start = end + 1) {
		end = start + strcspn(path + start, "/");
		snprintf(step, sizeof(step), "%.*s", (int)MAX(end, 1), path);
		if (is_on(AT_FDCWD, step, 0, device))
			return true;
		ssize_t size = readlink(step, target + start, PATH_MAX - 1);

		if (size <= 0)
			continue;
		if (--*links_left < 0)
			return false; /* the kernel gives up here too */
		memcpy(target, path, start);
		target[start + (size_t)size] = '\0';
		if (crosses(target[start] == '/' ? target + start : target, device, links_left))
			return true;
	}
	return false;
}

bool path_crosses(const char *path, const char *device)
{
	return crosses(path, device, &(int){LINKS_MAX});
}

int path_make_dirs(const char *path, mode_t mode, struct fault *f)
{
	char *copy = mem_strdup(path);
	int missing = 0;

	for (char *at = copy; access(at, F_OK) < 0 && errno == ENOENT; at = dirname(at))
		missing++;
	free(copy);

	int rc = missing > 0 ? file_make_dirs(AT_FDCWD, path, mode) : 0;

	if (rc == 0)
		return missing;
	path_unmake_dirs(path, missing);
	return fault_set(f, rc, "cannot create %s: %s; choose a place that you can write to", path,
			 strerror(-rc));
}

void path_unmake_dirs(const char *path, int made)
{
	char *copy = mem_strdup(path);

	for (char *at = copy; made-- > 0; at = dirname(at))
		rmdir(at);
	free(copy);
}

int path_for_user(const char *for_root, const char *xdg_variable, const char *under_home, char *out)
{
	const char *xdg = getenv(xdg_variable), *home = getenv("HOME");
	char base[PATH_MAX];

	if (geteuid() == 0)
		return path_join(out, for_root, "sheen");
	if (xdg && xdg[0] == '/')
		return path_join(out, xdg, "sheen");
	if (!home || home[0] != '/') {
		const struct passwd *user = getpwuid(geteuid());

		if (!user)
			return -ENOENT;
		home = user->pw_dir;
	}
	int rc = path_join(base, home, under_home);

	return rc < 0 ? rc : path_join(out, base, "sheen");
}

#include "support/scratch.h"

#include "base/mem.h"

#include <err.h>
#include <ftw.h>
#include <limits.h>
#include <stdio.h>

char *scratch_new(void)
{
	const char *parent = getenv("TMPDIR");
	char *dir = mem_strdup(scratch_path(parent && *parent ? parent : "/tmp", "sheen-test-XXXXXX"));

	if (!mkdtemp(dir))
		err(1, "cannot create %s", dir);
	return dir;
}

static int remove_entry(const char *path, const struct stat *st, int type, struct FTW *place)
{
	(void)st, (void)type, (void)place;
	return remove(path);
}

void scratch_free(char *dir)
{
	if (dir && nftw(dir, remove_entry, 16, FTW_DEPTH | FTW_PHYS | FTW_MOUNT) != 0)
		err(1, "cannot delete %s", dir);
	free(dir);
}

const char *scratch_path(const char *dir, const char *name)
{
	static _Thread_local char paths[8][PATH_MAX];
	static _Thread_local unsigned turn;
	char *path = paths[turn++ % COUNT_OF(paths)];

	if (snprintf(path, PATH_MAX, "%s/%s", dir, name) >= PATH_MAX)
		errx(1, "%s/%s is too long", dir, name);
	return path;
}

int scratch_setup(void **state)
{
	*state = scratch_new();
	return 0;
}

int scratch_teardown(void **state)
{
	scratch_free(*state);
	return 0;
}

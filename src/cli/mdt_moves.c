#include "cli/mdt_moves.h"

#include "base/units.h"
#include "cli/vigil.h"
#include "mount/control_call.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int mdt_parse_index(const char *text, int *out, struct fault *f)
{
	int64_t n;

	if (strchr(text, ','))
		return fault_set(f, -EINVAL,
				 "a list of MDTs is not supported, as a directory is on one; give one index");
	if (!units_parse_number(text, MDT_ANY, INT32_MAX, &n))
		return fault_set(f, -EINVAL, "invalid MDT index '%.300s'; give a number, or -1", text);
	*out = (int)n;
	return 0;
}

int mdt_choose(const char *path, int wanted, struct fault *f)
{
	struct client_space space;
	struct mountinfo mount;
	int rc, emptiest = 0;

	if ((rc = vigil_find_mount(path, &mount, f)) < 0 || (rc = control_space(mount.point, &space, f)) < 0)
		return rc;
	free(space.targets);
	if (wanted >= space.mdts.count)
		return fault_set(f, -ENODEV, "there is no MDT %d; lfs df lists them", wanted);
	for (int i = 1; i < space.mdts.count; i++)
		emptiest = space.mdts.of[i].inodes < space.mdts.of[emptiest].inodes ? i : emptiest;
	return wanted == MDT_ANY ? emptiest : wanted;
}

int mdt_open_parent(const char *path, char *name, struct fault *f)
{
	char copy[PATH_MAX];

	if (snprintf(copy, sizeof(copy), "%s", path) >= PATH_MAX)
		return fault_set(f, -ENAMETOOLONG, "%s", strerror(ENAMETOOLONG));
	(void)snprintf(name, PATH_MAX, "%s", basename(copy));
	int fd = open(dirname(copy), O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	return fd < 0 ? fault_set(f, -errno, "%m") : fd;
}

int mdt_move(int dir, const char *name, unsigned mdt, struct fault *f)
{
	int rc = control_move(dir, name, mdt, f);

	switch (rc) {
	case -EBUSY:
		return fault_set(
			f, rc,
			"it is open, released, not yet imported, or the root of a mount or a link, and stays where it is; close or prefetch it, and try again");
	case -EMLINK:
		return fault_set(f, rc, "it has several names, and stays where it is; it works from there");
	case -ESPIPE:
		return fault_set(f, rc, "it is a socket or FIFO, and stays where it is; it works from there");
	case -ENOSPC:
		return fault_set(f, rc,
				 "the MDTs have too little room to move it; free some, or grow their disk");
	case -EFBIG:
		return fault_set(
			f, rc,
			"it has over 100,000 entries or pieces, or 64 MiB on the MDT, or is too slow to read, and stays where it is; "
			"make a new one there with lfs mkdir -i, and move or copy the contents");
	case -EPERM:
		return fault_set(f, rc, "only its owner or root may move it");
	default:
		return rc;
	}
}

#include "mount/mountpoint.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

int mountpoint_taken(const struct mountinfo *m, struct fault *f)
{
	return fault_set(f, -EBUSY, "%s is already mounted, from %s; unmount it or choose another directory",
			 m->point, m->source);
}

static int examine_sheen(const char *path, struct mountpoint *out, struct fault *f)
{
	int rc = control_status(path, &out->status, NULL);

	/* A request that was under way when the process died is aborted. */
	if (rc == -ENOTCONN || rc == -ECONNABORTED)
		out->state = MOUNTPOINT_DEAD;
	else if (rc == 0)
		out->state = MOUNTPOINT_LIVE;
	else
		return mountpoint_taken(&out->mount, f);
	return 0;
}

int mountpoint_examine(const char *path, struct mountpoint *out, struct fault *f)
{
	int rc = mountinfo_of(path, &out->mount);
	struct stat st = {0};

	out->state = MOUNTPOINT_MISSING;
	if (rc == -ENOENT)
		return 0;
	if (rc == -ENOSYS)
		return fault_set(f, rc,
				 "cannot read the mount table; Sheen needs /proc and Linux 5.15 or later");
	/* An automounter's trigger is there to be mounted over. */
	if (rc == 0 && strcmp(out->mount.point, path) == 0 && strcmp(out->mount.type, "autofs") != 0)
		return mountinfo_is_sheen(&out->mount) ? examine_sheen(path, out, f)
						       : mountpoint_taken(&out->mount, f);
	if (rc == 0 && stat(path, &st) < 0)
		rc = -errno;
	if (rc < 0)
		return fault_set(f, rc, "cannot use %s as a mount point: %s", path, strerror(-rc));
	if (!S_ISDIR(st.st_mode))
		return fault_set(f, -ENOTDIR, "the mount point %s is not a directory; choose a directory",
				 path);
	out->state = MOUNTPOINT_FREE;
	return 0;
}

int mountpoint_check_vacant(const char *path, struct mountpoint *out, struct fault *f)
{
	int rc = mountpoint_examine(path, out, f);

	if (rc == 0 && out->state == MOUNTPOINT_MISSING)
		return fault_set(f, -ENOENT, "the mount point %s does not exist; create it with mkdir", path);
	if (rc == 0 && out->state == MOUNTPOINT_LIVE)
		return mountpoint_taken(&out->mount, f);
	return rc;
}

#include "mount/attach.h"

#include "base/file.h"
#include "mount/fusermount.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#define KERNEL_OPTIONS "default_permissions,max_read=1048576"
#define READ_AHEAD_KB "4096"

static int open_device(struct fault *f)
{
	int fd = open("/dev/fuse", O_RDWR | O_CLOEXEC);
	int rc = -errno;
	struct stat st;

	if (fd >= 0 && fstat(fd, &st) == 0 && S_ISCHR(st.st_mode))
		return fd;
	if (fd >= 0) {
		close(fd);
		rc = -ENODEV;
	}
	return fault_set(f, rc, "cannot open /dev/fuse: %s; %s", strerror(-rc),
			 rc == -EACCES && geteuid() != 0
				 ? "have root run chmod 666 /dev/fuse, or mount as root"
				 : "run modprobe fuse, or start the container with --device /dev/fuse");
}

int attach_check(const struct mount_options *o, struct fault *f)
{
	int fd = open_device(f);

	if (fd < 0)
		return fd;
	close(fd);
	if (o->allow_other && o->owner_only)
		return fault_set(f, -EINVAL,
				 "allow_other and owner_only contradict each other; leave one out");
	if (geteuid() == 0)
		return 0;
	if (o->suid || o->dev)
		return fault_set(f, -EPERM, "only root may use the mount option '%s'; leave it out",
				 o->suid ? "suid" : "dev");
	return fusermount_check(f);
}

static int mount_as_root(const char *source, const char *point, const struct mount_options *o,
			 struct fault *f)
{
	unsigned long flags = MS_NOATIME | (o->read_only ? MS_RDONLY : 0) | (o->suid ? 0 : MS_NOSUID) |
			      (o->dev ? 0 : MS_NODEV) | (o->noexec ? MS_NOEXEC : 0);
	int fd = open_device(f);
	char data[160];

	if (fd < 0)
		return fd;
	snprintf(data, sizeof(data), "fd=%d,rootmode=%o,user_id=%u,group_id=%u,%s" KERNEL_OPTIONS, fd,
		 S_IFDIR, geteuid(), getegid(), o->owner_only ? "" : "allow_other,");
	if (mount(source, point, MOUNT_TYPE, flags, data) == 0)
		return fd;

	int rc = -errno;

	close(fd);
	return fault_set(f, rc, "cannot mount on %s: %s%s", point, strerror(-rc),
			 rc == -EPERM || rc == -EACCES ? "; a container needs --cap-add SYS_ADMIN" : "");
}

static int mount_as_user(const char *source, const char *point, const struct mount_options *o,
			 struct fault *f)
{
	char options[2 * PATH_MAX + 160];
	int len = snprintf(options, sizeof(options),
			   "%s,nosuid,nodev,noatime,%s%s" KERNEL_OPTIONS ",subtype=" MOUNT_SUBTYPE ",fsname=",
			   o->read_only ? "ro" : "rw", o->noexec ? "noexec," : "",
			   o->allow_other ? "allow_other," : "");

	for (; *source && len + 3 <= (int)sizeof(options); source++) {
		if (*source == ',' || *source == '\\')
			options[len++] = '\\';
		options[len++] = *source;
	}
	options[len] = '\0';
	return fusermount_mount(point, options, f);
}

int attach_mount(const char *source, const char *point, const struct mount_options *o, struct fault *f)
{
	return geteuid() == 0 ? mount_as_root(source, point, o, f) : mount_as_user(source, point, o, f);
}

void attach_tune(const struct mountinfo *m)
{
	char path[80];

	snprintf(path, sizeof(path), "/sys/class/bdi/%s/read_ahead_kb", m->device);
	int fd = open(path, O_WRONLY | O_CLOEXEC);
	int rc = fd < 0 ? -errno : file_write_all(fd, READ_AHEAD_KB, strlen(READ_AHEAD_KB));

	if (rc < 0)
		log_info("cannot write %s: %s; large reads are faster if root sets it to " READ_AHEAD_KB,
			 path, strerror(-rc));
	if (fd >= 0)
		close(fd);
}

bool attach_busy(const char *point)
{
	struct mountinfo m;

	/* MNT_EXPIRE marks an idle mount, and removes one that is still marked. A lookup clears the mark. */
	return mountinfo_of(point, &m) == 0 && umount2(point, MNT_EXPIRE | UMOUNT_NOFOLLOW) < 0 &&
	       errno == EBUSY;
}

int attach_unmount(const char *point, bool lazy, struct fault *f)
{
	if (geteuid() != 0)
		return fusermount_unmount(point, lazy, f);
	if (umount2(point, UMOUNT_NOFOLLOW | (lazy ? MNT_DETACH : 0)) == 0)
		return 0;

	int rc = -errno;

	return fault_set(f, rc, "cannot unmount %s: %s", point, strerror(-rc));
}

void attach_let_go(const char *point, const char *device)
{
	struct mountinfo now;
	struct fault f;

	if (mountinfo_of(point, &now) < 0 || strcmp(now.device, device) != 0)
		log_warn("the mount is no longer at %s, so it needs unmounting by hand", point);
	else if (attach_unmount(point, true, &f) < 0)
		log_warn("%s", f.text);
}

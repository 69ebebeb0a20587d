#include "oss/folders.h"

#include "base/failpoint.h"
#include "oss/identity.h"
#include "oss/stamp.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

struct folder_name {
	char text[3];
};

/* Runs of consecutive segments share a folder, so that a young file system has few. */
static uint8_t folder_of(uint64_t segment)
{
	return (uint8_t)(segment >> 8);
}

static struct folder_name folder_name(uint8_t folder)
{
	struct folder_name name;

	snprintf(name.text, sizeof(name.text), "%02x", folder);
	return name;
}

struct segment_path segment_path(uint64_t segment)
{
	struct segment_path path;

	snprintf(path.text, sizeof(path.text), "%02x/%016" PRIx64, folder_of(segment), segment);
	return path;
}

static int64_t allocated_at(int dirfd, const char *name)
{
	struct stat st;

	return fstatat(dirfd, name, &st, 0) == 0 ? st.st_blocks * S_BLKSIZE : 0;
}

static int count_folder(struct folders *f, uint8_t folder, struct charge *total)
{
	int fd = f->disk->ops->open(f->disk, f->root, folder_name(folder).text, O_RDONLY | O_DIRECTORY);

	if (fd < 0)
		return fd == -ENOENT ? 0 : fd;
	DIR *dir = fdopendir(fd);
	if (!dir) {
		int rc = -errno;

		close(fd);
		return rc;
	}
	f->allocated[folder] = allocated_at(fd, ".");
	total->overhead += f->allocated[folder];
	for (struct dirent *entry; errno = 0, entry = readdir(dir);) {
		struct stat st;

		/* One unreadable inode must not keep the rest of the target from being served. */
		if (fstatat(fd, entry->d_name, &st, AT_SYMLINK_NOFOLLOW) == 0 && S_ISREG(st.st_mode)) {
			total->data += st.st_blocks * S_BLKSIZE;
			total->segments++;
		}
	}
	int rc = -errno;
	closedir(dir);
	return rc;
}

int folders_init(struct folders *f, struct disk *disk, int root, struct account *account)
{
	struct charge total = {.overhead = allocated_at(root, ".") + allocated_at(root, IDENTITY_FILE) +
					   allocated_at(root, STAMP_FILE)};
	int rc = 0;

	*f = (struct folders){.disk = disk, .root = root, .account = account};
	lock_init(&f->lock);
	for (unsigned i = 0; rc == 0 && i < FOLDERS; i++)
		rc = count_folder(f, (uint8_t)i, &total);
	space_charge(account, total);
	return rc;
}

void folders_destroy(struct folders *f)
{
	lock_destroy(&f->lock);
}

int folders_make(struct folders *f, uint64_t segment)
{
	return mkdirat(f->root, folder_name(folder_of(segment)).text, 0700) < 0 && errno != EEXIST ? -errno
												   : 0;
}

int folders_sync(struct folders *f, uint64_t segment)
{
	uint8_t folder = folder_of(segment);
	int fd = f->disk->ops->open(f->disk, f->root, folder_name(folder).text, O_RDONLY | O_DIRECTORY);

	if (fd < 0)
		return fd;
	lock_take(&f->lock);
	int64_t allocated = allocated_at(fd, ".");
	space_charge(f->account, (struct charge){.overhead = allocated - f->allocated[folder]});
	f->allocated[folder] = allocated;

	failpoint_before(STEP_SYNC_FOLDER);
	int rc = f->failed ? -EIO : f->disk->ops->sync(f->disk, fd);
	if (rc == 0 && !f->durable[folder])
		rc = f->disk->ops->sync(f->disk, f->root);
	failpoint_after(STEP_SYNC_FOLDER);
	f->durable[folder] = rc == 0;
	f->failed = rc < 0;
	lock_drop(&f->lock);
	close(fd);
	return rc;
}

#include "oss/target.h"

#include "base/failpoint.h"
#include "base/file.h"
#include "oss/oss.h"
#include "rpc/mgs_messages.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

/* Returns the descriptor that holds the lock. */
static int lock_directory(const char *path, struct fault *f)
{
	int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (fd < 0)
		return fault_set(f, -errno, "cannot open the target %s: %m%s", path,
				 errno == ENOENT ? "; check that its disk is mounted" : "");
	if (flock(fd, LOCK_EX | LOCK_NB) == 0)
		return fd;
	int rc = -errno;
	close(fd);
	if (rc == -EWOULDBLOCK)
		return fault_set(f, -EBUSY, "the target %s is already being served; stop that server first",
				 path);
	return fault_set(f, rc, "cannot lock the target %s: %s", path, strerror(-rc));
}

/* A fresh disk has lost+found, and an interrupted format leaves the identity's temporary file. */
static int is_content(const struct dirent *entry)
{
	static const char *const ignored[] = {".", "..", "lost+found", (IDENTITY_FILE ".new")};

	for (size_t i = 0; i < COUNT_OF(ignored); i++) {
		if (strcmp(entry->d_name, ignored[i]) == 0)
			return false;
	}
	return true;
}

static int check_empty(const char *path, struct fault *f)
{
	DIR *dir = opendir(path);
	struct dirent *entry;

	if (!dir)
		return fault_set(f, -errno, "cannot list %s: %m", path);
	do {
		errno = 0;
		entry = readdir(dir);
	} while (entry && !is_content(entry));
	int rc = entry ? -ENOTEMPTY : -errno;
	closedir(dir);
	if (rc == -ENOTEMPTY)
		return fault_set(f, rc, "%s is not empty; a new target needs an empty directory", path);
	return rc < 0 ? fault_set(f, rc, "cannot list %s: %s", path, strerror(-rc)) : 0;
}

static int save_identity(int dirfd, const char *path, const struct identity *id, struct fault *f)
{
	int rc = identity_save(dirfd, id);

	return rc < 0 ? fault_set(f, rc, "cannot write %s/" IDENTITY_FILE ": %s", path, strerror(-rc)) : 0;
}

int oss_format_target(const char *dir, const struct key *admin, uint64_t size, struct fault *f)
{
	struct identity id = {.index = TARGET_INDEX_NONE, .limit = size};
	int rc = file_make_dirs(AT_FDCWD, dir, 0700);

	if (rc < 0)
		return fault_set(f, rc, "cannot create the target %s: %s", dir, strerror(-rc));
	int fd = lock_directory(dir, f);
	if (fd < 0)
		return fd;
	memcpy(id.fs_id, admin->fs_id, sizeof(id.fs_id));
	random_bytes(id.target_id, sizeof(id.target_id));
	rc = check_empty(dir, f);
	failpoint_before(STEP_FORMAT_TARGET);
	if (rc == 0)
		rc = save_identity(fd, dir, &id, f);
	failpoint_after(STEP_FORMAT_TARGET);
	close(fd);
	return rc;
}

static int refuse_copies(const char *one, const char *other, struct fault *f)
{
	return fault_set(f, -EINVAL, "%s and %s are copies of one target; move the older away", one, other);
}

static bool peek_identity(const char *path, struct identity *id, struct stat *st)
{
	int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (fd < 0)
		return false;
	bool found = fstat(fd, st) == 0 && identity_load(fd, id) == 0;

	close(fd);
	return found;
}

int target_check_single(const char *const *paths, size_t count, size_t index, struct fault *f)
{
	struct identity ours, theirs;
	struct stat here, there;

	if (!peek_identity(paths[index], &ours, &here))
		return 0;
	for (size_t i = 0; i < count; i++)
		if (peek_identity(paths[i], &theirs, &there) &&
		    (here.st_dev != there.st_dev || here.st_ino != there.st_ino) &&
		    memcmp(ours.target_id, theirs.target_id, FS_ID_SIZE) == 0)
			return refuse_copies(paths[index], paths[i], f);
	return 0;
}

static int check_identity(struct target *all, size_t index, const struct key *admin, struct fault *f)
{
	struct target *t = &all[index];
	int rc = identity_load(t->dirfd, &t->identity);

	if (rc == -ENOENT)
		return fault_set(f, rc,
				 "%s is not a Sheen target; check the path, and that its disk is mounted",
				 t->path);
	if (rc == -EPROTONOSUPPORT)
		return fault_set(f, rc, "the target %s has a newer format; upgrade sheen", t->path);
	if (rc == -EBADMSG)
		return fault_set(f, rc, "%s/" IDENTITY_FILE " is damaged, or is not Sheen's", t->path);
	if (rc < 0)
		return fault_set(f, rc, "cannot read %s/" IDENTITY_FILE ": %s", t->path, strerror(-rc));
	if (memcmp(t->identity.fs_id, admin->fs_id, FS_ID_SIZE) != 0)
		return fault_set(f, -EKEYREJECTED,
				 "the target %s belongs to another file system; check the path and the key",
				 t->path);
	for (struct target *other = all; other < t; other++) {
		if (memcmp(other->identity.target_id, t->identity.target_id, FS_ID_SIZE) == 0)
			return refuse_copies(other->path, t->path, f);
	}
	return 0;
}

static struct volume *find_volume(struct target *all, size_t index)
{
	struct stat ours, theirs;

	if (fstat(all[index].dirfd, &ours) == 0) {
		for (size_t i = 0; i < index; i++) {
			if (fstat(all[i].dirfd, &theirs) == 0 && theirs.st_dev == ours.st_dev)
				return all[i].account.volume;
		}
	}
	return &all[index].own_volume;
}

int target_open(struct target *all, size_t index, const char *path, const struct key *admin,
		struct disk *disk, unsigned open_max, struct fault *f)
{
	struct target *t = &all[index];
	int fd = lock_directory(path, f);

	if (fd < 0)
		return fd;
	*t = (struct target){.path = mem_strdup(path), .dirfd = fd, .disk = disk};
	int rc = check_identity(all, index, admin, f);
	if (rc < 0) {
		close(fd);
		free(t->path);
		return rc;
	}
	stamp_load(t);
	vitals_init(&t->vitals);
	volume_init(&t->own_volume, disk, fd);
	account_init(&t->account, find_volume(all, index), t->identity.limit);
	handles_init(&t->handles, open_max);
	fences_init(&t->fences);
	rc = folders_init(&t->folders, disk, fd, &t->account);
	if (rc < 0) {
		account_destroy(&t->account);
		target_close(t);
		return fault_set(f, rc, "cannot list the segments in %s: %s", path, strerror(-rc));
	}
	return 0;
}

void target_close(struct target *t)
{
	folders_destroy(&t->folders);
	fences_destroy(&t->fences);
	handles_destroy(&t->handles);
	volume_destroy(&t->own_volume);
	vitals_destroy(&t->vitals);
	close(t->dirfd);
	free(t->path);
}

int target_set_index(struct target *t, uint32_t index, struct fault *f)
{
	struct identity next = t->identity;

	if (index == t->identity.index)
		return 0;
	next.index = index;
	int rc = save_identity(t->dirfd, t->path, &next, f);
	if (rc == 0)
		t->identity.index = index;
	return rc;
}

#include "sim/disk.h"

#include "base/file.h"
#include "sim/world.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define SECTOR 512

/* A write, or a new name. */
struct unsynced {
	struct list link;
	int64_t done;
	ino_t cured_by; /* the file or directory whose sync makes it durable */
	int fd;		/* ours: of the file written, or of the target that path is in */
	char path[32];	/* empty for a write */
	uint64_t offset;
	struct buf before;
};

struct sim_disk {
	struct disk base;
	struct list unsynced; /* newest first */
};

struct list sim_disk_watchers = {&sim_disk_watchers, &sim_disk_watchers};

static ino_t identify(int fd, const char *path)
{
	struct stat st;

	if (fstatat(fd, path, &st, AT_EMPTY_PATH) < 0)
		sim_fail("cannot stat a segment or its folder");
	return st.st_ino;
}

static struct unsynced *remember(struct disk *d, int fd, const char *cured_by)
{
	struct unsynced *u = mem_zalloc(sizeof(*u));

	u->done = clock_now();
	u->cured_by = identify(fd, cured_by);
	u->fd = dup(fd);
	list_append(((struct sim_disk *)d)->unsynced.next, &u->link);
	return u;
}

static void forget(struct unsynced *u)
{
	list_remove(&u->link);
	close(u->fd);
	buf_free(&u->before);
	free(u);
}

static int disk_open(struct disk *d, int dirfd, const char *path, int flags)
{
	static unsigned long last_folder;
	unsigned long number = strtoul(path, NULL, 16);

	if (flags & O_CREAT)
		last_folder = MAX(last_folder, number);
	/* A server that starts looks for every folder, which would be a tenth of a run's time. */
	if (number > last_folder)
		return -ENOENT;
	int fd = disk_system()->ops->open(d, dirfd, path, flags & ~O_DIRECT);

	if (fd >= 0 && (flags & O_CREAT)) {
		char folder[NAME_MAX];

		snprintf(folder, sizeof(folder), "%.*s", (int)strcspn(path, "/"), path);
		struct unsynced *u = remember(d, dirfd, folder);

		snprintf(u->path, sizeof(u->path), "%s", path);
	}
	return fd;
}

static ssize_t disk_read(struct disk *d, int fd, void *into, size_t len, uint64_t offset)
{
	clock_sleep(roll_scale(world.disk_latency));
	return disk_system()->ops->read(d, fd, into, len, offset);
}

static int disk_write(struct disk *d, int fd, const void *data, size_t len, uint64_t offset)
{
	clock_sleep(roll_scale(world.disk_latency));
	if (clock_now() < world.full_until)
		return -ENOSPC;
	struct unsynced *u = remember(d, fd, "");

	fiber_wake_all(&sim_disk_watchers);
	u->offset = offset;
	memset(buf_extend(&u->before, len), 0, len);
	if (file_pread_all(fd, u->before.data, len, offset) < 0)
		sim_fail("cannot read a segment");
	return disk_system()->ops->write(d, fd, data, len, offset);
}

static int disk_sync(struct disk *d, int fd)
{
	ino_t synced = identify(fd, "");
	int64_t began = clock_now();

	clock_sleep(roll_scale(4 * world.disk_latency));
	LIST_EACH(u, &((struct sim_disk *)d)->unsynced, struct unsynced, link)
		if (u->cured_by == synced && u->done < began)
			forget(u);
	return 0;
}

static int disk_allocate(struct disk *d, int fd, int mode, uint64_t offset, uint64_t len)
{
	return disk_system()->ops->allocate(d, fd, mode, offset, len);
}

static int disk_space(struct disk *d, int fd, uint64_t *size, uint64_t *available)
{
	(void)d, (void)fd;
	*size = *available = 64 * GIB; /* each target has a limit of its own */
	return 0;
}

struct disk *sim_disk_new(void)
{
	static const struct disk_ops ops = {.open = disk_open,
					    .read = disk_read,
					    .write = disk_write,
					    .sync = disk_sync,
					    .allocate = disk_allocate,
					    .space = disk_space};
	struct sim_disk *d = mem_zalloc(sizeof(*d));

	d->base.ops = &ops;
	list_init(&d->unsynced);
	return &d->base;
}

void sim_disk_unlock(const char *target)
{
	DIR *open_files = opendir("/proc/self/fd");
	struct stat wanted, st;

	if (!open_files)
		sim_fail("cannot list the descriptors");
	bool exists = stat(target, &wanted) == 0;

	for (const struct dirent *e; exists && (e = readdir(open_files));) {
		int fd = (int)strtol(e->d_name, NULL, 10);

		if (fstat(fd, &st) == 0 && st.st_dev == wanted.st_dev && st.st_ino == wanted.st_ino)
			flock(fd, LOCK_UN);
	}
	closedir(open_files);
}

static void tear(const struct unsynced *u)
{
	unsigned kept = roll(3) * 4; /* none, most, or nearly all */

	tally->count[TORN_WRITES]++;
	for (size_t at = 0; at < u->before.len; at += SECTOR)
		if ((!kept || one_in(kept)) &&
		    file_pwrite_all(u->fd, u->before.data + at, MIN(SECTOR, u->before.len - at),
				    u->offset + at) < 0)
			sim_fail("cannot tear a write");
}

void sim_disk_lose_power(struct disk *d)
{
	struct list *unsynced = &((struct sim_disk *)d)->unsynced;

	for (struct unsynced *u; (u = LIST_POP(unsynced, struct unsynced, link)); forget(u)) {
		if (!u->path[0])
			tear(u);
		else if (one_in(2))
			unlinkat(u->fd, u->path, 0);
	}
}

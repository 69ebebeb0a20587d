#include "support/faulty_disk.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define HOLD_LIMIT (10 * SECOND)

/* A range of file, or with no length its name, that is at risk until keeper is synced. */
struct risk {
	struct list member;
	char *file, *keeper;
	uint64_t offset, len;
};

static struct faulty_disk *faulty(struct disk *d)
{
	return CONTAINER_OF(d, struct faulty_disk, disk);
}

static char *path_of(int fd)
{
	char link[32], path[PATH_MAX] = "";

	snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
	if (readlink(link, path, sizeof(path) - 1) < 0)
		abort();
	return mem_strdup(path);
}

static bool is_direct(int fd)
{
	return fcntl(fd, F_GETFL) & O_DIRECT;
}

/* The keeper is the file itself, or the directory this many levels above it. */
static void add_risk(struct faulty_disk *d, int fd, int levels, uint64_t offset, uint64_t len)
{
	struct risk *r = mem_alloc(sizeof(*r));

	*r = (struct risk){.file = path_of(fd), .keeper = path_of(fd), .offset = offset, .len = len};
	while (levels-- > 0)
		*strrchr(r->keeper, '/') = '\0';
	lock_take(&d->lock);
	list_append(&d->unsynced, &r->member);
	lock_drop(&d->lock);
}

static void drop_risk(struct risk *r)
{
	list_remove(&r->member);
	free(r->file);
	free(r->keeper);
	free(r);
}

static int faulty_open(struct disk *d, int dirfd, const char *path, int flags)
{
	if ((flags & O_DIRECT) && faulty(d)->refuse_direct_open)
		return -EINVAL;
	int fd = disk_system()->ops->open(disk_system(), dirfd, path, flags);
	if (fd >= 0 && (flags & O_CREAT)) {
		add_risk(faulty(d), fd, 1, 0, 0);
		if (!atomic_exchange(&faulty(d)->has_folder, true))
			add_risk(faulty(d), fd, 2, 0, 0);
	}
	return fd;
}

static ssize_t faulty_read(struct disk *d, int fd, void *into, size_t len, uint64_t offset)
{
	if (faulty(d)->read_error)
		return faulty(d)->read_error;
	if (is_direct(fd) && faulty(d)->refuse_direct_io)
		return -EINVAL;
	faulty(d)->direct_reads += is_direct(fd);
	ssize_t got = disk_system()->ops->read(disk_system(), fd, into, len, offset);
	if (got > 0 && !is_direct(fd) && faulty(d)->rot_cached_reads)
		((uint8_t *)into)[got - 1] ^= 1;
	return got;
}

/* Leaves the faults of reading to faulty_read. */
static ssize_t faulty_splice(struct disk *d, int fd, int pipe_fd, size_t len, uint64_t offset)
{
	if (faulty(d)->read_error || faulty(d)->rot_cached_reads)
		return -EIO;
	faulty(d)->splices++;
	return disk_system()->ops->splice(disk_system(), fd, pipe_fd, len, offset);
}

static int faulty_write(struct disk *d, int fd, const void *data, size_t len, uint64_t offset)
{
	int64_t deadline = clock_now() + HOLD_LIMIT;

	if (is_direct(fd) && faulty(d)->refuse_direct_io)
		return -EINVAL;
	faulty(d)->writes_begun++;
	while (faulty(d)->writes_begun < faulty(d)->hold_writes_for) {
		if (clock_now() > deadline)
			return -EIO;
		clock_sleep(MILLISECOND);
	}
	faulty(d)->direct_writes += is_direct(fd);
	int error = faulty(d)->write_error;
	int rc = disk_system()->ops->write(disk_system(), fd, data, error ? len / 8192 * 4096 : len, offset);
	add_risk(faulty(d), fd, 0, offset, len);
	return error ? error : rc;
}

static int faulty_sync(struct disk *d, int fd)
{
	struct faulty_disk *f = faulty(d);
	struct stat st;
	bool directory = fstat(fd, &st) == 0 && S_ISDIR(st.st_mode);
	int error = atomic_exchange(directory ? &f->next_directory_sync_error : &f->next_file_sync_error, 0);

	if (error)
		return error;
	char *path = path_of(fd);
	lock_take(&f->lock);
	LIST_EACH(r, &f->unsynced, struct risk, member) {
		if (strcmp(r->keeper, path) == 0)
			drop_risk(r);
	}
	lock_drop(&f->lock);
	free(path);
	return disk_system()->ops->sync(disk_system(), fd);
}

static int faulty_allocate(struct disk *d, int fd, int mode, uint64_t offset, uint64_t len)
{
	while ((mode & FALLOC_FL_PUNCH_HOLE) && faulty(d)->hold_punches) {
		faulty(d)->punch_held = true;
		clock_sleep(MILLISECOND);
	}
	return disk_system()->ops->allocate(disk_system(), fd, mode, offset, len);
}

static int faulty_space(struct disk *d, int fd, uint64_t *size, uint64_t *available)
{
	*size = faulty(d)->size;
	*available = faulty(d)->available;
	return *size ? 0 : disk_system()->ops->space(disk_system(), fd, size, available);
}

void faulty_disk_init(struct faulty_disk *d)
{
	static const struct disk_ops ops = {
		.open = faulty_open,
		.read = faulty_read,
		.splice = faulty_splice,
		.write = faulty_write,
		.sync = faulty_sync,
		.allocate = faulty_allocate,
		.space = faulty_space,
	};

	*d = (struct faulty_disk){.disk = {&ops}};
	lock_init(&d->lock);
	list_init(&d->unsynced);
}

void faulty_disk_destroy(struct faulty_disk *d)
{
	LIST_EACH(r, &d->unsynced, struct risk, member)
		drop_risk(r);
	lock_destroy(&d->lock);
}

void faulty_disk_lose_power(struct faulty_disk *d)
{
	LIST_EACH(r, &d->unsynced, struct risk, member) {
		int fd = open(r->file, O_WRONLY | O_CLOEXEC);

		if (r->len == 0)
			unlink(r->file);
		else if (fd >= 0)
			fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)r->offset,
				  (off_t)r->len);
		if (fd >= 0)
			close(fd);
		drop_risk(r);
	}
}

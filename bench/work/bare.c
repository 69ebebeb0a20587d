/* What the machine does with no shared file system in the way, which bounds what one can. */
#include "work.h"

#include "base/file.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/uio.h>

#define THREADS 4
#define DISK_WRITE (4 * MIB)
#define RANDOM_READS 10000
#define SYNCS 1000
#define HUGE_PAGE (2 * MIB)
#define PIPE_PAGES 256

static uint8_t *buffers;

static uint64_t file_size(void)
{
	return scaled(256 * MIB / DISK_WRITE) * DISK_WRITE;
}

static void write_file(long id, const char *suffix, bool sync_each)
{
	int fd = must_open(path_of("%s/%ld%s", LOCAL, id, suffix), O_WRONLY | O_CREAT | O_DIRECT);

	if (fallocate(fd, 0, 0, file_size()) < 0 && errno != EOPNOTSUPP)
		err(1, "allocate in %s", LOCAL);
	for (uint64_t at = 0; at < file_size(); at += DISK_WRITE) {
		if ((errno = -file_pwrite_all(fd, buffers + id * DISK_WRITE, DISK_WRITE, at)))
			err(1, "write in %s", LOCAL);
		if ((sync_each || at + DISK_WRITE == file_size()) && fsync(fd) < 0)
			err(1, "sync in %s", LOCAL);
	}
	close(fd);
}

static void write_disk(long id)
{
	write_file(id, "", false);
}

static void write_disk_synced(long id)
{
	write_file(id, ".synced", true);
}

static void must_read(int fd, long id, size_t size, uint64_t at)
{
	if (file_pread_all(fd, buffers + id * DISK_WRITE, size, at) != (ssize_t)size)
		errx(1, "cannot read in %s", LOCAL);
}

static void read_disk(long id)
{
	int fd = must_open(path_of("%s/%ld", LOCAL, id), O_RDONLY | O_DIRECT);

	for (uint64_t at = 0; at < file_size(); at += MIB)
		must_read(fd, id, MIB, at);
	close(fd);
}

static void read_pages(long id)
{
	int fd = must_open(path_of("%s/%ld", LOCAL, id), O_RDONLY | O_DIRECT);

	for (long i = 0; i < scaled(RANDOM_READS); i++)
		must_read(fd, id, PATTERN_PAGE, pattern_mix(i) % (file_size() / PATTERN_PAGE) * PATTERN_PAGE);
	close(fd);
}

/* Over blocks that have been written, so that the disk's own file system has nothing to commit. */
static void sync_pages(long id)
{
	int fd = must_open(path_of("%s/%ld", LOCAL, id), O_WRONLY | O_DIRECT | O_DSYNC);

	for (long i = 0; i < scaled(SYNCS); i++)
		if ((errno = -file_pwrite_all(fd, buffers, PATTERN_PAGE, i * PATTERN_PAGE)))
			err(1, "write in %s", LOCAL);
	close(fd);
}

static void make_buffers(void)
{
	if (!(buffers = aligned_alloc(DISK_WRITE, THREADS * DISK_WRITE)))
		err(1, "allocate");
	madvise(buffers, THREADS * DISK_WRITE, MADV_HUGEPAGE);
	pattern_fill(buffers, THREADS * DISK_WRITE, 0, 0);
	sync();
}

static void time_threads(const char *row, long threads, void (*run)(long), double each, const char *unit)
{
	struct meter start = meter_read();

	in_parallel(threads, run);
	report(row, threads * each / meter_since(start).wall, unit);
}

/* The work of ckpt_write, direct_read, rand_read_4k and sync_write, done in the way that suits a disk best.
 */
void row_disk(void)
{
	make_buffers();
	time_threads("disk_write", THREADS, write_disk, file_size() / 1e6, "MB/s");
	time_threads("disk_write_synced", THREADS, write_disk_synced, file_size() / 1e6, "MB/s");
	time_threads("disk_read", THREADS, read_disk, file_size() / 1e6, "MB/s");
	time_threads("disk_read_4k", THREADS, read_pages, scaled(RANDOM_READS), "IOPS");
	time_threads("disk_sync_4k", 1, sync_pages, scaled(SYNCS), "syncs/s");
}

static void read_hole(long id)
{
	static _Atomic int serial;
	int fd = must_open(path_of("%s/hole%d", LOCAL, serial++), O_RDWR | O_CREAT);

	if (ftruncate(fd, file_size()) < 0)
		err(1, "lengthen in %s", LOCAL);
	for (uint64_t at = 0; at < file_size(); at += MIB)
		must_read(fd, id, MIB, at);
	close(fd);
}

/* Touches a huge page's worth of memory, and frees all but its first page, which it leaves in the pipe. */
static void warm_up(uint8_t *huge, int pipe_fd)
{
	size_t page = (size_t)getpagesize();

	for (size_t at = 0; at < HUGE_PAGE; at += page)
		huge[at] = 1;
	madvise(huge, page, MADV_COLD); /* splits it, or the rest would not be freed */
	if (vmsplice(pipe_fd, &(struct iovec){huge, page}, 1, SPLICE_F_NONBLOCK) < 0)
		err(1, "hold a page");
}

/*
 * A virtual machine may hand whole free huge pages back to its host, and touching them again is slow. Holding
 * one small page of each leaves the rest warm for whoever allocates next, until this process is ended.
 * Pipes hold them, since compaction would move a page that is merely mapped.
 */
void row_warm(void)
{
	const char *gib = getenv("WARM_GIB");
	size_t size = strtoull(gib ? gib : "0", NULL, 10) * GIB, mapped = size + HUGE_PAGE;
	uint8_t *all = mmap(NULL, mapped, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	int ends[2] = {-1, -1};

	if (all == MAP_FAILED)
		err(1, "map WARM_GIB of memory");
	madvise(all, mapped, MADV_HUGEPAGE);
	for (size_t i = 0; i < size / HUGE_PAGE; i++) {
		if (i % PIPE_PAGES == 0 &&
		    (pipe(ends) < 0 || fcntl(ends[1], F_SETPIPE_SZ, PIPE_PAGES * getpagesize()) < 0))
			err(1, "make a pipe");
		warm_up(all + -(uintptr_t)all % HUGE_PAGE + i * HUGE_PAGE, ends[1]);
	}
	munmap(all, mapped);
	puts("warm");
	pause();
}

/* Reading a local file that is one hole does nothing but fill the page cache. */
void row_memory(void)
{
	make_buffers();
	time_threads("cache_fill", THREADS, read_hole, file_size() / 1e6, "MB/s");
	time_threads("cache_fill_1", 1, read_hole, file_size() / 1e6, "MB/s");
}

#include "oss/probe.h"

#include "base/mem.h"
#include "oss/listing.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

struct reading {
	struct target *target;
	struct buffer buffer;
	int64_t deadline, bytes;
	bool failed;
};

static bool goes_on(const struct reading *r)
{
	return !r->failed && (r->bytes == 0 || clock_now() < r->deadline);
}

/* Holes cost a disk nothing, so they are left out. A segment that is deleted meanwhile does no harm. */
static void read_segment(struct reading *r, uint64_t segment)
{
	struct target *t = r->target;
	struct segment_path path = segment_path(segment);
	int fd = t->disk->ops->open(t->disk, t->dirfd, path.text, O_RDONLY | O_NOFOLLOW | O_DIRECT);

	if (fd == -EINVAL)
		fd = t->disk->ops->open(t->disk, t->dirfd, path.text, O_RDONLY | O_NOFOLLOW);
	if (fd < 0)
		return;
	for (off_t at = 0, end = 0; goes_on(r);) {
		if (at >= end &&
		    ((at = lseek(fd, at, SEEK_DATA)) < 0 || (end = lseek(fd, at, SEEK_HOLE)) <= at))
			break;
		size_t len = MIN(end - at, (off_t)r->buffer.blocks * FRAME_BLOCK);
		ssize_t got = t->disk->ops->read(t->disk, fd, r->buffer.bytes, len, at);

		r->failed = got == -EIO;
		if (got <= 0)
			break;
		r->bytes += got;
		at += got;
	}
	close(fd);
}

static void read_folder(struct reading *r, uint8_t folder)
{
	struct buf list = {0};
	struct wire w = wire_writer(&list);

	r->failed = listing_page(r->target, folder, 0, &w) < 0;
	for (w = wire_reader(buf_slice(&list)); wire_more(&w) && goes_on(r);) {
		uint64_t segment;

		wire_u64(&w, &segment);
		read_segment(r, segment);
	}
	buf_free(&list);
}

int64_t probe_disk(struct target *t, struct buffer b, int64_t deadline)
{
	struct reading r = {.target = t, .buffer = b, .deadline = deadline};
	uint8_t first = random_u64();

	for (unsigned i = 0; goes_on(&r) && (i < FOLDERS || r.bytes > 0); i++)
		read_folder(&r, (first + i) % FOLDERS);
	return r.failed ? -EIO : r.bytes;
}

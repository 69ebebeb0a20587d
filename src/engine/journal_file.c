#include "engine/journal_file.h"

#include "base/file.h"
#include "base/hash.h"
#include "base/mem.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define HEAD_SIZE 20
#define ROW_OVERHEAD 9

struct head {
	uint32_t crc; /* of the rest of the head, and the rows */
	uint64_t cycle;
	uint32_t offset, length;
};

static void wire_head(struct wire *w, struct head *h)
{
	wire_u32(w, &h->crc);
	wire_u64(w, &h->cycle);
	wire_u32(w, &h->offset);
	wire_u32(w, &h->length);
}

static void wire_row(struct wire *w, struct engine_write *row)
{
	wire_bool(w, &row->erase);
	wire_slice(w, &row->key, ENGINE_KEY_MAX);
	wire_slice(w, &row->value, JOURNAL_RECORD_MAX);
	wire_require(w, row->key.len > 0);
}

static uint32_t crc_of(const uint8_t *record, uint32_t length)
{
	return hash_crc32c(0, record + sizeof(uint32_t), HEAD_SIZE - sizeof(uint32_t) + length);
}

static size_t rows_size(const struct engine_batch *batch)
{
	size_t size = 0;

	for (const struct engine_write *w = batch->writes; w < batch->writes + batch->count; w++)
		size += ROW_OVERHEAD + w->key.len + w->value.len;
	return size;
}

size_t journal_record_size(const struct engine_batch *batch)
{
	return ROUND_UP(HEAD_SIZE + rows_size(batch), JOURNAL_BLOCK);
}

void journal_record_encode(const struct engine_batch *batch, uint64_t cycle, uint32_t offset, uint8_t *out)
{
	struct head head = {.cycle = cycle, .offset = offset, .length = (uint32_t)rows_size(batch)};
	struct buf record = buf_over(out, journal_record_size(batch));
	struct wire w = wire_writer(&record);

	wire_head(&w, &head);
	for (size_t i = 0; i < batch->count; i++)
		wire_row(&w, (struct engine_write *)&batch->writes[i]);
	memset(out + record.len, 0, record.capacity - record.len);
	head.crc = crc_of(out, head.length);
	record.len = 0;
	wire_head(&w, &head);
}

static bool find_record(struct slice image, size_t offset, uint64_t cycle, struct slice *rows)
{
	struct wire w = wire_reader((struct slice){image.data + offset, image.len - offset});
	struct head head;

	wire_head(&w, &head);
	*rows = (struct slice){w.pos, head.length};
	return !w.bad && head.cycle == cycle && head.offset == offset && head.length <= w.left &&
	       head.crc == crc_of(image.data + offset, head.length);
}

static int add_batch(struct slice rows, struct overlay *o)
{
	struct engine_write *writes = mem_resize(NULL, rows.len / ROW_OVERHEAD + 1, sizeof(*writes));
	struct wire w = wire_reader(rows);
	size_t count = 0;

	while (wire_more(&w))
		wire_row(&w, &writes[count++]);
	if (!w.bad)
		overlay_add(o, writes, count);
	free(writes);
	return wire_end(&w);
}

int journal_replay(struct slice image, uint64_t cycle, struct overlay *o)
{
	bool ended = false;
	struct slice rows;

	for (size_t offset = 0; offset < image.len;) {
		if (!find_record(image, offset, cycle, &rows)) {
			ended = true;
			offset += JOURNAL_BLOCK;
			continue;
		}
		/* A record is written only once the one before it is durable, so a crash tears only the last.
		 */
		if (ended || add_batch(rows, o) < 0)
			return -EBADMSG;
		offset += ROUND_UP(HEAD_SIZE + rows.len, JOURNAL_BLOCK);
	}
	return 0;
}

int journal_file_open(int dirfd)
{
	const int flags = O_WRONLY | O_DSYNC | O_CLOEXEC;
	struct stat st;

	/* Blocks that were only allocated would cost the disk's own journal a commit at their first write. */
	if (fstatat(dirfd, JOURNAL_FILE, &st, 0) < 0 || st.st_size != JOURNAL_SIZE) {
		void *zeros = mem_zalloc(JOURNAL_SIZE);
		int rc = file_replace(dirfd, JOURNAL_FILE, zeros, JOURNAL_SIZE, 0600);

		free(zeros);
		if (rc < 0)
			return rc;
	}
	/* Whoever made it may have died before its name was durable. */
	int rc = file_sync_dir(dirfd, ".");

	if (rc < 0)
		return rc;
	int fd = openat(dirfd, JOURNAL_FILE, flags | O_DIRECT);

	if (fd < 0 && errno == EINVAL)
		fd = openat(dirfd, JOURNAL_FILE, flags);
	return fd < 0 ? -errno : fd;
}

/* A read is cut into parts under the lease; the parts are then fetched without the lock. */
#include "base/pool.h"
#include "client/calls.h"
#include "client/cluster.h"
#include "client/extents.h"
#include "client/fetch.h"
#include "client/readahead.h"
#include "client/runs.h"
#include "client/wait.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#define PARTS_MAX 512 /* more than this are copied into one */
#define DAMAGE_TRIES 3
#define RETRY_EVERY (100 * MILLISECOND)
#define PATH_PATIENCE (2 * SECOND)

struct part {
	const uint8_t *bytes;
	uint32_t length;
	struct chunk *chunk; /* held */
	struct ahead *ahead; /* held */
	uint8_t *allocated;
	bool remote;
	struct target_read read;
	struct copies copies;
	uint32_t skip; /* in the first block */
};

struct reading {
	struct part *parts;
	size_t count, capacity, length;
	uint8_t *scratch;
	size_t scratch_used;
	uint8_t *joined;
	struct target_read failed; /* for the log */
};

static uint8_t zeros[CLIENT_IO_MAX]; /* never written; not const, so that it takes no room in the file */

static struct part *add_part(struct reading *r, uint64_t length)
{
	if (r->count == r->capacity) {
		r->capacity = r->capacity ? 4 * r->capacity : 2;
		r->parts = mem_resize(r->parts, r->capacity, sizeof(*r->parts));
	}
	r->parts[r->count] = (struct part){.length = (uint32_t)length};
	r->length += length;
	return &r->parts[r->count++];
}

static uint8_t *take_scratch(struct client *c, struct reading *r, struct part *p, size_t size)
{
	if (r->scratch_used + size > SLICE_BUFFER_SIZE)
		return p->allocated = mem_alloc(size);
	if (!r->scratch)
		r->scratch = pool_get(c->readahead.buffers);
	r->scratch_used += size;
	return r->scratch + r->scratch_used - size;
}

static int add_piece(struct client *c, struct reading *r, const struct located_piece *where, uint64_t start,
		     uint64_t end, bool afresh)
{
	const struct piece *whole = &where->piece;

	if (whole->kind == PIECE_INLINE) {
		struct part *p = add_part(r, end - start);

		p->bytes = memcpy(take_scratch(c, r, p, p->length), whole->data + (start - whole->offset),
				  p->length);
		return piece_inline_sound(whole) ? 0 : -EBADMSG;
	}
	struct piece cut = slice_cut(whole, start, end);
	struct part *p = add_part(r, cut.length);

	p->remote = true;
	p->copies = where->copies;
	p->skip = cut.skip % FRAME_BLOCK;
	p->read = slice_read(where, &cut);
	p->read.from_disk = afresh;
	p->ahead = afresh ? NULL : readahead_take(c, &cut);
	if (!p->ahead)
		p->read.into = take_scratch(c, r, p, (size_t)p->read.block_count * FRAME_BLOCK);
	return 0;
}

/* Adds the part that starts at start. -EAGAIN if the map there is not known. */
static int add_next(struct client *c, struct reading *r, struct inode *inode, uint64_t start, uint64_t end,
		    bool afresh)
{
	const struct extent *e = extent_showing(inode, start, &end);

	if (!e)
		return -EAGAIN;
	if (e->kind == EXTENT_PIECE)
		return add_piece(c, r, e->located, start, end, afresh);
	struct part *p = add_part(r, end - start);

	p->bytes = zeros;
	if (e->kind == EXTENT_RUN) {
		p->chunk = e->run->chunk;
		p->chunk->holds++;
		p->bytes = p->chunk->bytes + e->run->at + (start - e->run->offset);
	}
	return 0;
}

static int plan(struct client *c, struct reading *r, struct client_file *f, uint64_t offset, size_t length,
		bool afresh)
{
	struct inode *inode = f->inode;
	int rc = wait_live(c);

	while (rc == 0) {
		uint64_t at = offset + r->length, end = MIN(offset + length, inode->attr.size);

		inode->has_pages |= inode->valid && !(f->flags & OPEN_BY_CLIENT);
		if (inode->valid && at >= end)
			break;
		rc = inode->valid ? add_next(c, r, inode, at, end, afresh) : -EAGAIN;
		if (rc == -EAGAIN) {
			struct mds_request args = {.ino = ino_of(inode), .start = MIN(at, FILE_SIZE_MAX - 1)};

			rc = call_simple(c, MDS_MAP, &args, NULL);
			rc = rc < 0 ? rc : wait_live(c);
		}
	}
	return rc == -ENOENT ? -ESTALE : rc;
}

static void fetch_unfetched(struct client *c, struct reading *r)
{
	struct target_read *reads = mem_resize(NULL, r->count, sizeof(*reads));
	size_t count = 0;

	for (size_t i = 0; i < r->count; i++)
		if (r->parts[i].read.into)
			reads[count++] = r->parts[i].read;
	if (count) {
		unlock_to_block(c);
		fetch_blocks(c, reads, count);
		for (size_t i = 0, n = 0; i < r->count; i++) {
			struct part *p = &r->parts[i];

			if (!p->read.into)
				continue;
			p->read = reads[n++];
			for (unsigned copy = 1; p->read.result < 0 && copy < p->copies.count; copy++) {
				p->read.target = p->copies.target[copy];
				fetch_blocks(c, &p->read, 1);
			}
		}
		lock_take(&c->lock);
	}
	free(reads);
}

static int fetch(struct client *c, struct reading *r)
{
	fetch_unfetched(c, r);
	for (size_t i = 0; i < r->count; i++) {
		struct part *p = &r->parts[i];
		int rc = 0;

		while (rc == 0 && p->ahead && !p->ahead->done)
			rc = wait_progress(c);
		if (rc < 0)
			return -EINTR;
		if (!p->remote)
			continue;
		const struct target_read *got = p->ahead ? &p->ahead->read : &p->read;

		if (got->result < 0) {
			r->failed = *got;
			return got->result;
		}
		p->bytes =
			got->into + (size_t)(p->read.first_block - got->first_block) * FRAME_BLOCK + p->skip;
	}
	return 0;
}

static void clear(struct client *c, struct reading *r)
{
	for (size_t i = 0; i < r->count; i++) {
		if (r->parts[i].chunk)
			chunk_drop(c, r->parts[i].chunk);
		if (r->parts[i].ahead)
			readahead_drop(c, r->parts[i].ahead);
		free(r->parts[i].allocated);
	}
	if (r->scratch)
		pool_put(c->readahead.buffers, r->scratch);
	free(r->parts);
	free(r->joined);
	*r = (struct reading){.failed = r->failed};
}

static void report_damage(struct client *c, const struct inode *inode, uint64_t offset,
			  const struct target_read *failed, int error)
{
	struct call *call = call_new(c, MDS_PATH, &(struct mds_request){.ino = ino_of(inode)});
	struct slice path =
		call_run(c, call, clock_now() + PATH_PATIENCE) == 0 ? call->reply.text : slice_of("a file");
	const char *why = error == -EBADMSG ? "checksum mismatch" : strerror(-error);

	if (failed->frame.segment)
		log_error("cannot read %.*s (inode %" PRIu64 ") near offset %" PRIu64
			  ": %s in segment %" PRIx64 " on target %u",
			  (int)path.len, path.data, ino_of(inode), offset, why, failed->frame.segment,
			  failed->target);
	else
		log_error("cannot read %.*s (inode %" PRIu64 ") near offset %" PRIu64
			  ": %s in data on the MDT",
			  (int)path.len, path.data, ino_of(inode), offset, why);
	call_free(c, call);
}

static int read_parts(struct client *c, struct client_file *f, struct reading *r, uint64_t offset,
		      size_t length)
{
	for (int tries = 0, failures = 0;; tries++) {
		int rc = plan(c, r, f, offset, length, tries > 0);

		if (rc < 0 && rc != -EBADMSG)
			return rc;
		if (rc == 0 && tries == 0 && !(f->flags & OPEN_BY_CLIENT))
			readahead_note(c, f, offset, r->length);
		if (rc == 0 && ((rc = fetch(c, r)) == 0 || rc == -EINTR))
			return rc < 0 && wait_overdue(c) ? -EIO : rc;
		clear(c, r);
		/* The grant may be old, or our own overwrite may have freed what we were reading. */
		extents_clear(c, &f->inode->map);
		if (rc == -EHOSTUNREACH && (f->flags & OPEN_BY_CLIENT))
			return rc;
		if (rc == -EHOSTUNREACH) {
			cluster_refresh_soon(c);
			if ((rc = wait_for(c, RETRY_EVERY)) < 0)
				return rc;
		} else if (++failures == DAMAGE_TRIES) {
			report_damage(c, f->inode, offset, &r->failed, rc);
			return -EIO;
		}
	}
}

static void hand_over(struct reading *r, struct client_data *out)
{
	bool join = r->count > PARTS_MAX;

	out->reading = r;
	out->count = join ? 1 : (int)r->count;
	out->parts = mem_resize(NULL, (size_t)out->count, sizeof(*out->parts));
	if (join) {
		r->joined = mem_alloc(r->length);
		out->parts[0] = (struct iovec){r->joined, r->length};
	}
	for (size_t i = 0, at = 0; i < r->count; at += r->parts[i++].length) {
		if (join)
			memcpy(r->joined + at, r->parts[i].bytes, r->parts[i].length);
		else
			out->parts[i] = (struct iovec){(void *)r->parts[i].bytes, r->parts[i].length};
	}
}

ssize_t client_read(struct client *c, struct client_file *f, uint64_t offset, size_t length,
		    struct client_data *out)
{
	if (offset > FILE_SIZE_MAX)
		return -EINVAL;
	struct reading *r = mem_zalloc(sizeof(*r));

	lock_take(&c->lock);
	int rc = f->error ? f->error : read_parts(c, f, r, offset, MIN(length, CLIENT_IO_MAX));

	if (rc < 0)
		clear(c, r);
	c->bytes_read += r->length;
	lock_drop(&c->lock);
	if (rc < 0) {
		free(r);
		return rc;
	}
	hand_over(r, out);
	return (ssize_t)r->length;
}

void client_read_done(struct client *c, struct client_data *data)
{
	lock_take(&c->lock);
	clear(c, data->reading);
	lock_drop(&c->lock);
	free(data->reading);
	free(data->parts);
}

#include "oss/buffers.h"

#define READING_BLOCKS 256
#define READING_MAX 64
#define WRITING_MAX 32
#define OWN_MAX 64
/* A sender has stalled if one step takes this long. That matters only while others need its buffer. */
#define FILL_STEP (256 * KIB)
#define STALLED_AFTER (2 * SECOND)

struct filling {
	struct list link;
	struct rpc_conn *from;
	int64_t since;
};

static struct pool *pool_for(uint32_t blocks)
{
	return pool_new(FRAME_HEAD_MAX + (size_t)blocks * FRAME_BLOCK);
}

/*
 * Reads use the same pool as writes, though they need less: its buffers are of huge pages, and a
 * disk can fill one stretch of memory much faster than hundreds of scattered pages.
 */
void buffers_init(struct buffers *b)
{
	uint32_t frame = frame_blocks(FRAME_PAYLOAD_MAX);

	lock_init(&b->lock);
	cond_init(&b->returned);
	list_init(&b->filling);
	b->small = (struct buffer_class){pool_for(BUFFER_SMALL_BLOCKS), BUFFER_SMALL_BLOCKS, 0};
	b->writing = (struct buffer_class){pool_for(frame), frame, WRITING_MAX};
	b->reading = (struct buffer_class){b->writing.pool, READING_BLOCKS, READING_MAX};
	b->own = (struct buffer_class){pool_for(BUFFER_OWN_BLOCKS), BUFFER_OWN_BLOCKS, OWN_MAX};
}

void buffers_destroy(struct buffers *b)
{
	pool_free(b->small.pool);
	pool_free(b->writing.pool);
	pool_free(b->own.pool);
	cond_destroy(&b->returned);
	lock_destroy(&b->lock);
}

void buffers_trim(struct buffers *b)
{
	pool_trim(b->small.pool);
	pool_trim(b->writing.pool);
	pipes_trim();
}

static struct buffer lend(struct buffer_class *class)
{
	return (struct buffer){pool_get(class->pool), class->blocks, class};
}

struct buffer buffer_small(struct buffers *b)
{
	return lend(&b->small);
}

struct buffer buffer_for_read(struct buffers *b, uint32_t blocks)
{
	if (blocks <= BUFFER_SMALL_BLOCKS)
		return lend(&b->small);
	lock_take(&b->lock);
	bool large = b->reading.spare > 0;
	b->reading.spare -= large;
	lock_drop(&b->lock);
	return lend(large ? &b->reading : &b->small);
}

/* Returns when to look again. */
static int64_t drop_stalled(struct buffers *b)
{
	int64_t now = clock_now();

	LIST_EACH(f, &b->filling, struct filling, link) {
		if (now < f->since + STALLED_AFTER)
			return f->since + STALLED_AFTER;
		log_warn("dropped %s, which stalled in a write while others waited", rpc_peer_host(f->from));
		rpc_shutdown(f->from);
		list_remove(&f->link);
	}
	return now + STALLED_AFTER;
}

struct buffer buffer_own(struct buffers *b)
{
	lock_take(&b->lock);
	bool spare = b->own.spare > 0;
	b->own.spare -= spare;
	lock_drop(&b->lock);
	return spare ? lend(&b->own) : (struct buffer){0};
}

struct buffer buffer_for_write(struct buffers *b, uint32_t blocks)
{
	if (blocks <= BUFFER_SMALL_BLOCKS)
		return lend(&b->small);
	lock_take(&b->lock);
	while (b->writing.spare == 0)
		cond_wait_until(&b->returned, &b->lock, drop_stalled(b));
	b->writing.spare--;
	lock_drop(&b->lock);
	return lend(&b->writing);
}

int buffer_fill(struct buffers *b, struct buffer buffer, struct rpc_conn *from, size_t len)
{
	struct filling f = {.from = from};
	int rc = 0;

	if (buffer.class == &b->small)
		return rpc_recv_bulk(from, buffer.bytes, len);
	list_init(&f.link);
	for (size_t done = 0; rc == 0 && done < len; done += FILL_STEP) {
		lock_take(&b->lock);
		f.since = clock_now();
		list_move(&b->filling, &f.link);
		lock_drop(&b->lock);
		rc = rpc_recv_bulk(from, buffer.bytes + done, MIN(len - done, FILL_STEP));
	}
	lock_take(&b->lock);
	list_remove(&f.link);
	lock_drop(&b->lock);
	return rc;
}

void buffer_return(struct buffers *b, struct buffer buffer)
{
	if (buffer.class == &b->own)
		pool_discard(b->own.pool, buffer.bytes);
	else
		pool_put(buffer.class->pool, buffer.bytes);
	if (buffer.class == &b->small)
		return;
	lock_take(&b->lock);
	buffer.class->spare++;
	if (buffer.class == &b->writing)
		cond_wake_one(&b->returned);
	lock_drop(&b->lock);
}

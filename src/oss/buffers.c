#include "oss/buffers.h"

#define READING_BLOCKS 256
#define READING_MAX 64
#define WRITING_MAX 32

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
	b->small = (struct buffer_class){pool_for(BUFFER_SMALL_BLOCKS), BUFFER_SMALL_BLOCKS, 0};
	b->writing = (struct buffer_class){pool_for(frame), frame, WRITING_MAX};
	b->reading = (struct buffer_class){b->writing.pool, READING_BLOCKS, READING_MAX};
}

void buffers_destroy(struct buffers *b)
{
	pool_free(b->small.pool);
	pool_free(b->writing.pool);
	cond_destroy(&b->returned);
	lock_destroy(&b->lock);
}

void buffers_trim(struct buffers *b)
{
	pool_trim(b->small.pool);
	pool_trim(b->writing.pool);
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

struct buffer buffer_for_write(struct buffers *b, uint32_t blocks)
{
	if (blocks <= BUFFER_SMALL_BLOCKS)
		return lend(&b->small);
	lock_take(&b->lock);
	while (b->writing.spare == 0)
		cond_wait(&b->returned, &b->lock);
	b->writing.spare--;
	lock_drop(&b->lock);
	return lend(&b->writing);
}

void buffer_return(struct buffers *b, struct buffer buffer)
{
	pool_put(buffer.class->pool, buffer.bytes);
	if (buffer.class == &b->small)
		return;
	lock_take(&b->lock);
	buffer.class->spare++;
	if (buffer.class == &b->writing)
		cond_wake_one(&b->returned);
	lock_drop(&b->lock);
}

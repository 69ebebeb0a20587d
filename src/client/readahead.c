#include "client/readahead.h"

#include "base/crew.h"
#include "base/pool.h"
#include "client/extents.h"
#include "client/fetch.h"
#include "client/wait.h"

#define WINDOW_MIN (3 * MIB)
#define STREAK_MIN (256 * KIB)
/* The front's threads hand us one stream's reads out of order, by up to this much. */
#define DISORDER (8 * MIB)
#define STREAM_READ_MIN (64 * KIB)
#define ABANDONED_AFTER (500 * MILLISECOND)

struct piece slice_cut(const struct piece *p, uint64_t start, uint64_t end)
{
	uint64_t size = (uint64_t)SLICE_BLOCKS * FRAME_BLOCK, into = p->skip + (start - p->offset);

	return piece_cut(p, start, MIN(end, start + size - into % size));
}

struct target_read slice_read(const struct located_piece *where, const struct piece *part)
{
	return (struct target_read){
		.target = where->copies.target[0],
		.grant = where->grant,
		.frame = part->frame,
		.first_block = piece_first_block(part),
		.block_count = piece_end_block(part) - piece_first_block(part),
	};
}

static uint64_t key_of(const struct piece *part)
{
	return (part->frame.segment << 32) + part->frame.offset + piece_first_block(part) / SLICE_BLOCKS;
}

static struct ahead *find(struct client *c, const struct piece *part)
{
	for (struct table_link *l = table_find(&c->readahead.slices, key_of(part)); l;
	     l = table_find_next(l)) {
		struct ahead *a = CONTAINER_OF(l, struct ahead, link);
		const struct target_read *r = &a->read;

		if (r->frame.segment == part->frame.segment && r->frame.offset == part->frame.offset &&
		    r->first_block <= piece_first_block(part) &&
		    r->first_block + r->block_count >= piece_end_block(part))
			return a;
	}
	return NULL;
}

void readahead_drop(struct client *c, struct ahead *a)
{
	if (--a->holds > 0)
		return;
	pool_put(c->readahead.buffers, a->read.into);
	c->readahead.count--;
	free(a);
}

static void unlist(struct client *c, struct ahead *a)
{
	table_remove(&c->readahead.slices, &a->link);
	list_remove(&a->in_oldest);
}

struct ahead *readahead_take(struct client *c, const struct piece *part)
{
	struct ahead *a = find(c, part);

	if (!a)
		return NULL;
	a->unread -= MIN(a->unread, part->length);
	if (a->unread == 0)
		unlist(c, a); /* the table's hold becomes the caller's */
	else
		a->holds++;
	return a;
}

void readahead_expire(struct client *c, int64_t before)
{
	LIST_EACH(a, &c->readahead.oldest, struct ahead, in_oldest) {
		if (a->born >= before)
			break;
		unlist(c, a);
		readahead_drop(c, a);
	}
}

static void fetch(void *arg)
{
	struct ahead *a = arg;
	struct client *c = a->client;

	fetch_blocks(c, &a->read, 1);
	lock_take(&c->lock);
	a->done = true;
	readahead_drop(c, a);
	note_progress(c);
	lock_drop(&c->lock);
}

static bool start_fetch(struct client *c, const struct located_piece *where, const struct piece *part)
{
	struct readahead *ra = &c->readahead;

	if (find(c, part))
		return true;
	if (ra->count * MIB >= c->tunables.readahead_total)
		readahead_expire(c, clock_now() - ABANDONED_AFTER);
	if (ra->count * MIB >= c->tunables.readahead_total)
		return false;
	struct ahead *a = mem_zalloc(sizeof(*a));

	a->client = c;
	a->read = slice_read(where, part);
	a->read.into = pool_get(ra->buffers);
	a->unread = part->length;
	a->holds = 2; /* the table's and the fetcher's */
	a->born = clock_now();
	table_add(&ra->slices, &a->link, key_of(part));
	list_append(&ra->oldest, &a->in_oldest);
	ra->count++;
	crew_run(ra->fetchers, fetch, a);
	return true;
}

static void fetch_until(struct client *c, struct client_file *f, uint64_t end)
{
	for (struct extent *e; f->fetched < end && (e = extent_at(&f->inode->map, f->fetched));) {
		if (e->kind != EXTENT_PIECE || e->located->piece.kind != PIECE_SEGMENT) {
			f->fetched = e->end;
			continue;
		}
		struct piece part = slice_cut(&e->located->piece, f->fetched, e->end);

		if (!start_fetch(c, e->located, &part))
			return;
		f->fetched += part.length;
	}
}

void readahead_note(struct client *c, struct client_file *f, uint64_t offset, size_t length)
{
	uint64_t distance = offset > f->next ? offset - f->next : f->next - offset;
	uint64_t end = offset + length;

	if (distance == 0 || (length >= STREAM_READ_MIN && distance <= MIN(DISORDER, 2 * f->streak))) {
		f->streak += length;
		f->next = MAX(f->next, end);
	} else {
		f->streak = f->fetched = 0;
		f->next = end;
	}
	f->fetched = MAX(f->fetched, f->next);
	/* Bytes that wait long fall out of the processor's cache, so many streams each get less. */
	uint64_t most = c->tunables.readahead_per_file;
	uint64_t window = c->readahead.count * MIB < most ? most : MIN(most, WINDOW_MIN);

	if (f->streak >= STREAK_MIN)
		fetch_until(c, f, MIN(f->inode->attr.size, f->next + MIN(f->streak, window)));
}

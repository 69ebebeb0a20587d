#include "client/loads.h"

#include "client/budget.h"
#include "client/chunks.h"
#include "client/cluster.h"
#include "client/log.h"
#include "client/placement.h"
#include "client/wait.h"

#include <errno.h>
#include <string.h>

struct load {
	struct list link;
	struct chunk *chunk; /* held */
	uint64_t ino, edition, offset;
	uint32_t at, length;
};

/* Takes as much as fits in one chunk, and returns that. */
static int load_some(struct client *c, const struct attr *a, const struct layout *layout, uint64_t offset,
		     struct slice data, uint64_t *reserved)
{
	bool pack = offset < PACK_FILE_LIMIT;
	struct layout_place place;
	struct chunk *k;
	int rc = layout_place_in(layout, a->seed, &c->map, offset, &place);

	if (rc < 0)
		return rc;
	uint32_t length =
		(uint32_t)MIN(MIN(data.len, place.length), pack ? PACK_FILE_LIMIT - offset : UINT32_MAX);

	if ((rc = chunk_for(c, a->ino, pack, &place, length, &k)) < 0)
		return rc;
	length = MIN(length, k->capacity - k->used);
	struct load *l = mem_alloc(sizeof(*l));

	*l = (struct load){
		.chunk = k, .ino = a->ino, .edition = a->data_version, .offset = offset, .length = length};
	l->at = chunk_take(k, length, reserved);
	k->loads++;
	k->copying++;
	lock_drop(&c->lock);
	memcpy(k->bytes + l->at, data.data, length);
	lock_take(&c->lock);
	if (--k->copying == 0 && k->state != CHUNK_OPEN)
		note_progress(c);
	list_append(&c->writeback.loads, &l->link);
	if (!pack || k->used == k->capacity)
		chunk_seal(c, k);
	return (int)length;
}

int client_load(struct client *c, const struct inode_record *file, uint64_t offset, struct slice data)
{
	struct layout layout;

	if (layout_decode(file->extra, &layout) < 0)
		return -EIO;
	lock_take(&c->lock);
	if (!c->target_count)
		(void)cluster_refresh(c, NULL);
	uint64_t reserved = data.len * layout_copies(file->extra, &c->map);
	int rc = c->target_count ? log_wait_room(c) : -EHOSTUNREACH;

	if (rc == 0 && (rc = budget_reserve(c, reserved)) == 0) {
		while (data.len && (rc = load_some(c, &file->attr, &layout, offset, data, &reserved)) > 0) {
			offset += (unsigned)rc;
			data = (struct slice){data.data + rc, data.len - (unsigned)rc};
		}
		budget_refund(c, reserved);
	}
	lock_drop(&c->lock);
	return MIN(rc, 0);
}

static int log_load(struct client *c, const struct load *l)
{
	const struct chunk *k = l->chunk;
	int rc = 0;

	while (rc == 0 && !k->sent)
		rc = wait_progress(c);
	if (rc < 0 || k->sent < 0)
		return rc < 0 ? rc : k->sent;
	if (k->segment->generation != c->generation)
		return -EIO;
	log_add(c, NULL,
		&(struct change){.kind = CHANGE_LOAD,
				 .when = stamp_now(),
				 .ino = l->ino,
				 .id = l->edition,
				 .piece = {.kind = PIECE_SEGMENT,
					   .offset = l->offset,
					   .length = l->length,
					   .frame = k->frame,
					   .skip = l->at}});
	return 0;
}

int client_store_loads(struct client *c)
{
	struct list taken;
	int first = 0;

	list_init(&taken);
	lock_take(&c->lock);
	LIST_EACH(l, &c->writeback.loads, struct load, link) {
		list_move(&taken, &l->link);
		chunk_seal(c, l->chunk);
	}
	for (struct load *l; (l = LIST_POP(&taken, struct load, link));) {
		int rc = log_load(c, l);

		first = first ? first : rc;
		l->chunk->loads--;
		chunk_drop(c, l->chunk);
		free(l);
	}
	int rc = log_wait_all(c);

	lock_drop(&c->lock);
	return first ? first : rc;
}

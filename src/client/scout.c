#include "client/scout.h"

#include "base/crew.h"
#include "client/inodes.h"
#include "client/listing.h"
#include "client/names.h"
#include "client/trails.h"

#define LISTINGS_MAX 32 /* under way */
#define UNVISITED_MAX 16384
#define NAMES_PER_DIRECTORY 8 /* what one counts as, before it is listed */
#define NAME_COST 128
#define NAMES_AT_ONCE 128
#define TRAILS_TRIED_MAX (2 * LISTINGS_MAX)

enum outcome { ADVANCED, BLOCKED };

void scout_init(struct client *c)
{
	list_init(&c->scout.recent);
	list_init(&c->scout.queue);
	list_init(&c->scout.left);
	c->scout.crew = crew_new("scout", 1);
}

void scout_stop(struct client *c)
{
	crew_free(c->scout.crew);
}

struct slice_order scout_order(struct client *c)
{
	return (struct slice_order){c, FOR_SWEEP, .limit = c->tunables.readahead_total / 2};
}

bool scout_file(struct client *c, struct slice_order *order, const struct inode *file)
{
	if (!file || !trail_worth_fetching(c, file) || !list_empty(&file->files))
		return true;
	if (c->scout.credit <= 0 ||
	    c->shards.held[FOR_SWEEP] + 2 * (file->attr.size + FILE_COST) > order->limit)
		return false;
	struct shard *shard = shard_of(&c->shards, &file->map);

	lock_take(&shard->lock);
	slices_order(order, file, 0, file->attr.size, false);
	lock_drop(&shard->lock);
	trails_note_fetch(c, file);
	c->scout.credit -= (int64_t)(FILE_COST + file->attr.size);
	return true;
}

static void count_unvisited(struct client *c, struct trail *t, size_t names)
{
	if (t->listed || t->read)
		return;
	t->unvisited += (unsigned)names;
	c->scout.unvisited += (unsigned)names;
}

/* Queues the directory just ahead of its parent's remaining names. */
static bool descend(struct client *c, struct trail *t, uint64_t ino)
{
	uint8_t wants = t->wants & WANT_TREE_DATA ? WANT_DATA | WANT_TREE | WANT_TREE_DATA : WANT_TREE;

	if (c->scout.unvisited >= UNVISITED_MAX || c->scout.listings >= LISTINGS_MAX)
		return false;
	trail_get(c, t->link.key); /* or adding the child could free it */
	struct trail *child = trail_get(c, ino);

	if (child != t && (wants & ~child->wants)) {
		child->wants |= wants;
		child->cursor = child->asked = 0;
		list_move(&t->in_queue, &child->in_queue);
		count_unvisited(c, child, NAMES_PER_DIRECTORY);
	}
	return true;
}

static enum outcome finish(struct trail *t)
{
	list_remove(&t->in_queue);
	return ADVANCED;
}

/* Drops the lock. */
static enum outcome ask_for_page(struct client *c, struct trail *t, struct inode *dir)
{
	if (dir->listing || c->scout.listings >= LISTINGS_MAX)
		return BLOCKED;
	if (t->asked > dir->listed || dir->listed < t->cursor) {
		if (dir->thinned) /* the cache cannot hold it */
			return finish(t);
		trail_put_aside(t); /* someone is changing it */
		return ADVANCED;
	}
	t->asked = dir->listed + 1;
	c->scout.credit -= (int64_t)LISTING_COST;
	listing_start(c, dir);
	return ADVANCED;
}

static enum outcome advance(struct client *c, struct trail *t, struct slice_order *order)
{
	struct inode *dir = inode_get(c, t->link.key);
	uint64_t from = t->cursor;
	const struct name *n = name_from(dir, from);

	if (from >= dir->listed)
		return from >= COOKIE_END ? finish(t) : ask_for_page(c, t, dir);
	for (int i = 0; i < NAMES_AT_ONCE; i++, n = name_next(n)) {
		if (!n || n->hash >= dir->listed) {
			t->cursor = dir->listed;
			break;
		}
		bool present = n->known && n->entry.ino;
		bool down = present && S_ISDIR(n->entry.type) && (t->wants & WANT_TREE);
		bool data = present && S_ISREG(n->entry.type) && (t->wants & WANT_DATA);

		if ((down && !descend(c, t, n->entry.ino)) ||
		    (data && !scout_file(c, order, inode_find(c, n->entry.ino))))
			break;
		c->scout.credit -= NAME_COST;
		t->cursor = n->hash + 1;
		if (down)
			break;
	}
	return t->cursor > from ? ADVANCED : BLOCKED;
}

static enum outcome advance_any(struct client *c, struct slice_order *order)
{
	int tried = 0;

	if (c->stopping || c->scout.credit <= 0 || clock_now() >= c->valid_until)
		return BLOCKED;
	for (struct trail *t = LIST_FIRST(&c->scout.queue, struct trail, in_queue);
	     t && tried++ < TRAILS_TRIED_MAX; t = LIST_AFTER(&c->scout.queue, t, struct trail, in_queue))
		if (advance(c, t, order) == ADVANCED)
			return ADVANCED;
	return BLOCKED;
}

static void run(void *arg)
{
	struct client *c = arg;
	struct slice_order order = scout_order(c);

	for (bool more = true; more;) {
		lock_take(&c->lock);
		more = c->scout.running = advance_any(c, &order) == ADVANCED;
		lock_drop(&c->lock);
	}
	slices_send(&order);
}

void scout_wake(struct client *c)
{
	c->scout.earned = 0;
	if (c->scout.running || c->stopping || c->scout.credit <= 0 || list_empty(&c->scout.queue))
		return;
	c->scout.running = true;
	crew_run(c->scout.crew, run, c);
}

void scout_listed(struct client *c, const struct inode *dir, size_t names)
{
	struct trail *t = trail_find(c, ino_of(dir));

	if (t)
		count_unvisited(c, t, names);
	scout_wake(c);
}

#include "client/trails.h"

#include "client/inodes.h"
#include "client/scout.h"
#include "client/slices.h"

#define TRAILS_MAX 4096
#define TRAIL_KEPT (10 * SECOND)
#define IDLE_AFTER (5 * SECOND)
#define LEFT_AFTER (500 * MILLISECOND)
#define REVIEW_EVERY (100 * MILLISECOND)
#define SLICE_KEPT (60 * SECOND)

#define OPENS_BEFORE_DATA 3
#define OPENS_OF_REST 32
#define CHILDREN_BEFORE_TREE 2
/* Unrelated work, such as on code and on data, meets in some directory above, which nobody has listed. */
#define CHILDREN_BEFORE_UNLISTED_TREE 4
#define ANCESTORS_MAX 32
/* Files made one after another have close numbers, and lie side by side in a pack. */
#define NEIGHBOUR_GAP 16
#define NEIGHBOURS_MAX 1024U

#define CREDIT_FOR_MISS 4
#define CREDIT_FOR_HIT 8
/* Files that are fetched from a directory which is being read raise doubt, and opens lower it. */
#define DOUBT_PER_TRAIL 16U
#define DOUBT_ALLOWED (8 * DOUBT_PER_TRAIL)
#define DOUBT_MAX (2 * DOUBT_ALLOWED)
#define DOUBTFUL_DIVISOR 4
#define CREDIT_MAX ((int64_t)(64 * MIB))
#define WAKE_EVERY ((int64_t)(2 * MIB)) /* of credit */

#define SMALL_MIN (32 * KIB)
#define SMALL_MAX MIB
#define NANOSECONDS_PER_BYTE 4 /* what a small file's bytes take, all the way to its reader */

struct trail *trail_find(struct client *c, uint64_t dir)
{
	struct table_link *link = table_find(&c->scout.trails, dir);

	return link ? CONTAINER_OF(link, struct trail, link) : NULL;
}

static void trail_free(struct client *c, struct trail *t)
{
	c->scout.unvisited -= t->unvisited;
	table_remove(&c->scout.trails, &t->link);
	list_remove(&t->in_recent);
	list_remove(&t->in_queue);
	free(t);
}

struct trail *trail_get(struct client *c, uint64_t dir)
{
	struct trail *t = trail_find(c, dir);

	if (!t && c->scout.trails.count >= TRAILS_MAX)
		trail_free(c, LIST_FIRST(&c->scout.recent, struct trail, in_recent));
	if (!t) {
		t = mem_zalloc(sizeof(*t));
		list_init(&t->in_recent);
		list_init(&t->in_queue);
		table_add(&c->scout.trails, &t->link, dir);
	}
	t->used = clock_now();
	list_move(&c->scout.recent, &t->in_recent);
	return t;
}

bool trail_worth_fetching(const struct client *c, const struct inode *file)
{
	uint64_t small = (uint64_t)c->shards.round_trip / NANOSECONDS_PER_BYTE;

	return file->valid && S_ISREG(file->attr.mode) && !file->has_pages && file->attr.size &&
	       file->attr.size <= MIN(MAX(small, SMALL_MIN), SMALL_MAX) && !inode_has_writes(file);
}

static uint64_t parent_of(struct client *c, uint64_t ino)
{
	const struct inode *dir = ino == c->root ? NULL : inode_find(c, ino);

	return dir && dir->attr.parent != ino ? dir->attr.parent : 0;
}

static struct trail *trail_above(struct client *c, const struct trail *t)
{
	return trail_find(c, parent_of(c, t->link.key));
}

/* Whether programs have gone on without coming back to it, or to a tree that it is fetched as part of. */
static bool is_left(struct client *c, const struct trail *t, int64_t now)
{
	for (int i = 0; i < ANCESTORS_MAX; i++) {
		if (now - t->entered < LEFT_AFTER)
			return false;
		if (!(t = trail_above(c, t)) || !(t->wants & WANT_TREE))
			return true;
	}
	return false;
}

/* Or the credit that a program earns in one place would be spent on a guess about another. */
static void review_queue(struct client *c, int64_t now)
{
	c->scout.reviewed = now;
	LIST_EACH(t, &c->scout.left, struct trail, in_queue)
		if (!is_left(c, t, now))
			list_move(&c->scout.queue, &t->in_queue);
	LIST_EACH(t, &c->scout.queue, struct trail, in_queue)
		if (is_left(c, t, now))
			list_move(&c->scout.left, &t->in_queue);
}

static void enter(struct client *c, struct trail *t, int64_t now)
{
	for (int i = 0; t && i < ANCESTORS_MAX && now - t->entered > REVIEW_EVERY; i++, t = trail_above(c, t))
		t->entered = now;
	if (now - c->scout.reviewed > REVIEW_EVERY)
		review_queue(c, now);
}

static struct trail *visit(struct client *c, uint64_t dir)
{
	struct trail *t = trail_get(c, dir);

	enter(c, t, t->used);
	c->scout.visited = t->used;
	c->scout.unvisited -= t->unvisited;
	t->unvisited = 0;
	return t;
}

/* Where the program is now comes first; the rest of the tree that it is in can wait. */
static void want(struct client *c, struct trail *t, uint8_t wants, bool first)
{
	bool news = wants & ~t->wants;

	if (news) {
		t->wants |= wants;
		t->cursor = t->asked = 0;
		c->scout.earned = WAKE_EVERY;
	}
	if (news || (first && !list_empty(&t->in_queue))) {
		list_remove(&t->in_queue);
		list_append(first ? c->scout.queue.next : &c->scout.queue, &t->in_queue);
	}
}

void trail_put_aside(struct trail *t)
{
	list_remove(&t->in_queue);
	t->rest = OPENS_OF_REST;
}

void trails_note_change(struct client *c, const struct inode *dir)
{
	struct trail *t = trail_find(c, ino_of(dir));

	if (!t || t->cursor <= dir->listed)
		return;
	t->cursor = dir->listed;
	trail_put_aside(t);
}

static void take_up(struct client *c, struct trail *t)
{
	t->asked = 0;
	list_append(&c->scout.queue, &t->in_queue);
}

static void earn(struct client *c, uint64_t cost, bool hit)
{
	int64_t credit = (int64_t)cost * (hit ? CREDIT_FOR_HIT : CREDIT_FOR_MISS);

	c->scout.credit = MIN(c->scout.credit + credit, CREDIT_MAX);
	/* Larger batches cost less, but after a miss the program is waiting. */
	c->scout.earned += hit ? credit : 8 * credit;
	if (c->scout.earned >= WAKE_EVERY)
		scout_wake(c);
}

void trails_note_listing(struct client *c, struct inode *dir)
{
	if (!c->tunables.readahead_total)
		return;
	struct trail *t = visit(c, ino_of(dir)), *above = trail_find(c, parent_of(c, ino_of(dir)));
	bool again = t->listed;

	t->listed = true;
	if (again || !above || !above->listed)
		return;
	const struct trail *top = trail_find(c, parent_of(c, above->link.key));

	if (++above->listed_below >= CHILDREN_BEFORE_TREE || (top && top->listed)) {
		want(c, above, WANT_TREE, false);
		want(c, t, WANT_TREE, true);
	}
	earn(c, LISTING_COST, dir->listed > 0);
}

/* Tells the directories above that another of their children is being read. */
static void note_reading(struct client *c, struct trail *t)
{
	for (int i = 0; i < ANCESTORS_MAX && !t->read; i++) {
		uint64_t parent = parent_of(c, t->link.key);

		t->read = true;
		if (!parent)
			return;
		t = visit(c, parent);
		if (++t->read_below >= (t->listed ? CHILDREN_BEFORE_TREE : CHILDREN_BEFORE_UNLISTED_TREE))
			want(c, t, WANT_DATA | WANT_TREE | WANT_TREE_DATA, false);
	}
}

/* Returns whether the files are being read in the order of their making. */
static bool follow_pack(struct client *c, struct trail *t, uint64_t ino)
{
	struct slice_order order = scout_order(c);
	bool neighbour = ino - t->last_ino + NEIGHBOUR_GAP <= 2 * NEIGHBOUR_GAP;

	t->in_order = neighbour ? MIN(t->in_order + 1, NEIGHBOURS_MAX) : t->in_order / 2;
	t->last_ino = ino;
	uint64_t until = ino + MIN(4 * t->in_order, NEIGHBOURS_MAX);

	if (t->in_order < OPENS_BEFORE_DATA)
		return false;
	if (t->ahead_ino < ino || t->ahead_ino > ino + NEIGHBOURS_MAX)
		t->ahead_ino = ino;
	if (t->ahead_ino > ino + (until - ino) / 2)
		return true;
	while (t->ahead_ino < until && scout_file(c, &order, inode_find(c, t->ahead_ino + 1)))
		t->ahead_ino++;
	slices_send(&order);
	return true;
}

static void raise_doubt(struct client *c, unsigned files)
{
	c->scout.doubt = MIN(c->scout.doubt + files, DOUBT_MAX);
}

void trails_note_fetch(struct client *c, const struct inode *file)
{
	struct trail *t = trail_find(c, file->attr.parent);

	if (!t || t->fetched == DOUBT_PER_TRAIL)
		return;
	t->fetched++;
	raise_doubt(c, t->opens > 0);
}

/* Whether programs have lately left most of what was fetched from the directories that they came to. */
static bool doubtful_after_open(struct client *c, const struct trail *t, bool hit)
{
	raise_doubt(c, t->opens ? 0 : t->fetched);
	c->scout.doubt -= MIN(c->scout.doubt, hit ? 2U : 1U);
	return c->scout.doubt > DOUBT_ALLOWED;
}

bool trails_note_open(struct client *c, struct inode *file)
{
	if (!c->tunables.readahead_total || !file->attr.parent || !trail_worth_fetching(c, file))
		return false;
	enum nearness near = slices_near(c, file);
	struct trail *t = visit(c, file->attr.parent);
	bool doubtful = doubtful_after_open(c, t, near != NOT_ORDERED);

	/* A rank that reads its own share takes a file here and there, and would use little of the rest. */
	if (t->listed || t->opens + 1 >= OPENS_BEFORE_DATA)
		note_reading(c, t);
	if (follow_pack(c, t, ino_of(file)) && t->opens >= NEIGHBOUR_GAP) {
		/* The order of the listing would only get in the way. */
		if (t->rest || !list_empty(&t->in_queue))
			trail_put_aside(t);
	} else if (++t->opens >= OPENS_BEFORE_DATA) {
		if (t->rest && --t->rest == 0 && list_empty(&t->in_queue))
			take_up(c, t);
		want(c, t, WANT_DATA, true);
	}
	earn(c, (FILE_COST + file->attr.size) / (doubtful ? DOUBTFUL_DIVISOR : 1), near != NOT_ORDERED);
	return near == AT_HAND;
}

void trails_expire(struct client *c, int64_t now)
{
	bool idle = now - c->scout.visited > IDLE_AFTER;

	LIST_EACH(t, &c->scout.recent, struct trail, in_recent) {
		if (!idle && now - t->used < TRAIL_KEPT)
			break;
		trail_free(c, t);
	}
	if (idle) {
		c->scout.credit = 0;
		c->scout.doubt = 0;
		table_free(&c->scout.trails);
	}
	slices_expire(&c->shards, FOR_SWEEP, idle ? NEVER : now - SLICE_KEPT);
}

#include "mover/watcher.h"

#include "base/hash.h"
#include "mover/export.h"
#include "mover/links.h"
#include "mover/send.h"
#include "mover/unlisted.h"

#include <string.h>

#define SETTLE_DEFAULT 5 /* seconds */
#define WAITING_MAX 262144
#define ROUND_MAX 8192
#define NAMES_AT_ONCE 32
#define RETRY_AFTER (15 * SECOND)
#define BURST_RATE (64 * MIB) /* each second */
#define BURST_LINGERS SECOND
#define BURST_MAX (120 * SECOND) /* after that it is no checkpoint, and will not wait */

struct change {
	struct table_link link;
	struct list in_order;
	uint64_t dir;
	int64_t heard;	 /* last */
	struct spot *at; /* during a round */
	size_t length;
	uint8_t name[];
};

/* Under the mover's lock. */
struct watcher {
	struct table changes;
	struct list waiting;
	size_t in_round;
	bool busy;
	int64_t rescan_at; /* 0 if everything need not be looked at */
	uint64_t written;
	int64_t counted_at, burst_began, burst_seen;
	_Atomic int64_t burst_until;
};

struct watcher *watcher_new(void)
{
	struct watcher *w = mem_zalloc(sizeof(*w));

	list_init(&w->waiting);
	return w;
}

static void forget_all(struct watcher *w)
{
	for (struct change *c; (c = LIST_POP(&w->waiting, struct change, in_order));)
		free(c);
	table_free(&w->changes);
}

void watcher_free(struct watcher *w)
{
	forget_all(w);
	free(w);
}

static int64_t settle_of(const struct link *l)
{
	return (l->record.settings.settle ? l->record.settings.settle : SETTLE_DEFAULT) * SECOND;
}

static void rescan_by(struct watcher *w, int64_t when)
{
	w->rescan_at = w->rescan_at ? MIN(w->rescan_at, when) : when;
}

/* With the lock. */
static void hear(struct watcher *w, uint64_t dir, struct slice name, int64_t when)
{
	uint64_t key = hash_keyed(dir, name.data, name.len);

	for (struct table_link *l = table_find(&w->changes, key); l; l = table_find_next(l)) {
		struct change *c = CONTAINER_OF(l, struct change, link);

		if (c->dir == dir && slice_compare((struct slice){c->name, c->length}, name) == 0) {
			c->heard = MAX(c->heard, when);
			return;
		}
	}
	if (!name.len || w->changes.count >= WAITING_MAX) {
		rescan_by(w, clock_now() + RETRY_AFTER);
		return;
	}
	struct change *c = mem_alloc(sizeof(*c) + name.len);

	*c = (struct change){.dir = dir, .heard = when, .length = name.len};
	memcpy(c->name, name.data, name.len);
	table_add(&w->changes, &c->link, key);
	list_append(&w->waiting, &c->in_order);
}

void watcher_again(struct mover *m, uint64_t dir, struct slice name, bool later)
{
	lock_take(&m->lock);
	if (dir)
		hear(m->watcher, dir, name, clock_now() + (later ? RETRY_AFTER : 0));
	lock_drop(&m->lock);
}

uint64_t watcher_waiting(struct mover *m)
{
	lock_take(&m->lock);
	uint64_t count = m->watcher->changes.count + m->watcher->in_round;

	lock_drop(&m->lock);
	return count;
}

/* Its ctime is by its writer's clock, which may be anywhere. */
bool watcher_settled(const struct task *t, const struct link *l, const struct attr *a)
{
	double age = (double)clock_wall() - ((double)a->ctime.sec * SECOND + a->ctime.nsec);

	return !t->automatic || age >= (double)settle_of(l) || age <= -(double)settle_of(l);
}

void watcher_give_way(struct task *t)
{
	while (t->automatic && clock_now() < t->mover->watcher->burst_until &&
	       task_rest(t, 100 * MILLISECOND))
		;
}

static void watch_for_bursts(struct mover *m, struct watcher *w)
{
	struct answer a = {0};
	uint64_t written = 0;
	int64_t now = clock_now();

	for (unsigned i = 0; i < m->config.mdts; i++)
		if (errand(m, &(struct errand){.op = ERRAND_WRITTEN, .ino = mdt_base(i)}, &a) == 0)
			written += a.reply.number;
	answer_free(&a);
	if (w->counted_at && written > w->written &&
	    (double)(written - w->written) * SECOND >
		    (double)BURST_RATE * (double)MAX(now - w->counted_at, SECOND / 4)) {
		w->burst_began = now > w->burst_seen + BURST_LINGERS ? now : w->burst_began;
		w->burst_seen = now;
		w->burst_until = MIN(now + BURST_LINGERS, w->burst_began + BURST_MAX);
	}
	w->written = written;
	w->counted_at = now;
}

static void gather_news(struct mover *m, struct watcher *w)
{
	struct answer a = {0};

	for (unsigned i = 0; i < m->config.mdts; i++)
		for (bool more = true;
		     more && errand(m, &(struct errand){.op = ERRAND_NEWS, .ino = mdt_base(i)}, &a) == 0;) {
			more = a.items.left >= 256 * KIB;
			lock_take(&m->lock);
			if (a.reply.number)
				rescan_by(w, clock_now());
			for (struct sighting s; answer_next(&a, &s);)
				hear(w, s.inode.attr.ino, s.name, clock_now());
			lock_drop(&m->lock);
		}
	answer_free(&a);
}

static bool exports(const struct link *l)
{
	return l && l->record.settings.auto_export && !l->leaving && link_check_writable(l, NULL) == 0;
}

struct round {
	struct mover *mover;
	struct list changes;
	bool whole[LINKS_PER_FS_MAX]; /* all of that link is to be looked at */
	struct link *links[LINKS_PER_FS_MAX];
	size_t count;
};

/* Returns whether the names in that directory can be sent. */
static bool prepare_dir(const struct spot *at)
{
	struct task *t = &at->link->exporting;
	struct fault why = {0};
	int rc = unlisted_vacate_path(t, at, &why);

	task_miss(t, at, (struct slice){0}, rc, &why);
	if (rc == 0 && (at->link->record.settings.auto_export & EVENT_NEW))
		(void)send_ancestors(t, at, &why);
	return rc == 0;
}

/* Drops those that no longer concern a link that exports, and puts back those that have yet to settle. */
static void place_changes(struct round *r)
{
	struct place p = {0};
	int rc = -ENOENT;
	bool ready = false;

	LIST_EACH(c, &r->changes, struct change, in_order) {
		struct slice name = {c->name, c->length};

		if (rc < 0 || p.attr.ino != c->dir) {
			place_free(&p);
			rc = place_find(r->mover, c->dir, &p);
			ready = rc == 0 && exports(p.spot->link) && prepare_dir(p.spot);
		}
		bool concerns = rc == 0 && exports(p.spot->link),
		     settled = ready && concerns && clock_now() >= c->heard + settle_of(p.spot->link);

		if (settled) {
			c->at = spot_copy(p.spot);
			c->at->only = name;
			buf_append(&c->at->path, c->at->prefix.data, c->at->prefix.len);
			continue;
		}
		lock_take(&r->mover->lock);
		if (concerns)
			hear(r->mover->watcher, c->dir, name, ready ? c->heard : clock_now() + RETRY_AFTER);
		lock_drop(&r->mover->lock);
		list_remove(&c->in_order);
		free(c);
	}
	place_free(&p);
}

static void send_change(void *spot)
{
	const struct spot *at = spot;

	export_tree(&at->link->exporting, at);
}

static void send_deleted(void *spot)
{
	const struct spot *at = spot;

	if (export_deletes(&at->link->exporting, at->link))
		export_deletions(&at->link->exporting, at);
}

static void do_each(struct round *r, void (*work)(void *))
{
	struct slots slots;
	struct group g;

	slots_init(&slots, NAMES_AT_ONCE);
	group_init(&g, r->mover, &slots);
	for (size_t i = 0; i < r->count; i++) {
		struct spot *root = r->whole[i] ? spot_of_root(r->links[i]) : NULL;

		if (root)
			work(root);
		spot_free(root);
	}
	LIST_EACH(c, &r->changes, struct change, in_order)
		group_run(&g, work, c->at);
	group_destroy(&g);
	cond_destroy(&slots.freed);
}

static void run_round(void *round)
{
	struct round *r = round;
	struct mover *m = r->mover;
	struct watcher *w = m->watcher;

	for (size_t i = 0; i < r->count; i++)
		if (r->whole[i] || r->links[i]->exporting.error)
			link_pass_begin(&r->links[i]->exporting);
	place_changes(r);
	do_each(r, send_change);
	do_each(r, send_deleted);
	lock_take(&m->lock);
	for (size_t i = 0; i < r->count; i++) {
		if (r->links[i]->exporting.error)
			rescan_by(w, clock_now() + RETRY_AFTER);
		else if (exports(r->links[i]))
			r->links[i]->exported_at = clock_wall() / SECOND;
	}
	w->busy = false;
	w->in_round = 0;
	lock_drop(&m->lock);
	LIST_EACH(c, &r->changes, struct change, in_order) {
		spot_free(c->at);
		free(c);
	}
	free(r);
}

/* With the lock. Returns whether there is anything in it. */
static bool fill_round(struct watcher *w, struct round *r, int64_t least_settle)
{
	bool everything = w->rescan_at && clock_now() >= w->rescan_at, any = false;

	w->rescan_at = everything ? 0 : w->rescan_at;
	for (size_t i = 0; i < r->count; i++) {
		r->whole[i] = exports(r->links[i]) && (everything || r->links[i]->rescan);
		r->links[i]->rescan = false;
		any |= r->whole[i];
	}
	LIST_EACH(c, &w->waiting, struct change, in_order) {
		if (w->in_round == ROUND_MAX || clock_now() < c->heard + least_settle)
			continue;
		table_remove(&w->changes, &c->link);
		list_move(&r->changes, &c->in_order);
		w->in_round++;
	}
	return any || w->in_round;
}

void watcher_tend(struct mover *m)
{
	struct watcher *w = m->watcher;
	struct round *r = mem_copy(&(struct round){.mover = m}, sizeof(*r));
	int64_t least_settle = NEVER;

	list_init(&r->changes);
	r->count = links_list(m, r->links);
	for (size_t i = 0; i < r->count; i++)
		least_settle =
			exports(r->links[i]) ? MIN(least_settle, settle_of(r->links[i])) : least_settle;
	if (least_settle != NEVER) {
		gather_news(m, w);
		watch_for_bursts(m, w);
	}
	lock_take(&m->lock);
	if (least_settle == NEVER)
		forget_all(w);
	if (least_settle != NEVER && !w->busy && (w->busy = fill_round(w, r, least_settle)))
		mover_spawn(m, run_round, r);
	else
		free(r);
	lock_drop(&m->lock);
}

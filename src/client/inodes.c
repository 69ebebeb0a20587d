#include "client/inodes.h"

#include "client/extents.h"
#include "client/ledger.h"
#include "client/log.h"
#include "client/memory.h"
#include "client/names.h"
#include "client/recalls.h"
#include "client/shed.h"
#include "client/whereabouts.h"
#include "client/xattrs.h"

#define TRIM_AT_ONCE 8192

struct inode *inode_find(struct client *c, uint64_t ino)
{
	struct table_link *link = table_find(&c->inodes, ino);

	return link ? CONTAINER_OF(link, struct inode, link) : NULL;
}

struct inode *inode_get(struct client *c, uint64_t ino)
{
	struct inode *inode = inode_find(c, ino);

	if (inode)
		return inode;
	inode = mem_zalloc(sizeof(*inode));
	inode->attr.ino = ino;
	list_init(&inode->in_busy);
	list_init(&inode->in_cover);
	list_init(&inode->in_closed);
	list_init(&inode->files);
	list_init(&inode->covered);
	list_init(&inode->runs);
	list_append(&c->inode_lru, &inode->in_lru);
	table_add(&c->inodes, &inode->link, ino);
	c->cache_bytes += sizeof(*inode);
	shed_restore(c, inode);
	return inode;
}

struct inode *inode_pin(struct inode *inode)
{
	inode->pins++;
	return inode;
}

void inode_unpin(struct client *c, struct inode *inode)
{
	if (inode && --inode->pins == 0)
		inode_settle(c, inode);
}

void inode_set_extra(struct client *c, struct inode *inode, struct slice extra)
{
	if (slice_compare(extra, buf_slice(&inode->extra)) == 0)
		return;
	c->cache_bytes += extra.len - inode->extra.len;
	buf_free(&inode->extra);
	inode->extra = (struct buf){mem_copy(extra.data, extra.len), extra.len, extra.len};
}

void inode_reference(struct client *c, struct inode *inode)
{
	inode->references++;
	inode->front_seed = inode->attr.seed;
	list_move(&c->inode_lru, &inode->in_lru);
	ledger_note_inode(c, inode);
}

void client_forget(struct client *c, uint64_t ino, uint64_t references)
{
	lock_take(&c->lock);
	struct inode *inode = inode_find(c, ino);

	if (!inode)
		shed_forget(c, ino, references);
	if (inode && inode->references && ino != c->root) {
		inode->references -= MIN(references, inode->references);
		ledger_note_inode(c, inode);
		if (inode->references == 0) {
			inode->steady_size = 0;
			inode->has_pages = inode->pages_unchecked = false;
			inode->front_has_acl = inode->front_acl_stale = false;
			inode_settle(c, inode);
		}
	}
	lock_drop(&c->lock);
}

int inode_report_loss(struct inode *inode)
{
	int rc = inode->unreported;

	inode->unreported = 0;
	ledger_note_reported(inode);
	return rc;
}

/* Whether a program has it open, or may be about to open it by a name that it has looked up. */
static bool inode_in_use(const struct inode *inode)
{
	return inode->pins || !list_empty(&inode->files) ||
	       (inode->references && clock_now() < inode->handed + IN_USE_FOR);
}

bool inode_has_writes(const struct inode *inode)
{
	return inode->writing || !list_empty(&inode->runs);
}

static bool owned_through_dir(const struct inode *inode)
{
	return inode->cover && (inode->cover->leases & LEASE_OWN);
}

bool inode_owned(const struct inode *inode)
{
	if (!inode->valid)
		return false;
	if (is_dir(inode))
		return (inode->leases & LEASE_OWN) && !inode->requests;
	return (inode->leases & LEASE_OWN) || (owned_through_dir(inode) && !inode->requests);
}

void inode_validate(struct inode *inode, struct inode *home)
{
	inode->valid = true;
	inode->cover = home;
	list_remove(&inode->in_cover);
	if (home)
		list_append(&home->covered, &inode->in_cover);
}

void inode_invalidate(struct client *c, struct inode *inode)
{
	inode->steady_size = 0;
	inode->valid = false;
	inode->turns++;
	inode->cover = NULL;
	inode->front_acl_stale = inode->front_has_acl;
	list_remove(&inode->in_cover);
	extents_clear(c, &inode->map);
	xattrs_forget(c, inode);
}

void inode_mark_busy(struct client *c, struct inode *inode)
{
	if (list_empty(&inode->in_busy))
		list_append(&c->busy, &inode->in_busy);
}

static void claim(struct client *c, struct inode *inode, uint8_t lease)
{
	log_add(c, inode, &(struct change){.kind = CHANGE_CLAIM, .ino = ino_of(inode), .leases = lease});
	inode->leases |= lease;
	inode_mark_busy(c, inode);
}

void inode_rehold(struct client *c, struct inode *inode)
{
	inode->hold_doubted = true;
	claim(c, inode, LEASE_HOLD);
}

void inode_claim(struct client *c, struct inode *inode)
{
	/* A request that is under way may already have taken it out of the directory. */
	if (!(inode->leases & LEASE_OWN) && owned_through_dir(inode) && !inode->requests)
		claim(c, inode, LEASE_OWN);
}

void inode_hold(struct client *c, struct inode *inode)
{
	if (!is_dir(inode) && (inode->valid || inode->leases) && !(inode->leases & LEASE_HOLD) &&
	    inode_in_use(inode))
		claim(c, inode, LEASE_HOLD);
}

void inode_release(struct client *c, struct inode *inode, uint8_t leases)
{
	uint64_t at = log_add(
		c, inode, &(struct change){.kind = CHANGE_RELEASE, .ino = ino_of(inode), .leases = leases});

	inode->leases &= ~leases;
	if (leases & LEASE_READ)
		inode->released[RELEASED_READ] = at;
	if (leases & LEASE_HOLD)
		inode->released[RELEASED_HOLD] = at;
	if (leases & LEASE_WRITE) {
		inode->released[RELEASED_WRITE] = at;
		ranges_clear(&inode->ranges);
	}
}

void inode_gone(struct client *c, struct inode *inode)
{
	inode->attr.nlink = 0;
	inode_invalidate(c, inode);
	inode_release(c, inode, LEASE_WRITE);
	inode_mark_busy(c, inode);
}

/* For a file that nobody has open. The next open decides whether the front's pages are still good. */
static void lapse(struct client *c, struct inode *inode)
{
	if (inode->has_pages && !inode->pages_unchecked) {
		inode->pages_unchecked = true;
		inode->pages_version = inode->valid && inode->logged <= log_of(c, inode)->done
					       ? inode->attr.data_version
					       : UINT64_MAX;
	}
	inode_invalidate(c, inode);
}

void inode_release_writing(struct client *c, struct inode *inode)
{
	if (is_dir(inode) || !(inode->leases & LEASE_WRITE) || inode->writable_files ||
	    inode_has_writes(inode) || inode->granted || inode->recalling)
		return;
	if (!inode->valid) {
		if (inode->has_pages && !list_empty(&inode->files))
			return; /* the lease is all that keeps those pages right */
		inode_hold(c, inode);
		lapse(c, inode);
	}
	inode_release(c, inode, LEASE_WRITE);
}

/* A file's lease is good only while we also keep other clients from owning its directory. */
static bool shelters_busy_file(struct client *c, const struct inode *dir)
{
	LIST_EACH(inode, &c->busy, struct inode, in_busy)
		if (!is_dir(inode) && inode->attr.parent == ino_of(dir) &&
		    (!list_empty(&inode->files) || inode_has_writes(inode) || (inode->leases & LEASE_WRITE)))
			return true;
	return false;
}

void inode_forget_leases(struct client *c, struct inode *inode)
{
	inode->leases = 0;
	ranges_clear(&inode->ranges);
	names_clear(c, inode);
	if (list_empty(&inode->files))
		lapse(c, inode);
	else
		recall_self(c, inode);
}

static void drop_everything(struct client *c, struct inode *inode)
{
	LIST_EACH(child, &inode->covered, struct inode, in_cover)
		lapse(c, child);
	names_clear(c, inode);
	lapse(c, inode);
	if (inode->leases)
		inode_release(c, inode, LEASE_ALL);
}

void inode_release_all(struct client *c, struct inode *inode)
{
	inode->leases = LEASE_ALL;
	drop_everything(c, inode);
}

bool inode_release_idle(struct client *c, struct inode *inode)
{
	if (inode->pins || !list_empty(&inode->files) || inode_has_writes(inode) ||
	    clock_now() < inode->handed + IN_USE_FOR || shelters_busy_file(c, inode))
		return false;
	drop_everything(c, inode);
	return true;
}

static void free_inode(struct client *c, struct inode *inode)
{
	names_clear(c, inode);
	LIST_EACH(child, &inode->covered, struct inode, in_cover)
		inode_invalidate(c, child);
	inode_invalidate(c, inode);
	list_remove(&inode->in_lru);
	list_remove(&inode->in_busy);
	ledger_erase_inode(c, inode);
	table_remove(&c->inodes, &inode->link);
	ranges_clear(&inode->ranges);
	lockset_clear(&inode->locks);
	whereabouts_forget(c, inode);
	c->cache_bytes -= inode->extra.len;
	buf_free(&inode->extra);
	c->cache_bytes -= sizeof(*inode);
	free(inode);
}

/* Until its log entries are committed, a reply may be on its way that must not be believed. */
static bool unneeded(const struct client *c, const struct inode *inode)
{
	return !inode->pins && !inode->leases && list_empty(&inode->files) && !inode_has_writes(inode) &&
	       inode->logged <= log_of(c, inode)->done;
}

static bool disposable(const struct client *c, const struct inode *inode)
{
	return !inode->references && unneeded(c, inode);
}

static bool nameless(const struct inode *inode)
{
	return inode->attr.mode && inode->attr.nlink == 0;
}

/* Nothing is known of it that could be used again, as when another client has removed it. */
static bool spent(const struct inode *inode)
{
	return !inode->valid && !inode->references && !inode->leases && !inode->unreported &&
	       !inode->lost_below;
}

void inode_tend(struct client *c, struct inode *inode)
{
	if (spent(inode) && disposable(c, inode))
		free_inode(c, inode);
	else
		inode_settle(c, inode);
}

void inode_settle(struct client *c, struct inode *inode)
{
	bool wanted = nameless(inode) || (inode->leases & LEASE_HOLD);

	/* Even a nameless file's writes go out: another client may have it open. */
	if (wanted && !inode_in_use(inode) && !inode_has_writes(inode)) {
		if (nameless(inode))
			drop_everything(c, inode);
		else
			inode_release(c, inode, LEASE_HOLD);
	}
	if (nameless(inode) && disposable(c, inode)) {
		free_inode(c, inode);
		return;
	}
	bool busy = !list_empty(&inode->files) || inode_has_writes(inode) || (inode->leases & LEASE_HOLD) ||
		    (!is_dir(inode) && (inode->leases & LEASE_WRITE)) ||
		    (nameless(inode) && (inode->leases || !inode->references)) || spent(inode);

	if (busy)
		inode_mark_busy(c, inode);
	else
		list_remove(&inode->in_busy);
}

/* Whether a stub could stand for it, once its leases had gone. */
static bool may_shrink(const struct client *c, const struct inode *inode, int64_t now)
{
	return inode->references && inode->references <= STUB_REFERENCES_MAX && ino_of(inode) != c->root &&
	       now > inode->handed + IN_USE_FOR && !nameless(inode) && !inode->unreported &&
	       !inode->lost_below;
}

static void trim_inode(struct client *c, struct inode *inode, int64_t now)
{
	list_move(&c->inode_lru, &inode->in_lru);
	if (!inode->pins)
		extents_clear(c, &inode->map);
	if (!inode->pins && !inode->writing)
		xattrs_forget(c, inode);
	if (inode->references && !may_shrink(c, inode, now))
		return;
	if (inode->leases && !inode->names.count && list_empty(&inode->covered))
		inode_release_idle(c, inode);
	if (!unneeded(c, inode))
		return;
	if (inode->references) {
		lapse(c, inode);
		shed_leave_stub(c, inode);
	}
	free_inode(c, inode);
}

static void trim_oldest(struct client *c, int64_t now)
{
	struct name *n = LIST_FIRST(&c->name_lru, struct name, in_lru);
	struct inode *inode = LIST_FIRST(&c->inode_lru, struct inode, in_lru);

	if (n && now > n->front_until + FRONT_TIMEOUT)
		name_evict(c, n);
	else if (n)
		list_move(&c->name_lru, &n->in_lru);
	if (inode)
		trim_inode(c, inode, now);
}

bool inodes_trim(struct client *c)
{
	int64_t now = clock_now();
	/* Going round a second time would find everything still in use. */
	size_t most = MIN(TRIM_AT_ONCE, c->inodes.count + c->cache_bytes / sizeof(struct name));

	for (size_t i = 0; i < most && c->cache_bytes > memory_for_cache(c); i++)
		trim_oldest(c, now);
	shed_prune_soon(c);
	return c->cache_bytes > memory_for_cache(c);
}

void inode_trim_if_over(struct client *c, struct inode *inode)
{
	if (c->cache_bytes > memory_for_cache(c))
		trim_inode(c, inode, clock_now());
}

void inodes_trim_all(struct client *c)
{
	int64_t now = clock_now();

	LIST_EACH(n, &c->name_lru, struct name, in_lru)
		if (now > n->front_until + FRONT_TIMEOUT)
			name_evict(c, n);
	for (size_t left = c->inodes.count; left > 0; left--)
		trim_inode(c, LIST_FIRST(&c->inode_lru, struct inode, in_lru), now);
}

void inodes_free(struct client *c)
{
	for (struct inode *inode; (inode = LIST_FIRST(&c->inode_lru, struct inode, in_lru));)
		free_inode(c, inode);
	table_free(&c->inodes);
	table_free(&c->names);
	table_free(&c->whereabouts);
	stubs_free(&c->stubs);
}

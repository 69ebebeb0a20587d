#include "client/front.h"

#include "base/crew.h"
#include "client/inodes.h"
#include "client/ledger.h"
#include "client/names.h"
#include "client/pace.h"
#include "client/terms.h"
#include "client/wait.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#define RESTLESS_FOR (3 * SECOND)
#define RESTLESS_AFTER_STALL (60 * SECOND)
#define ARRIVAL_POLL (100 * MICROSECOND)

struct notice {
	struct client *client;
	struct inode *inode; /* pinned */
	uint64_t ino;
	uint8_t text[NAME_LENGTH_MAX];
	size_t length; /* 0 for the inode's pages */
	bool done, awaited;
	bool shared; /* it is the inode's notice for front_revoke_pages_later */
};

void client_set_front(struct client *c, const struct client_front *front)
{
	lock_take(&c->lock);
	c->front = front;
	while (c->front_calls)
		cond_wait(&c->progress, &c->lock);
	lock_drop(&c->lock);
}

/* Drops the lock, unless there is no front. */
static const struct client_front *enter_front(struct client *c)
{
	const struct client_front *front = c->front;

	if (front) {
		c->front_calls++;
		unlock_to_block(c);
	}
	return front;
}

static void leave_front(struct client *c)
{
	lock_take(&c->lock);
	if (--c->front_calls == 0 && !c->front)
		note_progress(c);
}

static int64_t timeout_from(const struct client *c, int64_t now)
{
	int64_t timeout = c->front && !c->withholding ? MIN(FRONT_TIMEOUT, c->valid_until - now) : 0;

	if (timeout <= 0)
		return 0;
	ledger_note_timeout(c, now + timeout);
	return timeout;
}

/* Without a timeout, each read through such a handle asks first, and can be refused. */
static bool has_failed_handle(const struct inode *inode)
{
	LIST_EACH(f, &inode->files, struct client_file, link)
		if (f->error)
			return true;
	return false;
}

void front_hand_attr(struct client *c, struct inode *inode, struct client_entry *out)
{
	int64_t now = clock_now();

	inode->front_size = inode->references ? MIN(inode->front_size, inode->attr.size) : inode->attr.size;
	uint32_t stamp = (uint32_t)(inode->attr.size * 31 + (uint64_t)inode->attr.mtime.sec) * 31 +
			 inode->attr.mtime.nsec;

	if (c->sleeper_count && stamp != inode->front_stamp)
		pace_note_change(c, ino_of(inode));
	inode->front_stamp = stamp;
	out->attr = inode->attr;
	out->attr.stored = MIN(inode->attr.size, inode->attr.stored + inode->dirty_bytes);
	out->attr_timeout =
		inode->valid && !inode->invalidating && !inode->front_acl_stale && !has_failed_handle(inode)
			? timeout_from(c, now)
			: 0;
	if (out->attr_timeout)
		inode->attr_until = now + out->attr_timeout;
	if (ino_of(inode) == c->root)
		ledger_note_inode(c, inode); /* a successor answers from that while the server is away */
	inode->handed = now;
	if (inode->cover)
		inode->cover->handed = now;
}

void client_tell_size(struct client *c, struct client_file *f, uint64_t size)
{
	struct inode *inode = f->inode;

	lock_take(&c->lock);
	if (size > inode->front_size && S_ISREG(inode->attr.mode) && c->front) {
		uint64_t ino = ino_of(inode);
		struct hurry hurry;

		pace_hurry(c, &hurry, ino);
		const struct client_front *front = enter_front(c);

		front->lengthen(front->context, ino, size);
		leave_front(c);
		pace_hurry_end(&hurry);
		inode->front_size = MIN(size, inode->attr.size);
	}
	lock_drop(&c->lock);
}

static bool within(int64_t duration, int64_t then, int64_t now)
{
	return then && now < then + duration;
}

/*
 * Two clients that change one directory deadlock, until a timeout ends, if each has to take a name back
 * from its front. So files get none while anyone's changes there are requests. Paths lead through
 * subdirectories, which therefore keep theirs until our changes meet another client's.
 */
static bool restless(const struct inode *dir, const struct inode *inode, int64_t now)
{
	if (now < dir->calm_at ||
	    (within(RESTLESS_FOR, dir->we_changed, now) && within(RESTLESS_FOR, dir->they_changed, now)))
		return true;
	return !(inode && is_dir(inode)) && !(dir->leases & LEASE_OWN) &&
	       within(FRONT_TIMEOUT, MAX(dir->we_changed, dir->they_changed), now);
}

/* The front lets root through any directory whose names it has kept. */
static bool closed_to_squashed(const struct client *c, const struct attr *dir)
{
	struct actor who = {.as = {SQUASH_ALL, c->terms.squash.uid, c->terms.squash.gid}, .exact = true};

	return c->terms.squash.mode &&
	       ((dir->uid != who.as.uid && (dir->flags & ATTR_ACL)) || actor_may(&who, dir, MAY_EXECUTE) < 0);
}

void front_hand_name(struct client *c, struct inode *dir, struct slice name, struct inode *inode,
		     struct client_entry *out)
{
	int64_t now = clock_now();

	*out = (struct client_entry){0};
	if (inode) {
		front_hand_attr(c, inode, out);
		inode_reference(c, inode);
	}
	dir->handed = now;
	if (!(dir->leases & LEASE_READ) || restless(dir, inode, now) || closed_to_squashed(c, &dir->attr) ||
	    !timeout_from(c, now))
		return;
	struct name *n = name_get(c, dir, name);

	if (n->known && n->entry.ino == out->attr.ino) {
		out->name_timeout = timeout_from(c, now);
		n->front_until = now + out->name_timeout;
	}
}

static void tell_front(struct client *c, const struct notice *n)
{
	const struct client_front *front = enter_front(c);

	if (!front)
		return;
	if (n->length)
		front->forget_name(front->context, n->ino, (struct slice){n->text, n->length});
	else
		front->forget_pages(front->context, n->ino, 0, 0);
	leave_front(c);
}

static void deliver(void *arg)
{
	struct notice *n = arg;
	struct client *c = n->client;
	struct hurry hurry;

	lock_take(&c->lock);
	pace_hurry(c, &hurry, n->ino);
	if (n->shared) {
		while (n->inode->pages_wrong) {
			n->inode->pages_wrong = false;
			tell_front(c, n);
		}
		n->inode->pages_noticed = false;
	} else {
		tell_front(c, n);
	}
	pace_hurry_end(&hurry);
	n->inode->invalidating -= n->length == 0;
	inode_unpin(c, n->inode);
	n->done = true;
	if (!n->awaited)
		free(n);
	note_progress(c);
	lock_drop(&c->lock);
}

static struct notice *new_notice(struct client *c, struct inode *inode, struct slice name, bool awaited)
{
	struct notice *n = mem_zalloc(sizeof(*n));

	n->client = c;
	n->inode = inode_pin(inode);
	n->ino = ino_of(inode);
	n->length = name.len;
	n->awaited = awaited;
	if (name.len)
		memcpy(n->text, name.data, name.len);
	return n;
}

static struct notice *start_notice(struct client *c, struct inode *inode, struct slice name, bool awaited)
{
	struct notice *n = new_notice(c, inode, name, awaited);

	crew_run(c->notifiers, deliver, n);
	return n;
}

static void stop_awaiting(struct notice *n)
{
	if (n->done)
		free(n);
	else
		n->awaited = false;
}

void front_revoke_name_later(struct client *c, struct inode *dir, struct slice name)
{
	start_notice(c, dir, name, false);
}

bool front_is_renaming(struct client *c)
{
	const struct client_front *front = enter_front(c);

	if (!front)
		return false;
	bool renaming = front->renaming && front->renaming(front->context);

	leave_front(c);
	return renaming;
}

void front_try_revoke_name(struct client *c, struct inode *dir, struct slice name, int64_t patience)
{
	struct notice *n = new_notice(c, dir, name, true);
	int64_t limit = clock_after(patience);

	if (!crew_try_run(c->notifiers, deliver, n)) {
		inode_unpin(c, dir);
		n->done = true;
	}
	while (!n->done && !c->stopping && cond_wait_until(&c->progress, &c->lock, limit))
		;
	stop_awaiting(n);
}

/* One at a time for each file, or a program that retries behind a locked page would use up the threads. */
void front_revoke_pages_later(struct client *c, struct inode *inode)
{
	inode->pages_wrong = true;
	if (inode->pages_noticed)
		return;
	struct notice *n = new_notice(c, inode, (struct slice){0}, false);

	n->shared = inode->pages_noticed = true;
	inode->invalidating++;
	crew_run(c->notifiers, deliver, n);
}

static void note_stall(struct client *c, struct inode *dir, int64_t began)
{
	int64_t now = clock_now();

	dir->calm_at = now + RESTLESS_AFTER_STALL;
	if (began >= c->stall_ended)
		log_warn("stalled another client for %" PRId64 " ms in directory %" PRIu64 ": %s",
			 (now - began) / MILLISECOND, ino_of(dir),
			 dir->requests ? "a change of our own held the kernel's lock on it"
				       : "the kernel was slow to forget a name");
	c->stall_ended = now;
}

void front_revoke_name(struct client *c, struct inode *dir, struct slice name)
{
	struct name *cached = name_find(c, dir, name);
	int64_t now = clock_now();

	dir->they_changed = now;
	if (now < dir->calm_at)
		dir->calm_at = MAX(dir->calm_at, now + RESTLESS_FOR);
	if (!cached || !cached->front_until || now > cached->front_until + FRONT_TIMEOUT)
		return;
	int64_t until = cached->front_until, safe_at = until + FRONT_MARGIN;
	struct notice *n = start_notice(c, dir, name, true);

	while (!n->done && !c->stopping && cond_wait_until(&c->progress, &c->lock, safe_at))
		;
	if (!n->done && !c->stopping && now < until)
		note_stall(c, dir, now);
	/* The next change to this name then needs no notice, which might block. */
	if (n->done && (cached = name_find(c, dir, name)) && cached->front_until == until)
		cached->front_until = 0;
	stop_awaiting(n);
}

void front_revoke_attr(struct client *c, struct inode *inode)
{
	uint64_t ino = ino_of(inode);
	int64_t until = inode->attr_until, safe_at = until + FRONT_MARGIN;

	inode->front_has_acl = inode->front_acl_stale = false;
	for (int rc = -ENOENT; rc == -ENOENT && inode->references;) {
		const struct client_front *front = enter_front(c);

		if (!front)
			return;
		rc = front->forget_attr(front->context, ino);
		if (rc == -ENOENT && clock_now() < safe_at)
			clock_sleep(ARRIVAL_POLL);
		else
			rc = 0;
		leave_front(c);
	}
	/* A needless revocation would discard an answer that is on its way. */
	if (inode->attr_until == until)
		inode->attr_until = 0;
}

void front_revoke_inode(struct client *c, struct inode *inode)
{
	bool pages = inode->has_pages;

	/* From here a read has to ask for attributes first, and is held there until the pages are gone. */
	inode->steady_size = 0;
	inode->has_pages = false;
	inode->invalidating += pages;
	if (pages || inode->front_has_acl ||
	    (inode->attr_until && clock_now() < inode->attr_until + FRONT_TIMEOUT))
		front_revoke_attr(c, inode);
	if (!pages)
		return;
	/* Mappings ask for nothing, so wait too, unless a page may be locked by a call that waits for us. */
	struct notice *n = start_notice(c, inode, (struct slice){0}, true);
	int64_t limit = clock_now() + PAGES_PATIENCE;

	while (!n->done && !inode->awaiting && !c->stopping && cond_wait_until(&c->progress, &c->lock, limit))
		;
	stop_awaiting(n);
}

void front_revoke_range(struct client *c, struct inode *inode, uint64_t offset, uint64_t length)
{
	uint64_t ino = ino_of(inode);
	struct hurry hurry;

	if (!inode->has_pages || !c->front)
		return;
	pace_hurry(c, &hurry, ino);
	const struct client_front *front = enter_front(c);

	front->forget_pages(front->context, ino, offset, length);
	leave_front(c);
	pace_hurry_end(&hurry);
}

bool front_prune(struct client *c, const uint64_t *inos, size_t count)
{
	const struct client_front *front = enter_front(c);

	if (!front)
		return true;
	bool able = front->prune && front->prune(front->context, inos, count);

	leave_front(c);
	return able;
}

void front_drain(struct client *c)
{
	const struct client_front *front = enter_front(c);

	if (!front)
		return;
	front->drain(front->context);
	leave_front(c);
}

#include "client/lookup.h"

#include "client/adding.h"
#include "client/calls.h"
#include "client/front.h"
#include "client/inodes.h"
#include "client/listing.h"
#include "client/memory.h"
#include "client/names.h"
#include "client/shed.h"
#include "client/shown.h"
#include "client/summons.h"
#include "client/wait.h"
#include "client/whereabouts.h"

#include <errno.h>
#include <string.h>

/* After this many misses in a directory, every few more fetch a page of its listing as well. */
#define MISSES_BEFORE_LISTING 8
#define MISSES_PER_PAGE 2
/* How long its server is waited for by a program that inspects or unmounts the mount's root. */
#define ROOT_PATIENCE (2 * SECOND)
/* The same for the rest: longer than a restart or a failover. A listing of /mnt should not wait for ever. */
#define ROOT_ABSENCE (30 * SECOND)

int lookup_referenced(struct client *c, uint64_t ino, struct inode **out)
{
	*out = shed_find(c, ino);
	return *out ? shed_refresh(c, inode_pin(*out)) : -ESTALE;
}

static bool find_cached(struct client *c, struct inode *dir, struct slice name, struct inode **out)
{
	struct entry_record entry;

	if (!name_resolve(c, dir, name, &entry))
		return false;
	struct inode *inode = entry.ino ? inode_find(c, entry.ino) : NULL;

	if (entry.ino && (!inode || !(inode->valid || adding_knows_attr(inode))))
		return false;
	*out = inode ? inode_pin(inode) : NULL;
	return true;
}

static bool worth_listing(const struct client *c, struct inode *dir)
{
	/* The cache cannot keep all that is in use, so each page would only push out another. */
	if (dir->thinned && c->cache_bytes > memory_for_cache(c) / 2)
		return false;
	return !(dir->attr.flags & ATTR_UNLISTED) && dir->listed < COOKIE_END &&
	       ++dir->misses >= MISSES_BEFORE_LISTING && dir->misses % MISSES_PER_PAGE == 0 && !dir->listing;
}

static int ask_name(struct client *c, struct inode *dir, struct slice name, bool reserve, struct inode **out,
		    uint64_t *remote)
{
	struct call *call =
		reserve ? adding_call(c, dir, name)
			: call_new(c, MDS_LOOKUP, &(struct mds_request){.ino = ino_of(dir), .name = name});

	/* Sending the log would cost a commit for each name of a directory that is too large to cache. */
	call->overtakes = !reserve && dir->thinned && inode_owned(dir) &&
			  name_last_logged(c, dir, name) <= log_of(c, dir)->done;
	int rc = call_run(c, call, NEVER);

	if (rc == 0 && call->outdated)
		rc = -EAGAIN;
	if (rc == 0)
		*out = call->subject ? inode_pin(call->subject) : NULL;
	*remote = rc == 0 ? call->reply.remote : 0;
	call_free(c, call);
	return rc;
}

/* The inode that the name is known to lead to, if another MDT has it; or 0. */
static uint64_t known_remote(struct client *c, const struct inode *dir, struct slice name)
{
	struct entry_record entry;

	if (c->mdts == 1 || !name_resolve(c, dir, name, &entry))
		return 0;
	return mdt_for(c, entry.ino) == mdt_for(c, ino_of(dir)) ? 0 : entry.ino;
}

/* The name may have gone since it was read. If it leads to the same dead end twice, it dangles. */
static int ask_remote(struct client *c, uint64_t ino, uint64_t *dead_end, struct inode **out)
{
	struct inode *inode = inode_pin(inode_get(c, ino));
	int rc = lookup_attr(c, inode, NEVER);

	if (rc == 0 && inode->attr.nlink) {
		*out = inode;
		return 0;
	}
	inode_unpin(c, inode);
	if (rc != 0 && rc != -ENOENT && rc != -ESTALE)
		return rc;
	rc = ino == *dead_end ? -EIO : -EAGAIN;
	*dead_end = ino;
	return rc;
}

static int find_name(struct client *c, struct inode *dir, struct slice name, bool for_front,
		     struct inode **out)
{
	uint64_t dead_end = 0;
	int rc = name_check(name);

	if (rc < 0)
		return rc;
	do {
		if ((rc = wait_live(c)) < 0)
			return rc;
		bool reserve = for_front && adding_wanted(dir);

		if (find_cached(c, dir, name, out) && (*out || !reserve))
			return 0;
		uint64_t remote = dead_end ? 0 : known_remote(c, dir, name);

		if (!remote && !reserve && worth_listing(c, dir))
			listing_start(c, dir);
		if (!remote)
			rc = ask_name(c, dir, name, reserve, out, &remote);
		if (remote)
			rc = ask_remote(c, remote, &dead_end, out);
		if (rc == -EINPROGRESS) {
			*out = NULL;
			rc = summon_names(c, ino_of(dir), name);
			rc = rc == 0 ? -EAGAIN : rc == -ENOENT ? 0 : rc;
		}
	} while (rc == -EAGAIN);
	return rc;
}

int lookup_name(struct client *c, struct inode *dir, struct slice name, struct inode **out)
{
	return find_name(c, dir, name, false, out);
}

int lookup_attr(struct client *c, struct inode *inode, int64_t deadline)
{
	if ((inode->valid || adding_knows_attr(inode)) && clock_now() < c->valid_until)
		return 0;
	struct call *call = call_new(c, MDS_GETATTR, &(struct mds_request){.ino = ino_of(inode)});
	int rc = call_run(c, call, deadline);

	call_free(c, call);
	return rc;
}

/* A directory's .snapshot, unless it has a name of its own like that. *out is NULL if it has none. */
static int find_door(struct client *c, const struct inode *dir, struct inode **out)
{
	struct inode *door = inode_pin(inode_get(c, ino_door(ino_of(dir), false)));
	int rc = lookup_attr(c, door, NEVER);

	*out = rc == 0 ? door : NULL;
	if (rc < 0)
		inode_unpin(c, door);
	return rc == -ENOENT ? 0 : rc;
}

int lookup_within(struct client *c, uint64_t ino, struct slice name, struct inode **out)
{
	int rc = lookup_referenced(c, ino, out);
	struct inode *dir = *out;

	if (rc < 0 || name.len == 0)
		return rc < 0 ? rc : lookup_attr(c, *out, NEVER);
	*out = NULL;
	rc = is_dir(dir) ? shown_enter(c, &dir) ?: lookup_name(c, dir, name, out) : -ENOTDIR;
	inode_unpin(c, dir);
	return rc == 0 && !*out ? -ENOENT : rc;
}

static int find_for_front(struct client *c, struct inode *dir, struct slice name, struct inode **out)
{
	bool renaming = false;
	int rc = find_name(c, dir, name, true, out);

	if (rc == 0 && whereabouts_differ(*out, dir)) {
		if ((renaming = front_is_renaming(c)))
			whereabouts_vacate(c, *out, dir);
		/* The name may have changed meanwhile. */
		inode_unpin(c, *out);
		*out = NULL;
		rc = find_name(c, dir, name, true, out);
	}
	/* If its old entry is in use, the front has kept that. A rename that succeeds notes the new one. */
	if (rc == 0 && renaming)
		whereabouts_suspect(c, *out, dir, name);
	else if (rc == 0)
		whereabouts_note(c, *out, dir, name);
	return rc;
}

int client_lookup(struct client *c, uint64_t dir, struct slice name, struct client_entry *out)
{
	struct inode *parent, *inode = NULL;

	lock_take(&c->lock);
	memory_wait(c);
	int rc = lookup_referenced(c, dir, &parent);

	if (rc == 0 && (rc = shown_enter(c, &parent)) == 0)
		rc = find_for_front(c, parent, name, &inode);
	bool door =
		rc == 0 && !inode && !ino_tagged(dir) && slice_compare(name, slice_of(SNAPSHOT_DOOR)) == 0;

	if (door)
		rc = find_door(c, parent, &inode);
	if (rc == 0)
		front_hand_name(c, parent, name, inode, out);
	if (door || (rc == 0 && ino_of(parent) != dir))
		out->name_timeout = 0; /* neither the first snapshot nor a replica's next recalls a name */
	inode_unpin(c, inode);
	inode_unpin(c, parent);
	lock_drop(&c->lock);
	return rc;
}

bool client_lookup_cached(struct client *c, uint64_t dir, struct slice name, struct client_entry *out)
{
	struct inode *inode = NULL;

	lock_take(&c->lock);
	struct inode *parent = inode_find(c, dir);
	bool found = parent && !(parent->attr.flags & ATTR_SHOWING) && clock_now() < c->valid_until &&
		     find_cached(c, parent, name, &inode) && inode && !whereabouts_differ(inode, parent);

	if (found) {
		front_hand_name(c, parent, name, inode, out);
		whereabouts_note(c, inode, parent, name);
	}
	inode_unpin(c, inode);
	lock_drop(&c->lock);
	return found;
}

bool lookup_may_guess_root(struct client *c, const struct inode *root)
{
	return root->attr.mode && c->front && c->front->managing &&
	       (clock_now() > session_for(c, ino_of(root))->heard + ROOT_ABSENCE ||
		c->front->managing(c->front->context));
}

static int getattr_root(struct client *c, struct inode *root)
{
	const struct session *s = session_for(c, ino_of(root));
	int64_t now = clock_now();
	/* A successor has had no lease yet, so that says nothing of the server. */
	bool silent =
		(now >= s->valid_until && !s->takeover) || (!s->conn && now > s->lost_at + ROOT_PATIENCE);

	if (silent && lookup_may_guess_root(c, root))
		return 0;
	int rc = lookup_attr(c, root, root->attr.mode ? now + ROOT_PATIENCE : NEVER);

	/* A server that is there, but waiting for another client, is waited for. */
	if (rc == -ETIMEDOUT)
		return (s->conn && clock_now() < s->valid_until) || !lookup_may_guess_root(c, root) ? -EAGAIN
												    : 0;
	return rc == -EIO && wait_overdue(c) && lookup_may_guess_root(c, root) ? 0 : rc;
}

static int getattr(struct client *c, struct inode *inode)
{
	int rc;

	do {
		/* An answer would let a read go on to pages that are still being taken away. */
		for (rc = 0; rc == 0 && inode->invalidating;)
			rc = wait_progress(c);
		if (rc == 0)
			rc = ino_of(inode) == c->root ? getattr_root(c, inode) : lookup_attr(c, inode, NEVER);
	} while (rc == -EAGAIN || (rc == 0 && inode->invalidating));
	if (rc != -ENOENT || !inode->attr.mode)
		return rc;
	inode->attr.nlink = 0; /* it is still someone's working directory */
	return 0;
}

/* A working directory can outlast its snapshot, whose numbers a later one then has. */
static int check_snapshot(struct inode *inode)
{
	if (!inode->front_seed) /* after a takeover */
		inode->front_seed = inode->attr.seed;
	return ino_slot(ino_of(inode)) && inode->front_seed != inode->attr.seed ? -ESTALE : 0;
}

int client_getattr(struct client *c, uint64_t ino, struct client_entry *out)
{
	struct inode *inode;

	lock_take(&c->lock);
	int rc = lookup_referenced(c, ino, &inode);

	if (rc == 0)
		inode->front_acl_stale = false; /* the front drops its ACLs before it asks */
	if (rc == 0 && (rc = getattr(c, inode)) == 0 && (rc = check_snapshot(inode)) == 0)
		front_hand_attr(c, inode, out);
	inode_unpin(c, inode);
	lock_drop(&c->lock);
	return rc;
}

int client_peek_attr(struct client *c, uint64_t ino, struct attr *out)
{
	struct inode *inode;

	lock_take(&c->lock);
	int rc = lookup_referenced(c, ino, &inode);

	if (rc == 0)
		*out = inode->attr;
	inode_unpin(c, inode);
	lock_drop(&c->lock);
	return rc;
}

int client_readlink(struct client *c, uint64_t ino, char target[SYMLINK_MAX + 1])
{
	struct inode *inode;

	lock_take(&c->lock);
	int rc = lookup_referenced(c, ino, &inode);

	/* A link's target never changes, so it needs no lease. It is unknown only after a takeover. */
	if (rc == 0 && S_ISLNK(inode->attr.mode) && !inode->extra.len)
		rc = lookup_attr(c, inode, NEVER);
	if (rc == 0 && !(S_ISLNK(inode->attr.mode) && inode->extra.len))
		rc = -EINVAL;
	if (rc == 0) {
		memcpy(target, inode->extra.data, inode->extra.len);
		target[inode->extra.len] = 0;
	}
	inode_unpin(c, inode);
	lock_drop(&c->lock);
	return rc;
}

#include "mds/queries.h"

#include "mds/barriers.h"
#include "mds/confine.h"
#include "mds/crowds.h"
#include "mds/doors.h"
#include "mds/guard.h"
#include "mds/history.h"
#include "mds/leases.h"
#include "mds/namespace.h"
#include "mds/neighbours.h"
#include "mds/past.h"
#include "mds/rows.h"
#include "mds/showing.h"
#include "mds/updates.h"
#include "mds/xattrs.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#define LIST_PAGE_BYTES (512 * KIB)
/* Rows that must come from the disk would keep the reader, and everyone else, waiting. */
#define LIST_PAGE_TIME (20 * MILLISECOND)
#define SHARED_WRITE_FOR (2 * SECOND)

/* A glimpse tells of writes that are only buffered, so it need not wait for logged ones to be committed
 * either. While writers keep the disk busy, that would take long. */
static int load_to_describe(struct mdt *m, struct request *r, uint64_t ino, struct inode_record *out)
{
	uint64_t needs = store_take_needs(m->store);
	int rc = namespace_load(m, r, ino, out);

	if (rc == 0 && S_ISREG(out->attr.mode) && lease_foreign_writer(m, r->session, ino) &&
	    !(lease_bits(m, r->session, ino) & LEASE_WRITE) && object_find(m, ino)->changed <= m->committed)
		(void)store_take_needs(m->store);
	store_add_needs(m->store, needs);
	return rc;
}

static int describe(struct mdt *m, struct request *r, uint64_t ino)
{
	struct inode_record inode;
	int rc = load_to_describe(m, r, ino, &inode);

	if (rc != 0)
		return rc;
	barrier_glimpse(m, r, &inode.attr);
	barrier_hear_adders(m, r, ino);
	if (barriers_pending(r))
		return PARKED;
	if (update_inode(m, r, &inode, false))
		update_short_map(m, r, &inode.attr);
	r->reply.ino = ino;
	return 0;
}

int query_getattr(struct mdt *m, struct request *r)
{
	return describe(m, r, r->args.ino);
}

int query_xattrs(struct mdt *m, struct request *r)
{
	struct inode_record inode;
	struct slice set;
	int rc = describe(m, r, r->args.ino);

	if (rc != 0 || (rc = load_to_describe(m, r, r->args.ino, &inode)) != 0 ||
	    (rc = showing_look_back(m, r, &inode)) < 0 || (rc = xattr_row_get(m, &inode.attr, &set)) < 0)
		return rc;
	guard_copy_xattrs(r->session, &inode.attr, set, &r->text);
	r->reply.text = buf_slice(&r->text);
	return 0;
}

static int look_up_missing(struct mdt *m, struct request *r, const struct inode_record *dir)
{
	if (dir && (dir->attr.flags & ATTR_UNLISTED))
		return -EINPROGRESS;
	bool frozen = dir && (dir->attr.flags & ATTR_FROZEN);

	crowd_clear_name(m, r, r->args.ino, r->args.name, r->session);
	if (barriers_pending(r) || (r->args.reserve && !frozen && crowd_reserve(m, r) == PARKED))
		return PARKED;
	if (r->reply.reserved && dir)
		update_inode(m, r, dir, false);
	return 0;
}

/* A door leads to its directory as that was, which may have been elsewhere. */
static bool was_outside(struct mdt *m, const struct request *r, uint64_t ino)
{
	return ino_is_door(r->args.ino) && confine_hides(m, r->session, ino);
}

int query_lookup(struct mdt *m, struct request *r)
{
	struct entry_record entry;
	struct inode_record dir;
	/* Logged changes keep rewriting the directory's row, so reading it would mean waiting for a commit.
	 */
	uint8_t leases = lease_bits(m, r->session, r->args.ino);
	bool adding = r->args.reserve == RESERVE_NEXT && (leases & LEASE_ADD);
	bool owning = !r->args.reserve && (leases & LEASE_OWN) && (leases & LEASE_READ);
	int rc = adding || owning ? 0 : namespace_load_dir(m, r, r->args.ino, &dir);

	if (rc != 0 || (rc = entry_row_get(m, r->args.ino, r->args.name, &entry)) < 0)
		return rc;
	if (entry.ino && was_outside(m, r, entry.ino))
		entry = (struct entry_record){0};
	if (entry.ino && !mdt_has(m, entry.ino))
		r->reply.remote = entry.ino;
	else if (entry.ino && (rc = describe(m, r, entry.ino)) != 0)
		return rc == -ENOENT ? -EIO : rc;
	if (!entry.ino && (rc = look_up_missing(m, r, adding || owning ? NULL : &dir)) != 0)
		return rc;
	update_name(m, r, r->args.ino, r->args.name, entry);
	r->urgent = owning || r->reply.reserved;
	return 0;
}

/* A listing disturbs nobody: it leaves out the attributes of what others are writing. */
static void list_entry(struct mdt *m, struct request *r, struct slice name, struct entry_record entry)
{
	struct inode_record inode;

	if (mdt_has(m, entry.ino) && !lease_foreign_writer(m, r->session, entry.ino) &&
	    inode_row_get(m, entry.ino, &inode) == 0 && update_cacheable(m, r, &inode.attr)) {
		update_inode(m, r, &inode, false);
		update_short_map(m, r, &inode.attr);
	}
	update_name(m, r, r->args.ino, name, entry);
}

static bool page_full(const struct request *r, unsigned entries, int64_t deadline)
{
	return entries >= LIST_PAGE_ENTRIES || r->updates.len >= LIST_PAGE_BYTES ||
	       (entries % 8 == 7 && clock_now() > deadline);
}

static int next_entry(struct mdt *m, struct row_key from, struct slice *key, struct record *row)
{
	return ino_tagged(row_key_first(row_key_slice(&from))) ? past_step(m, from, key, row)
							       : row_seek(m, from, PREFIX_FIRST, key, row);
}

int query_list(struct mdt *m, struct request *r)
{
	uint64_t dir = r->args.ino, last = 0;
	struct row_key from = row_key2(TABLE_ENTRY, dir, r->args.start);
	struct slice key;
	struct record row;
	struct inode_record checked;
	int rc = namespace_load_dir(m, r, r->args.ino, &checked);

	if (rc != 0)
		return rc;
	if (checked.attr.flags & ATTR_UNLISTED)
		return -EINPROGRESS;
	/* A listing of its parent had to leave it out if another client then owned it. */
	if (r->args.start == 0 && update_cacheable(m, r, &checked.attr))
		update_inode(m, r, &checked, false);
	barrier_hear_adders(m, r, dir);
	if (barriers_pending(r))
		return PARKED;
	int64_t deadline = clock_now() + LIST_PAGE_TIME;

	neighbours_fetch(m, from, deadline);
	r->reply.cookie = COOKIE_END;
	for (unsigned n = 0; (rc = next_entry(m, from, &key, &row)) >= 0; n++) {
		uint64_t hash = row_key_second(key);

		if (hash != last && page_full(r, n, deadline)) {
			r->reply.cookie = hash;
			break;
		}
		last = hash;
		if (rc != PAST_UNSEEN && !was_outside(m, r, row.entry.ino))
			list_entry(m, r, row_key_name(key), row.entry);
		from = row_key_after(key);
	}
	if (rc < 0 && rc != -ENOENT)
		return rc;
	if (!door_hides_names(dir))
		update_listed(m, r, dir, r->args.start, r->reply.cookie);
	return 0;
}

/* Loads a file for a request that must end with a lease on it. */
static int load_in_turn(struct mdt *m, struct request *r, struct inode_record *out)
{
	int rc = namespace_load(m, r, r->args.ino, out);

	if (rc != 0)
		return rc;
	if (S_ISDIR(out->attr.mode))
		return -EISDIR;
	r->reply.ino = r->args.ino;
	return barrier_wait_behind(m, r, r->args.ino) || barrier_wait_for_move(m, r, lease_home(&out->attr))
		       ? PARKED
		       : 0;
}

int query_map(struct mdt *m, struct request *r)
{
	struct inode_record inode;
	int rc = load_in_turn(m, r, &inode);

	if (rc != 0)
		return rc;
	barrier_stop_writers(m, r, &inode.attr);
	if (barriers_pending(r))
		return PARKED;
	update_inode(m, r, &inode, false);
	return update_map(m, r, &inode.attr, r->args.start);
}

/* A guess recalls nothing, so it ends at the first range that another session may write. */
static void lease_forecast(struct mdt *m, struct request *r, struct object *o)
{
	const struct write_forecast *f = &r->args.forecast;

	for (uint64_t i = 0, start = f->start; i < f->count; i++, start += f->distance) {
		LIST_EACH(held, &o->leases, struct lease_held, in_object)
			if (held->session != r->session && lease_may_write(held, start, start + f->length))
				return;
		update_range_lease(m, r, r->args.ino, start, start + f->length);
	}
}

int query_acquire(struct mdt *m, struct request *r)
{
	const struct mds_request *args = &r->args;
	struct inode_record inode;
	int rc = r->session->record.read_only ? -EROFS : load_in_turn(m, r, &inode);

	if (rc != 0)
		return rc;
	if (inode.attr.flags & (ATTR_FROZEN | ATTR_REPLACED))
		return inode.attr.flags & ATTR_FROZEN ? -EROFS : -ESTALE;
	if ((rc = history_check_room(m, args->ino)) < 0)
		return rc;
	if (barrier_wait_for_cut(m, r, args->ino))
		return PARKED;
	bool shared = lease_foreign_writer(m, r->session, args->ino);

	barrier_clear_inode(m, r, &inode.attr, args->whole ? 0 : args->start,
			    args->whole ? FILE_SIZE_MAX : args->end);
	struct object *o = object_get(m, args->ino);

	if (shared)
		o->contended_until = clock_now() + SHARED_WRITE_FOR;
	if (barriers_pending(r))
		return PARKED;
	bool cacheable = update_inode(m, r, &inode, false);

	if (args->whole || (cacheable && clock_now() >= o->contended_until)) {
		update_lease(m, r, args->ino, LEASE_OWN);
	} else {
		update_range_lease(m, r, args->ino, args->start, args->end);
		lease_forecast(m, r, o);
	}
	return 0;
}

int query_path(struct mdt *m, struct request *r)
{
	char path[PATH_MAX];
	size_t at = sizeof(path);

	for (uint64_t ino = r->args.ino;
	     ino_live(ino) != ino_live(r->session->terms.directory ?: INO_ROOT);) {
		struct slice key;
		int rc = confine_seek_parent(m, r->session, ino, 0, &key);

		if (rc < 0)
			return rc;
		struct slice name = row_key_name(key);

		if (name.len + 1 > at)
			break; /* the tail of a path still helps */
		at -= name.len;
		memcpy(path + at, name.data, name.len);
		path[--at] = '/';
		ino = row_key_second(key);
	}
	buf_append(&r->text, path + at, sizeof(path) - at);
	r->reply.text = buf_slice(&r->text);
	return 0;
}

int query_parent(struct mdt *m, struct request *r)
{
	struct inode_record inode;
	struct slice key;
	int rc = namespace_load(m, r, r->args.ino, &inode);

	if (rc == 0)
		rc = confine_seek_parent(m, r->session, r->args.ino, r->args.start, &key);
	if (rc == 0)
		r->reply.cookie = row_key_second(key);
	return rc;
}

int query_statfs(struct mdt *m, struct request *r)
{
	struct record total = {.usage = {0}};
	int rc = row_get(m, usage_key(m, USAGE_TOTAL, 0), &total);

	if (rc < 0 && rc != -ENOENT)
		return rc;
	r->reply.inodes = total.usage.inodes;
	r->reply.used = m->space.engine.used;
	r->reply.available = m->space.engine.available;
	return 0;
}

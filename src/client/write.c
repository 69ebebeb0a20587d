#include "client/write.h"

#include "client/budget.h"
#include "client/calls.h"
#include "client/cluster.h"
#include "client/compact.h"
#include "client/defrag.h"
#include "client/edits.h"
#include "client/front.h"
#include "client/inodes.h"
#include "client/log.h"
#include "client/quota.h"
#include "client/runs.h"
#include "client/summons.h"
#include "client/terms.h"
#include "client/wait.h"
#include "format/layout.h"

#include <errno.h>
#include <string.h>

/* Copying less than this costs less than dropping the lock does. */
#define LOCKED_COPY_MAX (16 * KIB)

static bool may_write(const struct inode *inode, uint64_t start, uint64_t end)
{
	return inode_owned(inode) || (end && ranges_cover(&inode->ranges, start, end));
}

/* The front may have a page locked for this write, so a recall must not wait for the pages. */
static void begin_awaiting(struct client *c, struct inode *inode)
{
	if (inode->awaiting++ == 0 && inode->invalidating)
		note_progress(c);
}

static int wait_turn(struct client *c, struct inode *inode)
{
	begin_awaiting(c, inode);
	inode->queued++;
	int rc = wait_progress(c);

	inode->queued--;
	inode->awaiting--;
	return rc;
}

/* Only a busy file gets a lease of its own when its directory's is given back. */
static void take_turn(struct client *c, struct inode *inode)
{
	inode->steady_size = 0;
	inode->writing = true;
	inode_mark_busy(c, inode);
}

static int begin(struct client *c, struct inode *inode, uint64_t start, uint64_t end,
		 struct write_forecast forecast)
{
	struct mds_request args = {
		.ino = ino_of(inode), .start = start, .end = end, .whole = end == 0, .forecast = forecast};
	int rc = c->config.read_only ? -EROFS : 0;

	while (rc == 0 && (rc = log_wait_room(c)) == 0) {
		/* After a loss, the size that we have is right again only once the rest is committed. */
		bool unsettled = !inode->valid && !inode->ranges.tree.count && !list_empty(&inode->runs);

		if (inode->writing || inode->yielding || unsettled) {
			rc = wait_turn(c, inode);
		} else if (!may_write(inode, start, end)) {
			rc = call_simple(c, MDS_ACQUIRE, &args, NULL);
		} else if (c->terms.squash.mode && actor_may(TERMS_ACTOR(c), &inode->attr, MAY_WRITE) < 0) {
			rc = -EACCES;
		} else {
			take_turn(c, inode);
			return 0;
		}
	}
	return rc == -ENOENT ? -ESTALE : rc;
}

int write_begin(struct client *c, struct inode *inode, uint64_t start, uint64_t end)
{
	return begin(c, inode, start, end, (struct write_forecast){0});
}

bool write_begin_unchanged(struct client *c, struct inode *inode, uint64_t turn)
{
	if (inode->turns != turn || inode->writing || inode->yielding || !inode_owned(inode) ||
	    clock_now() >= c->valid_until || actor_may(TERMS_ACTOR(c), &inode->attr, MAY_WRITE) < 0)
		return false;
	take_turn(c, inode);
	return true;
}

void write_end(struct client *c, struct inode *inode)
{
	inode->writing = false;
	inode->turns++;
	inode->written = clock_now();
	if (inode->queued || inode->yielding)
		note_progress(c);
}

static void copy_in(struct client *c, struct chunk *k, uint32_t at, struct slice data)
{
	if (data.len <= LOCKED_COPY_MAX) {
		memcpy(k->bytes + at, data.data, data.len);
		return;
	}
	k->copying++;
	lock_drop(&c->lock);
	memcpy(k->bytes + at, data.data, data.len);
	lock_take(&c->lock);
	if (--k->copying == 0 && k->state != CHUNK_OPEN)
		note_progress(c);
}

struct writing {
	struct inode *inode;
	struct layout layout;
	uint64_t offset;
	struct slice rest;
	uint64_t reserved; /* space that is not yet in a chunk */
	struct charge charge;
	uint64_t generation;
	unsigned losses;
	bool again; /* the file already has these bytes, so its times stay */
	bool whole; /* one run takes it, even past the end of a stripe, so a crash keeps all of it or none */
};

/* Buffers as much as fits in one chunk. */
static int write_some(struct client *c, struct writing *w)
{
	struct inode *inode = w->inode;
	bool pack = w->offset < PACK_FILE_LIMIT;
	struct layout_place place;
	struct chunk *k;
	int rc = layout_place(&w->layout, inode->attr.seed, &c->map, w->offset, &place);

	if (rc < 0)
		return rc;
	uint64_t room = MIN(place.length, pack ? PACK_FILE_LIMIT - w->offset : UINT64_MAX);
	uint32_t length = (uint32_t)(w->whole ? w->rest.len : MIN(w->rest.len, room));

	rc = chunk_for(c, ino_of(inode), pack, &place, w->whole ? length : 1, &k);
	if (rc < 0)
		return rc;
	length = MIN(length, k->capacity - k->used);
	uint32_t at = chunk_take(k, length, &w->reserved);

	copy_in(c, k, at, (struct slice){w->rest.data, length});
	if (w->losses == inode->losses && w->generation == c->generation) {
		inode->attr.size = MAX(inode->attr.size, w->offset + length);
		if (!w->again)
			inode->attr.mtime = inode->attr.ctime = stamp_now();
		run_add(c, inode, k, w->offset, at, length, place.on_mdt && length <= place.length, w->again);
		w->offset += length;
		w->rest = (struct slice){w->rest.data + length, w->rest.len - length};
	} else {
		rc = -EIO;
	}
	/* At the end of a stripe, the next bytes for this chunk are a whole round of the targets away. */
	if (k->used == k->capacity || (!pack && length >= place.length && k->used >= k->capacity / 2))
		chunk_seal(c, k);
	chunk_drop(c, k);
	return rc;
}

static ssize_t write_all(struct client *c, struct writing *w, unsigned flags)
{
	struct inode *inode = w->inode;
	size_t length = w->rest.len;
	int rc = layout_decode(buf_slice(&inode->extra), &w->layout) < 0 ? -EIO : 0;

	if (flags & WRITE_APPEND)
		w->offset = inode->attr.size;
	if (w->offset > FILE_SIZE_MAX - length)
		return -EFBIG;
	if ((flags & WRITE_FROM_MAPPING) && inode->valid)
		w->rest.len = MIN(length, inode->attr.size - MIN(inode->attr.size, w->offset));
	w->generation = c->generation;
	w->losses = inode->losses;
	while (rc == 0 && w->rest.len)
		rc = write_some(c, w);
	bool lost = w->losses != inode->losses || w->generation != c->generation;

	return rc < 0 && (w->rest.len == length || lost) ? rc : (ssize_t)(length - w->rest.len);
}

int write_again(struct client *c, struct inode *inode, uint64_t offset, struct slice data, uint64_t *reserved)
{
	struct writing w = {
		.inode = inode, .offset = offset, .rest = data, .reserved = *reserved, .again = true};
	uint64_t end = offset + data.len;

	if (quota_applies(c) && quota_rewrite_grows(c, inode, offset, end)) {
		if (!quota_covers_range(c, inode, offset, end, &w.charge))
			return -EDQUOT;
		quota_reserve(c, &w.charge);
	}
	ssize_t written = write_all(c, &w, 0);

	quota_spend(c, &w.charge);
	*reserved = w.reserved;
	return written < 0 ? (int)written : 0;
}

/* As write_begin, once the file is loaded and the privileges that drops names are gone. Only under the lease
 * are they known. */
static int begin_unprivileged(struct client *c, struct inode *inode, uint64_t start, uint64_t end,
			      struct write_forecast forecast, uint32_t drops)
{
	int rc;

	while ((rc = begin(c, inode, start, end, forecast)) == 0 &&
	       (attr_privileged(&inode->attr, drops) || (inode->attr.flags & ATTR_COLD))) {
		write_end(c, inode);
		rc = inode->attr.flags & ATTR_COLD
			     ? summon_file(c, inode)
			     : edit_contents(c, inode, &(struct attr_edit){.fields = drops});
		if (rc < 0)
			break;
	}
	return rc;
}

/* The same, once w->charge is reserved. Shortens the write to what the file's owners have room for. */
static int begin_charged(struct client *c, struct client_file *f, struct writing *w, uint64_t end,
			 unsigned flags)
{
	uint32_t drops = flags & WRITE_FROM_MAPPING ? 0 : edit_drops(flags & WRITE_DROP_SETID);
	struct write_forecast forecast =
		end ? stride_note(&f->stride, w->offset, end) : (struct write_forecast){0};
	struct inode *inode = f->inode;
	int rc;

	while ((rc = begin_unprivileged(c, inode, w->offset, end, forecast, drops)) == 0 &&
	       quota_applies(c)) {
		uint64_t start = flags & WRITE_APPEND ? inode->attr.size : w->offset,
			 stop = start + w->rest.len;
		struct charge charge;

		if ((flags & WRITE_FROM_MAPPING) && inode->valid)
			stop = MIN(stop, MAX(start, inode->attr.size));
		if (quota_covers_range(c, inode, start, stop, &charge)) {
			w->charge = charge;
			quota_reserve(c, &w->charge);
			break;
		}
		write_end(c, inode);
		begin_awaiting(c, inode);
		rc = quota_obtain_range(c, inode, start, &stop, flags & WRITE_FROM_MAPPING);
		inode->awaiting--;
		if (rc < 0)
			break;
		w->rest.len = flags & WRITE_FROM_MAPPING ? w->rest.len : stop - start;
		/* What is there already costs nothing, but only the file's owner can be sure of it. */
		end = quota_covers(c, &charge) ? end : 0;
	}
	return rc;
}

static int find_targets(struct client *c)
{
	int rc = 0;

	while (rc == 0 && !c->target_count)
		if (cluster_refresh(c, NULL) < 0 || !c->target_count)
			rc = wait_for(c, 10 * MILLISECOND);
	return rc;
}

static ssize_t write_reserved(struct client *c, struct client_file *f, struct writing *w, unsigned flags)
{
	struct inode *inode = f->inode;
	uint64_t asked = w->offset, end = flags & WRITE_APPEND ? 0 : asked + w->rest.len;
	int rc = find_targets(c);

	if (rc < 0)
		return rc;
	/* Stores through a mapping must be written back before these bytes, not over them. */
	if ((f->flags & OPEN_UNCACHED) && !(flags & WRITE_FROM_MAPPING))
		front_revoke_range(c, inode, asked, w->rest.len);
	if ((rc = begin_charged(c, f, w, end, flags)) < 0)
		return rc;
	inode->has_pages |= !(f->flags & OPEN_UNCACHED);
	ssize_t written = f->error ? f->error : write_all(c, w, flags);

	if (w->charge.amount[QUOTA_BYTES])
		quota_spend(c, &w->charge);
	write_end(c, inode);
	if (written <= 0)
		return written;
	defrag_note_write(c, f, w->offset - (uint64_t)written, (uint64_t)written);
	c->bytes_written += (uint64_t)written;
	if (flags & WRITE_FROM_MAPPING)
		return written;
	uint64_t start = w->offset - (uint64_t)written;

	inode->front_size = MAX(inode->front_size, MIN(start, asked) + (uint64_t)written);
	if (f->flags & OPEN_UNCACHED)
		front_revoke_range(c, inode, start, (uint64_t)written);
	else if (start != asked)
		front_revoke_pages_later(c, inode); /* it has cached an append in the wrong place */
	return written;
}

ssize_t client_write(struct client *c, struct client_file *f, uint64_t offset, struct slice data,
		     unsigned flags)
{
	struct writing w;

	data.len = MIN(data.len, CLIENT_IO_MAX);
	if (data.len == 0)
		return 0;
	w.inode = f->inode;
	w.offset = offset;
	w.rest = data;
	w.again = false;
	w.charge.amount[QUOTA_BYTES] = 0;
	w.whole = flags & WRITE_APPEND; /* or the next line would follow half of this one */
	lock_take(&c->lock);
	ssize_t rc = f->flags & OPEN_WRITE ? f->error : -EBADF;

	if (!(flags & WRITE_APPEND) && offset > FILE_SIZE_MAX - data.len)
		rc = -EFBIG;
	if (rc == 0 && c->takeovers_due)
		rc = wait_live_with_pages(c, f->inode);
	w.reserved = data.len * layout_copies(buf_slice(&f->inode->extra), &c->map);
	if (rc == 0 && (rc = budget_reserve(c, w.reserved)) == 0) {
		rc = write_reserved(c, f, &w, flags);
		budget_refund(c, w.reserved);
	}
	if (rc > 0 && !(flags & WRITE_FROM_MAPPING))
		compact_around(c, w.inode, w.offset - (uint64_t)rc, w.offset);
	/* The front copies into its pages before it asks, and Linux 7.3 keeps those bytes even if we refuse
	 * them. */
	if (rc < (ssize_t)data.len && !(flags & WRITE_FROM_MAPPING) && !(f->flags & OPEN_UNCACHED))
		front_revoke_pages_later(c, w.inode);
	lock_drop(&c->lock);
	return rc;
}

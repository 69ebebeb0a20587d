/* Opening, flushing, syncing and closing. */
#include "client/handles.h"

#include "client/calls.h"
#include "client/front.h"
#include "client/inodes.h"
#include "client/ledger.h"
#include "client/locks.h"
#include "client/log.h"
#include "client/lookup.h"
#include "client/pace.h"
#include "client/reporting.h"
#include "client/runs.h"
#include "client/shown.h"
#include "client/trails.h"
#include "client/wait.h"

#include <errno.h>

#define TOUCH_EVERY_MAX 3600 /* seconds */

/* Pages that outlived their lease are kept if the file has not changed since. */
static int check_pages(struct client *c, struct inode *inode)
{
	int rc = lookup_attr(c, inode, NEVER);

	if (rc < 0 || !inode->pages_unchecked)
		return rc;
	inode->pages_unchecked = false;
	if (inode->valid && inode->attr.data_version == inode->pages_version)
		return 0;
	inode->filling = true;
	front_revoke_inode(c, inode);
	inode->filling = false;
	note_progress(c);
	return 0;
}

/* From its open on, a file is under a lease or a hold, and so outlives its names. */
static int protect(struct client *c, struct inode *inode)
{
	int rc = wait_live(c);

	while (rc == 0 && (inode->filling || inode->pages_unchecked))
		rc = inode->filling ? wait_progress(c) : check_pages(c, inode);
	while (rc == 0 && !inode->valid && (!inode->leases || inode->hold_doubted))
		rc = lookup_attr(c, inode, NEVER);
	return rc == -ENOENT ? -ESTALE : rc;
}

static void free_file(struct client *c, struct client_file *f)
{
	struct inode *inode = f->inode;

	inode->writable_files -= !!(f->flags & OPEN_WRITE);
	ledger_erase_file(c, f);
	list_remove(&f->link);
	buf_free(&f->page);
	free(f->streams);
	free(f->lockers);
	free(f);
	inode_settle(c, inode);
}

static int open_file(struct client *c, struct inode *inode, unsigned flags, struct client_file **out)
{
	struct client_file *f = mem_zalloc(sizeof(*f));

	f->inode = inode;
	f->dir = is_dir(inode) ? ino_of(inode) : inode->attr.parent;
	f->flags = flags;
	list_append(&inode->files, &f->link);
	pace_opened(c, f);
	ledger_note_open(c, f);
	inode->writable_files += !!(flags & OPEN_WRITE);
	inode_mark_busy(c, inode);
	int rc = is_dir(inode) ? 0 : protect(c, inode);

	if (rc < 0)
		free_file(c, f);
	else
		*out = f;
	return rc;
}

/* The mover releases what has gone unread. The longer it has had a file, the less exactly it needs to know.
 */
static void touch(struct client *c, struct inode *inode)
{
	struct attr *a = &inode->attr;

	if (!(a->flags & ATTR_LINKED) || !S_ISREG(a->mode))
		return;
	struct stamp now = stamp_now();
	double age = (double)now.sec - (double)a->btime.sec;

	if ((double)now.sec - (double)stamp_later(a->atime, a->ctime).sec <= MIN(age / 16, TOUCH_EVERY_MAX))
		return;
	a->atime = now;
	log_add(c, NULL, &(struct change){.kind = CHANGE_TOUCH, .ino = ino_of(inode), .when = now});
}

int client_file_open(struct client *c, uint64_t ino, unsigned flags, struct client_file **out)
{
	bool aside = flags & OPEN_ASIDE;
	struct inode *inode;

	if ((flags & OPEN_WRITE) && c->config.read_only)
		return -EROFS;
	lock_take(&c->lock);
	int rc = lookup_referenced(c, ino, &inode);

	if (rc == 0 && !aside)
		rc = shown_enter(c, &inode);
	if (rc == 0 && (flags & OPEN_WRITE) && (inode->attr.flags & ATTR_FROZEN))
		rc = -EROFS;
	if (rc == 0 && (rc = open_file(c, inode, flags, out)) == 0 && !aside)
		touch(c, inode);
	if (rc == 0)
		reporting_open(c, inode, flags & OPEN_WRITE);
	if (rc == 0 && !(flags & OPEN_WRITE) && !aside)
		(*out)->at_hand = trails_note_open(c, inode) && !(inode->attr.flags & ATTR_COLD);
	inode_unpin(c, inode);
	lock_drop(&c->lock);
	return rc;
}

int client_file_error(struct client *c, const struct client_file *f)
{
	lock_take(&c->lock);
	int error = f->error;

	lock_drop(&c->lock);
	return error;
}

bool client_file_needs_flush(struct client *c, const struct client_file *f)
{
	bool locked = false;

	lock_take(&c->lock);
	LIST_EACH(other, &f->inode->files, struct client_file, link)
		locked |= other->locker_count > 0;
	lock_drop(&c->lock);
	return locked || (f->flags & OPEN_WRITE);
}

static int report_loss(const struct client_file *f)
{
	if (f->inode->unreported)
		ledger_note_told(f);
	return inode_report_loss(f->inode);
}

static int report_error(const struct client_file *f)
{
	if (f->error)
		(void)inode_report_loss(f->inode);
	return f->error;
}

static int sync_file(struct client *c, struct client_file *f)
{
	struct inode *inode = f->inode;
	int rc = runs_flush(c, inode, RUNS_COMMITTED);

	if (rc == 0)
		rc = log_wait_edits(c, inode);
	/* Others may have writes buffered. A map is sent only once those are committed. */
	if (rc == 0 && !inode->valid && !f->error && S_ISREG(inode->attr.mode))
		rc = call_for_map(c, inode, FILE_SIZE_MAX - 1);
	if (f->error)
		return report_error(f);
	if (rc == -ENOENT)
		return -EIO; /* our hold on it ended with a session */
	return rc < 0 ? rc : report_loss(f);
}

int client_file_flush(struct client *c, struct client_file *f, uint64_t owner)
{
	lock_take(&c->lock);
	if (f->flags & OPEN_WRITE)
		runs_note_close(c, f->inode);
	int rc = (f->flags & OPEN_WRITE) && c->tunables.sync_on_close ? sync_file(c, f) : 0;
	int unlocked = locks_drop_owner(c, f, owner);

	rc = rc < 0 ? rc : unlocked;
	if (f->error)
		rc = f->error;
	lock_drop(&c->lock);
	return rc;
}

void client_file_close(struct client *c, struct client_file *f)
{
	lock_take(&c->lock);
	if (f->flags & OPEN_WRITE)
		runs_note_close(c, f->inode);
	locks_drop_handle(c, f);
	free_file(c, f);
	lock_drop(&c->lock);
}

void handles_free(struct client *c)
{
	LIST_EACH(inode, &c->inode_lru, struct inode, in_lru) {
		inode_pin(inode);
		LIST_EACH(f, &inode->files, struct client_file, link)
			free_file(c, f);
	}
}

static int report_client_loss(struct client *c)
{
	int rc = c->unreported;

	c->unreported = 0;
	ledger_note_session(c);
	return rc;
}

int client_fsync(struct client *c, struct client_file *f)
{
	int rc;

	lock_take(&c->lock);
	if (!is_dir(f->inode))
		rc = sync_file(c, f);
	else if ((rc = runs_flush_closed(c, ino_of(f->inode))) == 0 && (rc = log_wait_changes(c, NULL)) == 0)
		rc = report_loss(f);
	lock_drop(&c->lock);
	return rc;
}

int client_sync(struct client *c)
{
	return client_sync_as(c, true);
}

int client_sync_as(struct client *c, bool owner)
{
	lock_take(&c->lock);
	int rc = runs_flush_all(c);

	if (rc == 0 && (rc = log_wait_changes(c, NULL)) == 0)
		rc = owner ? report_client_loss(c) : c->unreported;
	lock_drop(&c->lock);
	return rc;
}

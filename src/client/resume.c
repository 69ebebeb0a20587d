/*
 * A successor starts as an evicted client does, with no leases and nothing cached, except that it keeps
 * its locks and holds its open files. The server keeps the old leases until the front is rid of them.
 */
#include "client/resume.h"

#include "base/crew.h"
#include "client/inodes.h"
#include "client/ledger.h"
#include "client/locks.h"
#include "client/log.h"
#include "client/recalls.h"
#include "client/runs.h"
#include "client/session.h"
#include "client/terms.h"
#include "client/wait.h"

#include <errno.h>

/* For a file whose pages may be locked by a call that waits for the session. */
#define LOCKED_PAGES_PATIENCE (200 * MILLISECOND)

static int error_in(int noted)
{
	return noted < -511 || noted > 0 ? -EIO : noted;
}

static bool has_lost(const struct client *c, const struct inode_row *row)
{
	return row->unlogged ||
	       row->changed > c->config.ledger->head->sessions[mdt_for(c, row->ino)].log_done;
}

static bool restore_inode(struct client *c, struct ledger_row *row, uint32_t index)
{
	const struct inode_row *r = &row->inode;

	if (!(r->references || r->unreported || has_lost(c, r) || S_ISDIR(r->mode)) || inode_find(c, r->ino))
		return false;
	struct inode *inode = inode_get(c, r->ino);

	inode->row = row;
	row->next = index;
	inode->attr.parent = r->parent;
	inode->attr.mode = r->mode;
	inode->attr.uid = r->uid;
	inode->attr.gid = r->gid;
	inode->attr.nlink = 1;
	inode->unreported = error_in(r->unreported);
	inode->lost_below = error_in(r->lost_below);
	inode->references = r->references;
	if (!r->references)
		return true;
	/* Whatever the front may have of it, it is taken to have. */
	inode->front_has_acl = inode->front_acl_stale = true;
	inode->has_pages = inode->pages_unchecked = S_ISREG(r->mode);
	inode->pages_version = UINT64_MAX;
	if (!has_lost(c, r))
		inode_trim_if_over(c, inode);
	return true;
}

static bool restore_handle(struct client *c, struct ledger_row *row, uint32_t index)
{
	struct handle_row *r = &row->handle;

	if ((uint32_t)r->name != index)
		return false;
	struct inode *inode = inode_get(c, r->ino);
	struct client_file *f = mem_alloc(sizeof(*f));

	*f = (struct client_file){
		.inode = inode, .flags = r->flags & ~OPEN_TOLD, .error = error_in(r->error), .row = row};
	r->file = f;
	list_append(&inode->files, &f->link);
	inode->writable_files += !!(f->flags & OPEN_WRITE);
	inode->pages_unchecked = false;
	if (!is_dir(inode) && session_for(c, r->ino)->id)
		inode->leases = LEASE_HOLD;
	inode_mark_busy(c, inode);
	return true;
}

static struct client_file *file_named(struct ledger *l, uint64_t name)
{
	uint32_t index = (uint32_t)name;
	const struct ledger_row *row =
		index >= LEDGER_FIRST_ROW && index < l->head->rows ? ledger_row(l, index) : NULL;

	return row && row->kind == ROW_HANDLE && row->handle.name == name ? row->handle.file : NULL;
}

static bool restore_locker(struct client *c, struct ledger_row *row, uint32_t index)
{
	struct client_file *f = file_named(c->config.ledger, row->locker.handle);
	struct locker who = row->locker.who;

	if (!f || (who.family != LOCK_FAMILY_FLOCK && who.family != LOCK_FAMILY_RANGE))
		return false;
	for (size_t i = 0; i < f->locker_count; i++)
		if (f->lockers[i].owner == who.owner && f->lockers[i].family == who.family)
			return false;
	f->lockers = mem_resize(f->lockers, f->locker_count + 1, sizeof(*f->lockers));
	f->lockers[f->locker_count++] = who;
	row->next = f->locker_rows;
	f->locker_rows = index;
	return true;
}

static bool restore_lock(struct client *c, struct ledger_row *row, uint32_t index)
{
	struct inode *inode = inode_find(c, row->lock.ino);

	if (!inode || !lock_well_formed(&row->lock.lock))
		return false;
	/* The crash came halfway through an eviction. */
	if (!session_for(c, ino_of(inode))->id) {
		LIST_EACH(f, &inode->files, struct client_file, link)
			if (f->locker_count)
				f->error = -EIO;
		ledger_note_errors(inode);
		return false;
	}
	lockset_apply(&inode->locks, &row->lock.lock);
	row->next = inode->lock_rows;
	inode->lock_rows = index;
	return true;
}

static void restore_rows(struct client *c, enum ledger_kind kind,
			 bool (*restore)(struct client *c, struct ledger_row *row, uint32_t index))
{
	struct ledger *l = c->config.ledger;

	for (uint32_t i = LEDGER_FIRST_ROW; i < l->head->rows; i++) {
		struct ledger_row *row = ledger_row(l, i);

		if (row->kind == kind && !restore(c, row, i))
			row->kind = ROW_FREE;
	}
}

static void report_losses(struct client *c)
{
	/* Noting one loss rewrites the rows of the directories above it, which have no writes. */
	LIST_EACH(inode, &c->inode_lru, struct inode, in_lru) {
		if (!inode->row || !has_lost(c, &inode->row->inode))
			continue;
		inode->closed = inode->row->inode.closed;
		runs_lose(c, inode, -EIO, true);
	}
}

static void restore_session(struct session *s, const struct ledger_head *head)
{
	const struct ledger_session *noted = &head->sessions[s->mdt];

	s->id = noted->id;
	s->former = noted->former;
	session_list_servers(&s->client->config, s->mdt, &s->servers);
	s->term = s->client->term;
	s->takeover = head->takeovers;
	s->lost_at = s->heard;
	/* The server skips what it has applied, and does not mind a gap. */
	s->log.last = s->log.done = noted->log_last;
}

void resume_restore(struct client *c)
{
	struct ledger *l = c->config.ledger;
	struct ledger_head *head = l->head;

	sessions_add(c, MIN(head->mdts, MDTS_MAX));
	c->term = MAX(head->term, MILLISECOND);
	c->takeovers_due = c->mdts;
	head->takeovers++;
	EACH_SESSION(s, c)
		restore_session(s, head);
	c->root = head->root;
	if (head->squash.mode <= SQUASH_ALL)
		terms_adopt(c, &(struct standing){.squash = head->squash});
	c->hash_key = head->hash_key;
	c->unreported = error_in(head->unreported);
	restore_rows(c, ROW_INODE, restore_inode);
	restore_rows(c, ROW_HANDLE, restore_handle);
	restore_rows(c, ROW_LOCKER, restore_locker);
	restore_rows(c, ROW_LOCK, restore_lock);
	l->free = 0;
	for (uint32_t i = head->rows; i-- > LEDGER_FIRST_ROW;)
		if (ledger_row(l, i)->kind == ROW_FREE || ledger_row(l, i)->kind > ROW_LOCK)
			ledger_erase_row(l, i);
	report_losses(c);
	EACH_SESSION(s, c)
		ledger_note_log(s);
}

static uint64_t request_of(const struct client_file *f)
{
	return __atomic_load_n(&f->row->handle.request, __ATOMIC_RELAXED);
}

struct closing {
	struct client *client;
	struct client_file *file;
};

static void close_withdrawn(void *arg)
{
	struct closing *job = arg;

	client_file_close(job->client, job->file);
	free(job);
}

struct unlocking {
	struct client *client;
	struct inode *inode; /* pinned */
};

static void unlock_orphans(void *arg)
{
	struct unlocking *job = arg;
	struct client *c = job->client;

	lock_take(&c->lock);
	locks_drop_orphans(c, job->inode);
	inode_unpin(c, job->inode);
	lock_drop(&c->lock);
	free(job);
}

void resume_revoke(struct client *c)
{
	LIST_EACH(inode, &c->inode_lru, struct inode, in_lru)
		if (inode->locks.count)
			crew_run(
				c->recallers, unlock_orphans,
				mem_copy(&(struct unlocking){c, inode_pin(inode)}, sizeof(struct unlocking)));
	LIST_EACH(inode, &c->busy, struct inode, in_busy) {
		if (inode->has_pages)
			recall_self(c, inode);
		LIST_EACH(f, &inode->files, struct client_file, link)
			if (!request_of(f))
				crew_run(c->recallers, close_withdrawn,
					 mem_copy(&(struct closing){c, f}, sizeof(struct closing)));
	}
}

static bool revoking(const struct client *c, bool locked_too)
{
	LIST_EACH(inode, &c->busy, struct inode, in_busy)
		if (inode->invalidating && (locked_too || !inode->awaiting))
			return true;
	return false;
}

/* Names cannot be taken back without detaching what is mounted on them, so their timeouts must pass. */
void resume_await_front(struct client *c)
{
	int64_t now = clock_now(), locked_limit = now + LOCKED_PAGES_PATIENCE;
	int64_t pages_limit = MAX(locked_limit, now + MIN(PAGES_PATIENCE, c->term / 2));
	int64_t safe_at = MIN(c->config.ledger->head->timeouts_until, now + FRONT_TIMEOUT) + 2 * FRONT_MARGIN;

	while (!c->stopping &&
	       ((now = clock_now()) < safe_at || (now < pages_limit && revoking(c, now < locked_limit))))
		cond_wait_until(&c->progress, &c->lock,
				now < safe_at	     ? safe_at
				: now < locked_limit ? locked_limit
						     : pages_limit);
}

bool client_file_is_published(struct client *c, uint64_t name)
{
	lock_take(&c->lock);
	const struct client_file *f = file_named(c->config.ledger, name);
	bool published = f && request_of(f);

	lock_drop(&c->lock);
	return published;
}

bool client_file_was_told(struct client *c, uint64_t name)
{
	lock_take(&c->lock);
	const struct client_file *f = file_named(c->config.ledger, name);
	bool told = f && (f->row->handle.flags & OPEN_TOLD);

	lock_drop(&c->lock);
	return told;
}

void client_close_undelivered(struct client *c, uint64_t request)
{
	struct client_file *found = NULL;

	lock_take(&c->lock);
	LIST_EACH(inode, &c->busy, struct inode, in_busy)
		LIST_EACH(f, &inode->files, struct client_file, link)
			if (f->row && request_of(f) == request)
				found = f;
	lock_drop(&c->lock);
	if (found)
		client_file_close(c, found);
}

int64_t client_withhold_timeouts(struct client *c, bool withhold)
{
	lock_take(&c->lock);
	int64_t until = c->config.ledger->head->timeouts_until + 2 * FRONT_MARGIN;

	c->withholding = withhold;
	lock_drop(&c->lock);
	return until;
}

int client_settle(struct client *c)
{
	lock_take(&c->lock);
	int rc = 0;

	/* It is the only writer that the front did not ask for, and gives up while timeouts are withheld. */
	while (rc == 0 && c->defrag.current)
		rc = wait_progress(c);
	if (rc == 0 && (rc = runs_flush_all(c)) == 0)
		rc = log_wait_changes(c, NULL);
	lock_drop(&c->lock);
	return rc;
}

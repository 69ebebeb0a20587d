#include "client/locks.h"

#include "client/calls.h"
#include "client/ledger.h"

#include <errno.h>

static void note_lock(struct client *c, struct call *call)
{
	if (call->status < 0)
		return;
	lockset_apply(&call->involved[0]->locks, &call->lock);
	ledger_note_locks(c, call->involved[0]);
}

static int ask(struct client *c, struct inode *inode, struct file_lock *lock, enum lock_action action)
{
	struct mds_request args = {.ino = ino_of(inode), .action = action, .lock = *lock};
	struct call *call = call_new(c, MDS_LOCK, &args);

	call->lock = *lock;
	call->finish = action == LOCK_TEST ? NULL : note_lock;
	call_involve(c, call, inode);
	int rc = call_run(c, call, NEVER);

	if (rc == 0 && action == LOCK_TEST)
		*lock = call->reply.lock;
	call_free(c, call);
	return rc;
}

static int unlock_all(struct client *c, struct inode *inode, struct locker who)
{
	struct file_lock all = {
		.owner = who.owner, .family = who.family, .end = LOCK_END, .mode = LOCK_MODE_NONE};

	return ask(c, inode, &all, LOCK_TRY);
}

static struct locker *find_locker(struct client_file *f, struct locker who)
{
	for (size_t i = 0; i < f->locker_count; i++)
		if (f->lockers[i].owner == who.owner && f->lockers[i].family == who.family)
			return &f->lockers[i];
	return NULL;
}

int locks_drop_owner(struct client *c, struct client_file *f, uint64_t owner)
{
	struct locker who = {owner, LOCK_FAMILY_RANGE};
	bool locked = false;

	LIST_EACH(other, &f->inode->files, struct client_file, link) {
		struct locker *found = find_locker(other, who);

		if (!found)
			continue;
		*found = other->lockers[--other->locker_count];
		locked = true;
	}
	int rc = locked ? unlock_all(c, f->inode, who) : 0;

	/* Only now, since a successor may know of a lock that its predecessor was granted by nothing else. */
	if (locked && rc == 0)
		LIST_EACH(other, &f->inode->files, struct client_file, link)
			ledger_note_lockers(c, other);
	return rc;
}

static bool locks_through_another(const struct inode *inode, const struct client_file *f, struct locker who)
{
	LIST_EACH(other, &inode->files, struct client_file, link)
		if (other != f && find_locker(other, who))
			return true;
	return false;
}

void locks_drop_handle(struct client *c, struct client_file *f)
{
	while (f->locker_count) {
		struct locker who = f->lockers[--f->locker_count];

		/* A close reaches us late, and its process may have opened the file and locked it again. */
		if (!locks_through_another(f->inode, f, who))
			(void)unlock_all(c, f->inode, who); /* it is sent even if it is not waited for */
	}
}

void locks_drop_orphans(struct client *c, struct inode *inode)
{
	for (size_t i = 0; i < inode->locks.count;) {
		struct locker who = {inode->locks.locks[i].owner, inode->locks.locks[i].family};

		if (locks_through_another(inode, NULL, who))
			i++;
		else if (unlock_all(c, inode, who) == 0)
			i = 0;
		else
			return;
	}
}

static void add_locker(struct client *c, struct client_file *f, struct locker who)
{
	if (find_locker(f, who))
		return;
	f->lockers = mem_resize(f->lockers, f->locker_count + 1, sizeof(*f->lockers));
	f->lockers[f->locker_count++] = who;
	ledger_note_lockers(c, f);
}

static int take(struct client *c, struct client_file *f, struct file_lock *want, bool wait)
{
	struct locker who = {want->owner, want->family};

	if (want->mode != LOCK_MODE_NONE)
		add_locker(c, f, who);
	bool converts = want->family == LOCK_FAMILY_FLOCK && lockset_has_owner(&f->inode->locks, want);
	int rc = ask(c, f->inode, want, wait && !converts ? LOCK_WAIT : LOCK_TRY);

	/* Another thread of the owner may have closed the file while this one waited. */
	if (rc == 0 && want->mode != LOCK_MODE_NONE)
		add_locker(c, f, who);
	if (rc != -EAGAIN || want->family == LOCK_FAMILY_RANGE)
		return rc;
	/* A flock that cannot be converted at once is lost, or two who upgrade would wait for ever. */
	if (lockset_has_owner(&f->inode->locks, want) && (rc = unlock_all(c, f->inode, who)) < 0)
		return rc;
	return wait ? ask(c, f->inode, want, LOCK_WAIT) : -EAGAIN;
}

int client_lock(struct client *c, struct client_file *f, const struct file_lock *lock, bool wait)
{
	struct file_lock want = *lock;

	want.session = 0;
	if (!lock_well_formed(lock))
		return -EINVAL;
	lock_take(&c->lock);
	int rc = f->error && want.mode != LOCK_MODE_NONE ? f->error : take(c, f, &want, wait);

	lock_drop(&c->lock);
	return rc;
}

int client_test_lock(struct client *c, struct client_file *f, struct file_lock *lock)
{
	if (!lock_well_formed(lock))
		return -EINVAL;
	lock_take(&c->lock);
	int rc = ask(c, f->inode, lock, LOCK_TEST);

	if (rc == 0 && lock->session != session_for(c, ino_of(f->inode))->id)
		lock->pid = 0;
	lock_drop(&c->lock);
	return rc;
}

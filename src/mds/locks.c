#include "mds/locks.h"

#include "mds/barriers.h"
#include "mds/leases.h"
#include "mds/sessions.h"

#include <errno.h>

#define LOCKS_PER_FILE_MAX 65536
/* Bounded, because the holder that a waiter needs may itself be waiting for the newcomer's process. */
#define YIELD_FOR SECOND
#define DEADLOCK_CHAIN_MAX 64
#define HAS_YIELDED 1 /* a time long past */

/* They run before anything newer, and so queue again in the same order if they are still blocked. */
static void wake_waiters(struct mdt *m, struct object *o)
{
	struct list *first = m->runnable.next;

	LIST_EACH(r, &o->lock_waiters, struct request, in_queue)
		list_move(first, &r->in_queue);
}

/* Keeps a stream of overlapping readers from starving a writer. */
static bool must_yield(struct object *o, struct request *r)
{
	if (r->yields_until == HAS_YIELDED || lockset_has_owner(&o->locks, &r->args.lock))
		return false;
	LIST_EACH(earlier, &o->lock_waiters, struct request, in_queue) {
		if (!locks_conflict(&earlier->args.lock, &r->args.lock))
			continue;
		if (!r->yields_until)
			r->yields_until = clock_now() + YIELD_FOR;
		return true;
	}
	return false;
}

void locks_end_yielding(struct mdt *m, struct session *s, int64_t now)
{
	LIST_EACH(r, &s->requests, struct request, in_session) {
		if (r->yields_until <= HAS_YIELDED || now < r->yields_until)
			continue;
		struct object *o = object_find(m, r->args.ino);

		r->yields_until = HAS_YIELDED;
		if (o)
			wake_waiters(m, o);
	}
}

static void settle(struct mdt *m, struct lease_held *held)
{
	struct object *o = held->object;

	held->has_locks = false;
	for (size_t i = 0; i < o->locks.count; i++)
		held->has_locks |= o->locks.locks[i].session == held->session->id;
	wake_waiters(m, o);
	lease_release(m, held->session, o->link.key, 0);
}

void locks_apply(struct mdt *m, struct session *s, uint64_t ino, struct file_lock lock)
{
	struct lease_held *held = lease_grant(m, s, ino, 0);

	lock.session = s->id;
	lockset_apply(&held->object->locks, &lock);
	settle(m, held);
}

void locks_drop(struct mdt *m, struct session *s, uint64_t ino)
{
	struct lease_held *held = lease_find(m, s, ino);

	if (!held || !held->has_locks)
		return;
	lockset_drop_session(&held->object->locks, s->id);
	settle(m, held);
}

/* A lock for which the holder's owner is itself waiting, or NULL. */
static const struct file_lock *awaited_by(struct mdt *m, const struct file_lock *holder)
{
	struct session *s = session_find(m, holder->session);

	LIST_EACH(r, &s->requests, struct request, in_session) {
		const struct file_lock *want = &r->args.lock;

		/* One that has yet to run has no session in its lock, and does its own search. */
		if (r->op != MDS_LOCK || r->args.action != LOCK_WAIT || want->session != holder->session ||
		    want->owner != holder->owner || want->family != holder->family)
			continue;
		const struct object *o = object_find(m, r->args.ino);
		const struct file_lock *blocker = o ? lockset_conflict(&o->locks, want) : NULL;

		if (blocker)
			return blocker;
	}
	return NULL;
}

/* It follows one holder from each waiter. When that one lets go, the waiter runs and searches again. */
static bool would_deadlock(struct mdt *m, const struct file_lock *want, const struct file_lock *blocker)
{
	for (int i = 0; blocker && want->family == LOCK_FAMILY_RANGE && i < DEADLOCK_CHAIN_MAX; i++) {
		if (blocker->session == want->session && blocker->owner == want->owner)
			return true;
		blocker = awaited_by(m, blocker);
	}
	return false;
}

/* A lock in the ring may have been closed already, with its release still on the way. */
static int refuse_deadlock(struct mdt *m, struct request *r, const struct file_lock *blocker)
{
	const struct file_lock *want = &r->args.lock;

	if (r->drained)
		return -EDEADLK;
	r->drained = blocker->session;
	for (; blocker; blocker = awaited_by(m, blocker)) {
		barrier_drain(m, r, session_find(m, blocker->session), r->args.ino);
		if (blocker->session == want->session && blocker->owner == want->owner)
			break;
	}
	return PARKED;
}

int locks_request(struct mdt *m, struct request *r)
{
	struct file_lock *want = &r->args.lock;
	struct object *o = object_find(m, r->args.ino);

	want->session = r->session->id;
	const struct file_lock *blocker = o ? lockset_conflict(&o->locks, want) : NULL;

	if (o && r->args.action == LOCK_WAIT && (blocker || must_yield(o, r))) {
		if (blocker && would_deadlock(m, want, blocker))
			return refuse_deadlock(m, r, blocker);
		r->drained = 0;
		list_move(&o->lock_waiters, &r->in_queue);
		return PARKED;
	}
	r->reply.lock = blocker ? *blocker : *want;
	if (!blocker) {
		r->reply.lock.mode = LOCK_MODE_NONE;
		if (o && o->locks.count >= LOCKS_PER_FILE_MAX && want->mode != LOCK_MODE_NONE)
			return -ENOLCK;
		if (r->args.action != LOCK_TEST)
			locks_apply(m, r->session, r->args.ino, *want);
		return 0;
	}
	/* close does not wait for the lock's release to reach us, but a refusal must. */
	if (r->drained != blocker->session) {
		r->drained = blocker->session;
		barrier_drain(m, r, session_find(m, blocker->session), r->args.ino);
		return PARKED;
	}
	return r->args.action == LOCK_TEST ? 0 : -EAGAIN;
}

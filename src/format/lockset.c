#include "format/lockset.h"

#include "base/mem.h"

static bool same_owner(const struct file_lock *a, const struct file_lock *b)
{
	return a->family == b->family && a->session == b->session && a->owner == b->owner;
}

bool lock_well_formed(const struct file_lock *l)
{
	return l->start < l->end && l->mode <= LOCK_MODE_SOLE &&
	       (l->family == LOCK_FAMILY_FLOCK || l->family == LOCK_FAMILY_RANGE);
}

bool locks_conflict(const struct file_lock *a, const struct file_lock *b)
{
	if (a->family != b->family || same_owner(a, b) || a->start >= b->end || b->start >= a->end)
		return false;
	return a->mode != LOCK_MODE_NONE && b->mode != LOCK_MODE_NONE &&
	       (a->mode == LOCK_MODE_SOLE || b->mode == LOCK_MODE_SOLE);
}

const struct file_lock *lockset_conflict(const struct lockset *set, const struct file_lock *want)
{
	for (size_t i = 0; i < set->count; i++)
		if (locks_conflict(&set->locks[i], want))
			return &set->locks[i];
	return NULL;
}

bool lockset_has_owner(const struct lockset *set, const struct file_lock *who)
{
	for (size_t i = 0; i < set->count; i++)
		if (same_owner(&set->locks[i], who))
			return true;
	return false;
}

void lockset_apply(struct lockset *set, const struct file_lock *change)
{
	struct file_lock *kept = mem_resize(NULL, set->count + 2, sizeof(*kept));
	struct file_lock added = *change;
	size_t count = 0;

	for (size_t i = 0; i < set->count; i++) {
		const struct file_lock *old = &set->locks[i];

		if (!same_owner(old, change) || old->end < change->start || old->start > change->end) {
			kept[count++] = *old;
		} else if (old->mode == change->mode) {
			added.start = MIN(added.start, old->start);
			added.end = MAX(added.end, old->end);
		} else {
			if (old->start < change->start) {
				kept[count] = *old;
				kept[count++].end = change->start;
			}
			if (old->end > change->end) {
				kept[count] = *old;
				kept[count++].start = change->end;
			}
		}
	}
	if (added.mode != LOCK_MODE_NONE)
		kept[count++] = added;
	free(set->locks);
	*set = (struct lockset){kept, count};
}

void lockset_drop_session(struct lockset *set, uint64_t session)
{
	size_t count = 0;

	for (size_t i = 0; i < set->count; i++)
		if (set->locks[i].session != session)
			set->locks[count++] = set->locks[i];
	set->count = count;
}

void lockset_clear(struct lockset *set)
{
	free(set->locks);
	*set = (struct lockset){0};
}

void wire_file_lock(struct wire *w, struct file_lock *l)
{
	wire_u64(w, &l->session);
	wire_u64(w, &l->owner);
	wire_u64(w, &l->start);
	wire_u64(w, &l->end);
	wire_u32(w, &l->pid);
	wire_u8(w, &l->family);
	wire_u8(w, &l->mode);
	wire_require(w, lock_well_formed(l));
}

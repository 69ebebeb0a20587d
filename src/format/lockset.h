/* lockset.h: the advisory locks on one file. A zeroed set is empty. */
#pragma once

#include "base/wire.h"

/* flock locks and byte-range locks (POSIX and OFD) never meet. */
enum lock_family { LOCK_FAMILY_FLOCK = 1, LOCK_FAMILY_RANGE = 2 };
enum lock_mode { LOCK_MODE_NONE = 0, LOCK_MODE_SHARED = 1, LOCK_MODE_SOLE = 2 };

#define LOCK_END UINT64_MAX

struct file_lock {
	uint64_t session, owner;
	uint64_t start, end; /* [start, end) */
	uint32_t pid;
	uint8_t family, mode;
};

struct lockset {
	struct file_lock *locks;
	size_t count;
};

bool lock_well_formed(const struct file_lock *l);
bool locks_conflict(const struct file_lock *a, const struct file_lock *b);
/* A lock that keeps want from being taken, or NULL. */
const struct file_lock *lockset_conflict(const struct lockset *set, const struct file_lock *want);
/* Whether who's owner has any lock of its family. */
bool lockset_has_owner(const struct lockset *set, const struct file_lock *who);
/* Replaces what its owner has in the range, splitting and merging as POSIX does. */
void lockset_apply(struct lockset *set, const struct file_lock *change);
void lockset_drop_session(struct lockset *set, uint64_t session);
void lockset_clear(struct lockset *set);

void wire_file_lock(struct wire *w, struct file_lock *l);

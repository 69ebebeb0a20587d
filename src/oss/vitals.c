#include "oss/vitals.h"

#include "oss/target.h"

#include <errno.h>
#include <string.h>

#define HUNG_AFTER (15 * SECOND)

void vitals_init(struct vitals *v)
{
	*v = (struct vitals){0};
	lock_init(&v->lock);
}

void vitals_destroy(struct vitals *v)
{
	lock_destroy(&v->lock);
}

void vitals_write_begins(struct target *t)
{
	struct vitals *v = &t->vitals;

	lock_take(&v->lock);
	if (v->writing++ == 0)
		v->moved_at = clock_now();
	lock_drop(&v->lock);
}

void vitals_write_ends(struct target *t)
{
	struct vitals *v = &t->vitals;

	lock_take(&v->lock);
	if (v->hung)
		log_info("the disk of %s is writing again", t->path);
	v->writing--;
	v->moved_at = clock_now();
	v->hung = false;
	lock_drop(&v->lock);
}

bool vitals_hung(struct target *t)
{
	struct vitals *v = &t->vitals;

	lock_take(&v->lock);
	bool hung = v->writing && clock_now() > v->moved_at + HUNG_AFTER;

	if (hung && !v->hung)
		log_error("the disk of %s has finished no write for %d s; the target is away until it does",
			  t->path, (int)(HUNG_AFTER / SECOND));
	v->hung = hung;
	lock_drop(&v->lock);
	return hung;
}

/* The others are this process's troubles, or a lack of room. */
static bool is_the_disks(int rc)
{
	return rc < 0 && rc != -ENOSPC && rc != -EDQUOT && rc != -EMFILE && rc != -ENFILE && rc != -ENOMEM;
}

void vitals_check(struct target *t)
{
	struct vitals *v = &t->vitals;
	struct identity now;
	int rc = identity_load(t->dirfd, &now);
	bool gone =
		rc == -ENOENT || (rc == 0 && memcmp(now.target_id, t->identity.target_id, FS_ID_SIZE) != 0);

	if (gone && !v->gone)
		log_error("%s has lost its " IDENTITY_FILE ", so target %u is no longer served", t->path,
			  t->identity.index);
	v->gone = gone;
	if (gone || t->stamp.stale)
		return;
	if (rc == 0 && (atomic_exchange(&v->suspect, false) || v->failing))
		rc = stamp_rewrite(t);
	if (is_the_disks(rc) && !v->failing)
		log_error("the disk of %s is failing: %s; replace it, after sheen target remove %u", t->path,
			  strerror(-rc), t->identity.index);
	if (rc == 0 && v->failing)
		log_info("the disk of %s works again", t->path);
	if (rc == 0 || is_the_disks(rc))
		v->failing = rc < 0;
}

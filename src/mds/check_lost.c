/* Mends that save what has lost its name or its inode, by putting it in /lost+found. */
#include "mds/barriers.h"
#include "mds/checker.h"
#include "mds/namespace.h"
#include "mds/rows.h"

#include <errno.h>
#include <sys/stat.h>

#define LOST_AND_FOUND "lost+found"

int check_claim(struct mdt *m, struct request *r, uint64_t ino, struct inode_record *out)
{
	if (!mdt_has(m, ino))
		return inode_row_get(m, ino, out);
	int rc = namespace_load(m, r, ino, out);

	if (rc == 0)
		barrier_clear_inode(m, r, &out->attr, 0, FILE_SIZE_MAX);
	return barriers_pending(r) ? PARKED : rc;
}

/* Only the owner of the root may look inside: the permissions of the way there are not known. */
static struct inode_record private_inode(const struct inode_record *root, uint64_t ino, uint32_t type)
{
	struct inode_record made = {.attr = {.ino = ino,
					     .mode = type | (type == S_IFDIR ? 0700 : 0600),
					     .uid = root->attr.uid,
					     .gid = root->attr.gid}};

	inode_record_begin(&made, root, (struct slice){0}, stamp_now());
	return made;
}

static void add_name(struct mdt *m, struct inode_record *dir, struct slice name, const struct attr *a)
{
	entry_row_add(m, dir->attr.ino, name, a);
	attr_count_entry(&dir->attr, a->mode, 1, stamp_now());
	inode_row_put(m, dir);
}

/* If it makes the directory, nothing that follows can park: nobody has a lease there. */
static int claim_lost_and_found(struct mdt *m, struct request *r, struct inode_record *out)
{
	struct slice name = slice_of(LOST_AND_FOUND);
	struct inode_record root;
	struct entry_record entry;
	int rc = check_claim(m, r, INO_ROOT, &root);

	if (rc != 0 || (rc = entry_row_get(m, INO_ROOT, name, &entry)) < 0)
		return rc;
	if (entry.ino) {
		rc = check_claim(m, r, entry.ino, out);
		return rc == -ENOENT || (rc == 0 && !S_ISDIR(out->attr.mode)) ? -ENOTDIR : rc;
	}
	if (!mdt_has(m, INO_ROOT))
		return -ENOENT;
	barrier_clear_name(m, r, INO_ROOT, name);
	if (barriers_pending(r))
		return PARKED;
	if (inode_row_get(m, m->record.next_ino, out) != -ENOENT)
		return -EEXIST;
	*out = private_inode(&root, m->record.next_ino++, S_IFDIR);
	mdt_record_save(m);
	add_name(m, &root, name, &out->attr);
	return inode_row_replace(m, NULL, out);
}

int mend_adopt(struct mdt *m, struct request *r, const struct mend *f)
{
	struct slice name = buf_slice(&r->body);
	struct inode_record inode, dir;
	struct entry_record taken;
	uint64_t named_in = 0;
	int rc = check_claim(m, r, f->ino, &inode);

	if (rc != 0 || inode.attr.nlink == 0 ||
	    check_count_names(&(struct source){m, NULL}, f->ino, &named_in))
		return rc;
	if ((rc = claim_lost_and_found(m, r, &dir)) != 0 ||
	    (rc = entry_row_get(m, dir.attr.ino, name, &taken)) < 0)
		return rc;
	/* The directory's MDT may have done its part. */
	if (taken.ino && (taken.ino != f->ino || mdt_has(m, dir.attr.ino)))
		return -EEXIST;
	barrier_clear_name(m, r, dir.attr.ino, name);
	if (barriers_pending(r))
		return PARKED;
	add_name(m, &dir, name, &inode.attr);
	inode.attr.parent = S_ISDIR(inode.attr.mode) ? dir.attr.ino : 0;
	if (!S_ISDIR(inode.attr.mode))
		inode.attr.nlink = 1;
	inode_row_put(m, &inode);
	return 0;
}

/* The next round gives it a name and its counts. */
int mend_revive(struct mdt *m, struct request *r, const struct mend *f)
{
	const struct source store = {m, NULL};
	struct inode_record root;
	int rc = inode_row_get(m, INO_ROOT, &root);

	(void)r;
	if (rc < 0 || !source_lacks(&store, row_key1(TABLE_INODE, f->ino)))
		return rc;
	struct inode_record made = private_inode(&root, f->ino, (uint32_t)f->args[0]);

	row_erase(m, row_key1(TABLE_XATTRS, f->ino)); /* an ACL there would open it to others */
	made.attr.size = f->args[1];
	if (!S_ISDIR(made.attr.mode))
		made.attr.parent = 0;
	return inode_row_replace(m, NULL, &made);
}

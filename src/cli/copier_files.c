/* The copier's work on everything but directories. */
#include "cli/copying.h"
#include "cli/likeness.h"
#include "cli/uproot.h"
#include "format/snapshot.h"
#include "mount/clone_ioctl.h"
#include "mount/control_call.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/sysmacros.h>
#include <unistd.h>

struct taken {
	struct table_link link;
	struct taken *older;
};

struct file_copy {
	struct hand *hand;
	struct copier *copier;
	struct copied_dir *dir;
	const char *name; /* in the target */
	int from;
	struct statx wanted;
	struct clone_reply offer;
	int to; /* once the target has it */
};

/* Whether they are one file, at two times. */
static bool same_file(uint64_t source, uint64_t target)
{
	return ino_live(source) == target;
}

static int open_file(int dir, const char *name, uint32_t mode)
{
	int fd = openat(dir, name, (S_ISREG(mode) ? CONTROL_OPEN_FLAGS : O_PATH | O_CLOEXEC) | O_NOFOLLOW);

	return fd < 0 ? -errno : fd;
}

static int read_link(int fd, char target[SYMLINK_MAX + 1])
{
	ssize_t length = readlinkat(fd, "", target, SYMLINK_MAX);

	target[MAX(length, 0)] = 0;
	return length < 0 ? -errno : 0;
}

/* What only a bucket has, of a file in a snapshot, cannot be loaded there and then shared. */
static int copy_bytes(int aside, int to)
{
	int from = place_reopen_to_read(aside);

	if (from < 0)
		return from;
	ssize_t done = ftruncate(to, 0) < 0 ? -1 : 1;

	while (done > 0 && !gang_interrupted())
		done = copy_file_range(from, NULL, to, NULL, 64 * MIB, 0);
	int rc = done < 0 ? -errno : done ? -EINTR : 0;

	close(from);
	return rc;
}

static int clone_bytes(struct file_copy *f, int to)
{
	int rc = clone_call(to, (struct clone_request){CLONE_COPY, .source = f->offer.ticket}, NULL);

	if (rc == -EOPNOTSUPP)
		rc = copy_bytes(f->from, to);
	f->copier->totals->bytes += rc == 0 ? f->wanted.stx_size : 0;
	return rc == -EBUSY ? -EAGAIN : rc;
}

static int give_attributes(struct file_copy *f, bool bare, bool changed)
{
	struct likeness l = {.from = f->from, .to = f->to, .wanted = &f->wanted, .bare = bare};
	int rc = likeness_give(&l);

	f->copier->totals->files += rc == 0 && (changed || l.changed);
	f->copier->totals->partial += l.partial;
	return rc;
}

/* Others may be able to put something else there, which must not get our attributes. */
static int open_made(int dir, const char *name, uint32_t mode)
{
	int fd = open_file(dir, name, mode);
	struct statx st;

	if (fd < 0 || (place_stat(fd, "", &st) == 0 && !((st.stx_mode ^ mode) & S_IFMT) && st.stx_nlink == 1))
		return fd;
	close(fd);
	return -ESTALE;
}

/* Returns a descriptor. */
static int create(const struct file_copy *f, int dir, const char *name)
{
	const struct statx *st = &f->wanted;
	/* Where nobody else can look, it can have its mode from the start. */
	mode_t mode = f->dir->fresh ? st->stx_mode & 0777 : S_IRUSR | S_IWUSR;
	char target[SYMLINK_MAX + 1];
	int rc;

	if (S_ISREG(st->stx_mode))
		return (rc = openat(dir, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode)) < 0 ? -errno
												   : rc;
	if (!S_ISLNK(st->stx_mode))
		rc = mknodat(dir, name, (st->stx_mode & S_IFMT) | mode,
			     makedev(st->stx_rdev_major, st->stx_rdev_minor));
	else if ((rc = read_link(f->from, target)) == 0)
		rc = symlinkat(target, dir, name);
	return rc < 0 ? -errno : open_made(dir, name, st->stx_mode);
}

/* Gives what has the unfinished name its own, if rc is 0; else removes it. */
static int publish(struct copier *c, int dir, const char *unfinished, const char *name, int rc)
{
	if (rc == 0 && renameat(dir, unfinished, dir, name) < 0)
		rc = -errno;
	if (rc == -EISDIR && (rc = uproot(dir, name, false, &c->totals->removed)) == 0 &&
	    renameat(dir, unfinished, dir, name) < 0)
		rc = -errno;
	if (rc < 0)
		unlinkat(dir, unfinished, 0);
	return rc;
}

static bool may_be_seen(const struct copier *c, const struct copied_dir *d)
{
	return c->order->restoring && !d->fresh;
}

static int make(struct file_copy *f)
{
	bool aside = may_be_seen(f->copier, f->dir), regular = S_ISREG(f->wanted.stx_mode);
	struct unfinished_name unfinished = aside ? copier_unfinished_name() : (struct unfinished_name){""};
	int dir = copier_go_to_change(f->hand, &f->dir->place);

	if (dir < 0 || (f->to = create(f, dir, aside ? unfinished.text : f->name)) < 0)
		return dir < 0 ? dir : f->to;
	int rc = regular ? clone_bytes(f, f->to) : 0;

	if (rc == 0)
		rc = give_attributes(f, regular && f->dir->fresh && !(f->offer.flags & ATTR_XATTRS), true);
	return aside ? publish(f->copier, dir, unfinished.text, f->name, rc) : rc;
}

/* A file that has several names in the target can stand for only one file of the source. */
static bool take(struct copier *c, const struct statx *st)
{
	lock_take(&c->lock);
	bool vacant = !table_find(&c->taken, st->stx_ino);

	if (vacant && st->stx_nlink > 1) {
		struct taken *t = mem_alloc(sizeof(*t));

		t->older = c->last_taken;
		c->last_taken = t;
		table_add(&c->taken, &t->link, st->stx_ino);
	}
	lock_drop(&c->lock);
	return vacant;
}

static bool same_contents(const struct file_copy *f, const struct statx *now)
{
	const struct statx *wanted = &f->wanted;
	char targets[SIDES][SYMLINK_MAX + 1];
	struct clone_reply reply;

	if (S_ISREG(wanted->stx_mode))
		return wanted->stx_size == now->stx_size &&
		       clone_call(f->to, (struct clone_request){CLONE_COMPARE, .source = f->offer.ticket},
				  &reply) == 0 &&
		       !reply.differs;
	if (S_ISLNK(wanted->stx_mode))
		return read_link(f->from, targets[SOURCE]) == 0 && read_link(f->to, targets[TARGET]) == 0 &&
		       strcmp(targets[SOURCE], targets[TARGET]) == 0;
	return wanted->stx_rdev_major == now->stx_rdev_major && wanted->stx_rdev_minor == now->stx_rdev_minor;
}

static int overwrite(struct file_copy *f, const struct statx *now)
{
	struct fd_path path = fd_path(f->to);
	int fd = open(path.text, O_WRONLY | O_CLOEXEC);

	if (fd < 0 && errno == EACCES && chmod(path.text, (now->stx_mode & 07777) | S_IWUSR) == 0)
		fd = open(path.text, O_WRONLY | O_CLOEXEC);
	if (fd < 0)
		return -errno;
	int rc = clone_bytes(f, fd);

	close(fd);
	return rc < 0 ? rc : give_attributes(f, false, true);
}

/*
 * Returns 1 if what is open as f->to must be replaced. That is the rule, since it happens at one stroke. But
 * a file whose other names may lie outside the tree is changed where it is, provided that it is the very
 * file.
 */
static int keep(struct file_copy *f)
{
	struct likeness l = {.from = f->from, .to = f->to, .wanted = &f->wanted};
	struct statx now;

	if (place_stat(f->to, "", &now) < 0 || ((now.stx_mode ^ f->wanted.stx_mode) & S_IFMT))
		return 1;
	bool very = same_file(f->wanted.stx_ino, now.stx_ino), shared = now.stx_nlink > 1;

	if (!same_contents(f, &now))
		return very && shared && f->wanted.stx_nlink > 1 && take(f->copier, &now) ? overwrite(f, &now)
											  : 1;
	if ((!very && shared && (likeness_check(&l) < 0 || l.changed)) || !take(f->copier, &now))
		return 1;
	return give_attributes(f, false, false);
}

static int keep_or_make(struct file_copy *f)
{
	int dir = cursor_go(&f->hand->cursors[TARGET], &f->dir->place), rc;
	struct statx now;

	if (dir < 0)
		return dir;
	if (!may_be_seen(f->copier, f->dir) || place_stat(dir, f->name, &now) < 0)
		return make(f);
	if (place_is_mount(&now, f->copier->device))
		return -EBUSY;
	if (((now.stx_mode ^ f->wanted.stx_mode) & S_IFMT) ||
	    (f->to = open_file(dir, f->name, now.stx_mode)) < 0)
		return make(f);
	if ((rc = keep(f)) <= 0)
		return rc;
	close(f->to);
	f->to = -1;
	return make(f);
}

/* For a file that the caller may not read, and so could not restore. */
static bool untouched(struct file_copy *f)
{
	int dir = cursor_go(&f->hand->cursors[TARGET], &f->dir->place);
	struct statx now;

	if (dir < 0 || !may_be_seen(f->copier, f->dir) || place_stat(dir, f->name, &now) < 0 ||
	    !same_file(f->wanted.stx_ino, now.stx_ino) ||
	    now.stx_ctime.tv_sec != f->wanted.stx_ctime.tv_sec ||
	    now.stx_ctime.tv_nsec != f->wanted.stx_ctime.tv_nsec)
		return false;
	return (f->to = open_file(dir, f->name, 0)) >= 0;
}

static int offer(struct file_copy *f, const char *name)
{
	struct clone_request request = {.op = CLONE_OFFER};

	if (S_ISREG(f->wanted.stx_mode))
		return clone_call(f->from, request, &f->offer);
	if (!f->copier->order->restoring)
		return 0;
	/* No ioctl reaches the mount through anything else, so its directory is asked whether it is frozen.
	 */
	int dir = cursor_open(&f->hand->cursors[SOURCE], &f->dir->place);

	if (dir < 0)
		return dir == -EACCES ? 0 : dir;
	request.name = slice_of(name);
	int rc = clone_call(dir, request, &f->offer);

	close(dir);
	return rc;
}

static void note_freezing(struct file_copy *f, const char *name)
{
	struct copier *c = f->copier;

	if (c->order->restoring ? !(f->offer.flags & ATTR_KEPT) : !c->order->read_only)
		return;
	lock_take(&c->lock);
	buf_append(&f->dir->freezing, name, strlen(name) + 1);
	lock_drop(&c->lock);
}

/* Returns a descriptor of the target's file, or -ENOENT if the source's has gone. *source is brought up to
 * date. */
static int settle(struct hand *h, struct place *p, const char *name, struct statx *source)
{
	struct copier *c = h->context;
	struct file_copy f = {
		h, c, copied_dir_of(p), copier_name(c, p, name, TARGET), .wanted = *source, .to = -1};
	int dir = cursor_go(&h->cursors[SOURCE], p), rc;

	if (dir < 0)
		return dir == -ENOENT ? -ESTALE : dir;
	if ((f.from = open_file(dir, copier_name(c, p, name, SOURCE), source->stx_mode)) < 0)
		return f.from == -EACCES && untouched(&f) ? f.to : f.from;
	if ((rc = place_stat(f.from, "", &f.wanted)) == 0 &&
	    ((f.wanted.stx_mode ^ source->stx_mode) & S_IFMT))
		rc = -ESTALE;
	if (rc == 0)
		rc = offer(&f, copier_name(c, p, name, SOURCE));
	if (rc == 0 && (rc = keep_or_make(&f)) == 0)
		note_freezing(&f, name);
	*source = f.wanted;
	close(f.from);
	if (rc < 0 && f.to >= 0)
		close(f.to);
	return rc == 0 ? f.to : rc == -ENOENT ? -ESTALE : rc;
}

static void put_aside(struct copier *c, struct place *p, const char *name, uint64_t ino)
{
	struct sibling *s = mem_alloc(sizeof(*s) + strlen(name) + 1);

	s->dir = copied_dir_of(p);
	memcpy(s->name, name, strlen(name) + 1);
	lock_take(&c->lock);
	struct table_link *link = table_find(&c->by_source, ino);
	struct family *family = link ? CONTAINER_OF(link, struct family, link) : mem_zalloc(sizeof(*family));

	if (!link) {
		table_add(&c->by_source, &family->link, ino);
		family->older = c->families;
		c->families = family;
	}
	s->next = family->names;
	family->names = s;
	lock_drop(&c->lock);
}

int copy_file(struct hand *h, struct place *p, const char *name, const struct statx *source)
{
	struct copier *c = h->context;
	struct statx st = *source;

	if (st.stx_nlink > 1 && p->parent) {
		put_aside(c, p, name, st.stx_ino);
		return 0;
	}
	int fd = settle(h, p, name, &st);

	if (fd < 0)
		return fd == -ENOENT && p->parent && !c->order->restoring ? 0 : fd;
	return close(fd) < 0 ? -errno : 0;
}

static int stat_sibling(struct hand *h, const struct sibling *s, enum side side, struct statx *out)
{
	int dir = cursor_go(&h->cursors[side], &s->dir->place);

	return dir < 0 ? dir : place_stat(dir, s->name, out);
}

/* The name under which the target still has the very file, or else the most that may be left of it. */
static struct sibling *eldest(struct hand *h, const struct family *family)
{
	struct sibling *best = family->names;
	uint32_t most = 0;
	struct statx now = {0};

	for (struct sibling *s = family->names; s; s = s->next) {
		if (!may_be_seen(h->context, s->dir) || stat_sibling(h, s, TARGET, &now) < 0 ||
		    S_ISDIR(now.stx_mode))
			continue;
		if (same_file(family->link.key, now.stx_ino))
			return s;
		if (now.stx_nlink > most) {
			best = s;
			most = now.stx_nlink;
		}
	}
	return best;
}

static int link_sibling(struct hand *h, const struct sibling *s, int fd, uint64_t ino)
{
	struct copier *c = h->context;
	struct unfinished_name unfinished = copier_unfinished_name();
	bool aside = may_be_seen(c, s->dir);
	struct statx now = {0};

	if (aside && stat_sibling(h, s, TARGET, &now) == 0 && now.stx_ino == ino)
		return 0;
	int dir = copier_go_to_change(h, &s->dir->place);

	if (dir < 0)
		return dir;
	if (linkat(AT_FDCWD, fd_path(fd).text, dir, aside ? unfinished.text : s->name, AT_SYMLINK_FOLLOW) < 0)
		return -errno;
	int rc = aside ? publish(c, dir, unfinished.text, s->name, 0) : 0;

	c->totals->files += rc == 0;
	return rc;
}

static void link_family(struct hand *h, const struct family *family)
{
	struct sibling *first = eldest(h, family);
	struct statx source = {0}, target = {0};
	int rc = stat_sibling(h, first, SOURCE, &source);
	int fd = rc < 0			    ? rc
		 : S_ISDIR(source.stx_mode) ? -ESTALE
					    : settle(h, &first->dir->place, first->name, &source);

	rc = fd < 0 ? fd : source.stx_ino != family->link.key ? -ESTALE : place_stat(fd, "", &target);
	copier_note(h->context, &first->dir->place, first->name, rc == -ENOENT ? -ESTALE : rc);
	for (struct sibling *s = family->names; s && rc == 0; s = s->next)
		if (s != first)
			copier_note(h->context, &s->dir->place, s->name,
				    link_sibling(h, s, fd, target.stx_ino));
	if (fd >= 0)
		close(fd);
}

/* NULL if none is left. */
static struct family *next_family(struct copier *c)
{
	lock_take(&c->lock);
	struct family *family = c->families;

	if (family) {
		c->families = family->older;
		table_remove(&c->by_source, &family->link);
	}
	lock_drop(&c->lock);
	return family;
}

static void free_family(struct family *family)
{
	for (struct sibling *s; (s = family->names); free(s))
		family->names = s->next;
	free(family);
}

void copy_family(struct hand *h, struct place *p, const char *name)
{
	struct family *family = next_family(h->context);

	(void)p, (void)name;
	link_family(h, family);
	free_family(family);
}

void copy_files_free(struct copier *c)
{
	for (struct family *family; (family = next_family(c));)
		free_family(family);
	for (struct taken *t; (t = c->last_taken); free(t))
		c->last_taken = t->older;
	table_free(&c->by_source);
	table_free(&c->taken);
}

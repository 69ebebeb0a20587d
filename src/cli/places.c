#include "cli/places.h"

#include "base/mem.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#define SPELT_MAX 300

void cursor_close(struct cursor *c)
{
	if (c->at)
		close(c->fd);
	c->at = NULL;
}

static int step(struct cursor *c, const char *name, const struct place *to)
{
	int fd = openat(c->at ? c->fd : c->base, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	struct statx st;

	if (fd < 0)
		return -errno;
	if (statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_INO, &st) < 0 ||
	    st.stx_ino != to->ino[c->side]) {
		close(fd);
		return -ESTALE;
	}
	cursor_close(c);
	c->fd = fd;
	c->at = to;
	return 0;
}

static const struct place *meeting(const struct place *a, const struct place *b)
{
	while (a != b) {
		if (a->depth > b->depth)
			a = a->parent;
		else
			b = b->parent;
	}
	return a;
}

/* Climbs until to is below, or else starts again from the base. */
static void climb(struct cursor *c, const struct place *to)
{
	const struct place *fork = c->at ? meeting(c->at, to) : NULL;

	while (c->at && c->at != fork)
		if (fork->depth < c->at->depth - fork->depth || step(c, "..", c->at->parent) < 0)
			cursor_close(c);
}

int cursor_go(struct cursor *c, const struct place *to)
{
	if (!to->parent)
		return c->base;
	climb(c, to);
	size_t count = to->depth - (c->at ? c->at->depth : 0);
	const struct place **way = mem_resize(NULL, count, sizeof(struct place *));
	int rc = 0;

	for (size_t i = count; i-- > 0; to = to->parent)
		way[i] = to;
	for (size_t i = 0; i < count && rc == 0; i++)
		rc = step(c, way[i]->name[c->side], way[i]);
	free(way);
	return rc < 0 ? rc : c->fd;
}

int cursor_open(struct cursor *c, const struct place *p)
{
	int fd = cursor_go(c, p);

	if (fd < 0)
		return fd;
	fd = open(fd_path(fd).text, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	return fd < 0 ? -errno : fd;
}

int place_stat(int dir, const char *name, struct statx *out)
{
	int flags = AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT | AT_EMPTY_PATH;

	return statx(dir, name, flags, STATX_BASIC_STATS, out) < 0 ? -errno : 0;
}

dev_t place_device(const struct statx *st)
{
	return makedev(st->stx_dev_major, st->stx_dev_minor);
}

bool place_is_mount(const struct statx *st, dev_t device)
{
	return place_device(st) != device || (st->stx_attributes & STATX_ATTR_MOUNT_ROOT);
}

int place_list(int fd, struct buf *names)
{
	_Alignas(struct dirent64) char page[32 * KIB];
	ssize_t got;

	while ((got = getdents64(fd, page, sizeof(page))) > 0) {
		for (const struct dirent64 *e = (const void *)page; (const char *)e < page + got;
		     e = (const void *)((const char *)e + e->d_reclen))
			if (strcmp(e->d_name, ".") != 0 && strcmp(e->d_name, "..") != 0)
				buf_append(names, e->d_name, strlen(e->d_name) + 1);
	}
	return got < 0 ? -errno : 0;
}

void place_spell(const char *top, const struct place *p, const char *name, struct fault *out)
{
	char way[SPELT_MAX];
	size_t at = sizeof(way) - 1;

	if (!name) {
		name = p->name[TARGET];
		p = p->parent;
	}
	for (way[at] = 0; p && p->parent && strlen(name) < at; name = p->name[TARGET], p = p->parent) {
		at -= strlen(name);
		memcpy(way + at, name, strlen(name));
		way[--at] = '/';
	}
	fault_set(out, 0, "%.200s%s%s", top, p && p->parent ? "/..." : "", way + at);
}

struct fd_path fd_path(int fd)
{
	struct fd_path path;

	(void)snprintf(path.text, sizeof(path.text), "/proc/self/fd/%d", fd);
	return path;
}

int place_reopen_to_read(int fd)
{
	int again = open(fd_path(fd).text, O_RDONLY | O_CLOEXEC);

	return again < 0 ? -errno : again;
}

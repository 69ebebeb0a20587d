/*
 * places.h: reaching the directories of a tree of any depth, with one descriptor and through no symbolic
 * link.
 *
 * A place stands for a directory on each of two sides, so that a tree and its copy share them.
 */
#pragma once

#include "base/log.h"
#include "base/wire.h"

#include <sys/stat.h>

enum side { SOURCE, TARGET, SIDES };

/* The base, which has no parent, is the directory that has the tree's top in it. */
struct place {
	struct place *parent;
	size_t depth;
	const char *name[SIDES]; /* borrowed */
	uint64_t ino[SIDES];
};

struct cursor {
	int base; /* borrowed */
	enum side side;
	int fd;
	const struct place *at; /* NULL while it has no descriptor of its own */
};

/* Returns an O_PATH descriptor, which lasts until the cursor next moves. -ESTALE if the directory has been
 * replaced. The place must outlast the cursor's stay. */
int cursor_go(struct cursor *c, const struct place *to);
/* Returns a descriptor that can read it, which the caller closes. */
int cursor_open(struct cursor *c, const struct place *p);
void cursor_close(struct cursor *c);

/* Follows no link. An empty name means dir itself. */
int place_stat(int dir, const char *name, struct statx *out);
/* Whether something is mounted there, given the device that the tree is on. */
bool place_is_mount(const struct statx *st, dev_t device);
dev_t place_device(const struct statx *st);
/* Appends a directory's names, each with its NUL. fd is open for reading, and at the start. */
int place_list(int fd, struct buf *names);
/* For messages: top, then the way from it to name in p, of which name may be NULL. A long way is cut. */
void place_spell(const char *top, const struct place *p, const char *name, struct fault *out);

#define EACH_NAME(name, names) \
	/* NOLINTNEXTLINE(bugprone-macro-parentheses) */ \
	for (const char *name = (const char *)(names)->data; \
	     (names)->len && (name) < (const char *)(names)->data + (names)->len; \
	     (name) += strlen(name) + 1)

/* A path by which calls that take no O_PATH descriptor reach what it is open on, even a symbolic link. */
struct fd_path {
	char text[32];
};

struct fd_path fd_path(int fd);
/* A mount takes a descriptor with CONTROL_OPEN_FLAGS to want no bytes. Returns another, or a negative errno.
 */
int place_reopen_to_read(int fd);

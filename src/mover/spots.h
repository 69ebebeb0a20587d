/* spots.h: where things are, and going through trees of them. */
#pragma once

#include "mover/errands.h"
#include "mover/task.h"

#define DIRS_AT_ONCE 16

/* These return a new one. */
struct spot *spot_of_root(struct link *l);
struct spot *spot_below(const struct spot *at, struct slice name, uint64_t dir);
struct spot *spot_copy(const struct spot *at);
/* NULL is allowed. */
void spot_free(struct spot *at);

/* Where an inode is, by one of its names. */
struct place {
	struct attr attr;
	struct buf path;  /* from the file system's root, with no '/' at its end */
	struct buf above; /* an array of the inodes on that path, from this one up */
	struct spot
		*spot; /* of a directory itself, and otherwise of the one that it is in. Its path is empty */
	struct slice name;  /* its last, in path */
	size_t link_starts; /* how much of path leads to the link */
};

/* -ENOENT if it has no name. Free *out in any case. */
int place_find(struct mover *m, uint64_t ino, struct place *out);
bool place_below(const struct place *p, uint64_t ino);
/* Whether the asker may look into each directory that p is in, up to top but without that. */
bool place_shown(struct mover *m, const struct place *p, uint64_t top, const struct asker *asker);
void place_free(struct place *p);

struct walk;
/* Borrows at. Deals with its own errors. */
typedef void dir_visitor(struct walk *w, const struct spot *at);

struct walk {
	struct task *task;
	dir_visitor *visit;
	void *context;
	struct list stack;
	struct group group;
	unsigned visiting;
	struct cond stirred;
};

/* Visits start, and all that is pushed meanwhile: several at once, deepest first. */
void walk_from(struct task *t, const struct spot *start, dir_visitor *visit, void *context);
/* Takes over at. */
void walk_push(struct walk *w, struct spot *at);

/* Is given a page of a directory, which it may read once. */
typedef int page_visitor(void *context, struct answer *page);
int pages_each(struct task *t, const struct spot *at, page_visitor *visit, void *context);

/* As a reply has it: "/" for the root, and only the end of one that is too long. */
static inline struct slice place_path(const struct place *p)
{
	size_t skip = p->path.len - MIN(p->path.len, 2048);

	return p->path.len ? (struct slice){p->path.data + skip, p->path.len - skip} : slice_of("/");
}

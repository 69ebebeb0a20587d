/* The tree of names, with each object's permissions, extended attributes and count of links. */
#include "format/attr.h"
#include "sim/model.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>

#define ROOT_MODE 0755

struct names {
	uint8_t entry[OBJECTS][NAMES];
	uint16_t mode[OBJECTS]; /* 0 until it is set */
	uint8_t links[OBJECTS], parent[OBJECTS];
	uint8_t xattr[OBJECTS][XATTRS];
};

static bool exists(const struct names *n, unsigned object)
{
	return object == ROOT_OBJECT || n->links[object];
}

static unsigned nlink(const struct names *n, unsigned object)
{
	unsigned count = 2;

	if (!objects[object].is_dir || !exists(n, object))
		return n->links[object];
	for (unsigned i = 0; i < NAMES; i++)
		count += objects[n->entry[object][i]].is_dir;
	return count;
}

static int check_removal(const struct names *n, unsigned victim, bool as_dir)
{
	if (objects[victim].is_dir != as_dir)
		return as_dir ? -ENOTDIR : -EISDIR;
	for (unsigned i = 0; i < NAMES; i++)
		if (n->entry[victim][i])
			return -ENOTEMPTY;
	return 0;
}

static bool within(const struct names *n, unsigned dir, unsigned ancestor)
{
	while (dir != ROOT_OBJECT && dir != ancestor)
		dir = n->parent[dir];
	return dir == ancestor;
}

static int check_rename(const struct names *n, const struct op *op)
{
	unsigned moved = n->entry[op->dir][op->name], victim = n->entry[op->to_dir][op->to_name];

	if (!moved || !exists(n, op->to_dir) || (!victim && op->flags == RENAME_EXCHANGE))
		return -ENOENT;
	if (victim && op->flags == RENAME_NOREPLACE)
		return -EEXIST;
	if (moved == victim)
		return 0;
	if (within(n, op->to_dir, moved) || (op->flags == RENAME_EXCHANGE && within(n, op->dir, victim)))
		return -EINVAL;
	return victim && op->flags != RENAME_EXCHANGE ? check_removal(n, victim, objects[moved].is_dir) : 0;
}

static int check_xattr(const struct names *n, const struct op *op)
{
	if (n->xattr[op->object][op->name])
		return op->flags & XATTR_MUST_BE_NEW ? -EEXIST : 0;
	return op->flags & (XATTR_MUST_EXIST | XATTR_REMOVING) ? -ENODATA : 0;
}

static int outcome(const struct names *n, const struct op *op)
{
	unsigned named = n->entry[op->dir][op->name];

	switch (op->kind) {
	case OP_CREATE:
		return !exists(n, op->dir) ? -ENOENT : named ? -EEXIST : 0;
	case OP_LINK:
		/* Either error is right for a file that has gone and a name that is taken. */
		if (named && (exists(n, op->object) || op->result != -ENOENT))
			return -EEXIST;
		return exists(n, op->dir) && exists(n, op->object) ? 0 : -ENOENT;
	case OP_REMOVE:
		return named ? check_removal(n, named, op->flags) : -ENOENT;
	case OP_RENAME:
		return check_rename(n, op);
	case OP_SET_XATTR:
		return check_xattr(n, op);
	default:
		return op->result == -ENOENT && !exists(n, op->object) ? -ENOENT : 0;
	}
}

static bool is_inode(unsigned object, uint64_t ino)
{
	return !object || !ino ? !object && !ino : !objects[object].ino || objects[object].ino == ino;
}

static void observe(const void *state, const struct op *op, struct progress *p)
{
	const struct names *n = state;
	unsigned mode = n->mode[op->object] ? n->mode[op->object] : ROOT_MODE;

	if (op->kind == OP_LOOKUP)
		p->finished = is_inode(n->entry[op->dir][op->name], op->ino);
	else if (op->kind == OP_GET_XATTR)
		p->finished = op->value == n->xattr[op->object][op->name] ||
			      (!op->value && objects[op->object].is_dir && !exists(n, op->object));
	else if (op->kind == OP_STAT)
		p->finished = (op->nlink == ANY_LINKS || op->nlink == nlink(n, op->object)) &&
			      (!op->mode || op->mode == mode);
	else
		p->finished = outcome(n, op) == op->result;
}

static void set_entry(struct names *n, unsigned dir, unsigned name, unsigned object)
{
	if (n->entry[dir][name])
		n->links[n->entry[dir][name]]--;
	n->entry[dir][name] = object;
	if (object)
		n->links[object]++;
	if (objects[object].is_dir)
		n->parent[object] = dir;
}

static bool change(void *state, const struct op *op, struct progress *p, uint32_t stop)
{
	struct names *n = state;
	unsigned moved = n->entry[op->dir][op->name], victim = n->entry[op->to_dir][op->to_name];

	(void)stop;
	if (outcome(n, op) < 0)
		return false;
	if (op->kind == OP_CREATE || op->kind == OP_CHMOD)
		n->mode[op->object] = op->mode;
	if (op->kind == OP_SET_XATTR)
		n->xattr[op->object][op->name] = op->value;
	if (op->kind == OP_CREATE || op->kind == OP_LINK || op->kind == OP_REMOVE)
		set_entry(n, op->dir, op->name, op->object);
	if (op->kind == OP_RENAME && moved != victim) {
		set_entry(n, op->dir, op->name, op->flags == RENAME_EXCHANGE ? victim : 0);
		set_entry(n, op->to_dir, op->to_name, moved);
	}
	p->finished = true;
	return true;
}

const struct model names_model = {.state_size = sizeof(struct names), .observe = observe, .change = change};

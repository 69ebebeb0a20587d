/* System calls on attributes. */
#include "sim/mount.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#define XATTR_BYTES(value) ((size_t)(value)*8) /* each of which is the value */

/* The root answers even without a server. */
static bool answers_alone(unsigned object)
{
	return object == ROOT_OBJECT && !world.calm;
}

/* Whether m has been changing names since begin. The count of links that it shows may then be the one from
 * before, even beside a mode that it set after the server had made that change. */
static bool relinking(const struct mount *m, int64_t begin)
{
	return m->relinking || m->relinked > begin;
}

void observe_attr(struct mount *m, const struct attr *a, const struct handle *h, int64_t begin, bool cached)
{
	/* Of an inode that has ceased to be, the client tells the last that it knew. */
	bool there = a->nlink || (h && h->life == life_of(m) && !S_ISDIR(a->mode));
	struct op seen = {.kind = OP_STAT, .object = a->uid, .cached = cached};

	if (answers_alone(a->uid))
		return;
	seen.nlink = a->nlink;
	if (there && relinking(m, begin)) {
		op_observe(m, begin, seen);
		seen.nlink = ANY_LINKS;
	}
	seen.mode = there ? a->mode & 07777 : 0;
	op_observe(m, begin, seen);
	if (there && S_ISREG(a->mode))
		op_observe(
			m, begin,
			(struct op){.kind = OP_SIZE, .object = a->uid, .length = a->size, .cached = cached});
}

uint64_t sys_stat(struct mount *m, struct vnode *v, const struct handle *h)
{
	struct client_entry e = {0};

	/* Whether a nameless file was still there when these were fetched is not known. */
	if (clock_now() < v->attr_until) {
		observe_attr(m, &v->attr, NULL, clock_now(), true);
		return v->attr.size;
	}
	struct op *op = op_begin(m, (struct op){.kind = OP_OTHER, .what = "getattr", .object = v->object});
	int rc = client_getattr(m->client, objects[v->object].ino, &e);
	int64_t answered = kernel_await_reply();

	op_end(m, op, rc);
	require_success(op, NULL);
	if (rc < 0)
		return 0;
	kernel_keep_attr(v, &e, op->begin, answered);
	observe_attr(m, &e.attr, h, op->begin, false);
	return e.attr.size;
}

static void edit(struct mount *m, struct vnode *v, const struct handle *h, struct op call,
		 const struct attr_edit *change)
{
	struct client_entry e = {0};

	if (call.kind != OP_TRUNCATE)
		rwlock_take(&v->lock, true);
	else if (!data_change_begin(v, 0))
		return;
	struct op *op = op_begin(m, call);
	int rc = client_edit(m->client, objects[v->object].ino, change, &e);
	int64_t answered = kernel_await_reply();
	bool overtaken = v->outdated > op->begin;

	kernel_outdate(v);
	if (rc == 0 && !overtaken)
		kernel_keep_attr(v, &e, clock_now(), answered);
	if (op->kind == OP_TRUNCATE)
		kernel_drop_pages(v, 0, 0);
	op_end(m, op, rc);
	rwlock_drop(&v->lock);
	if (op->kind == OP_SET_XATTR && (rc == -EEXIST || rc == -ENODATA))
		return;
	if (!h && (rc == -ESTALE || rc == -ENOENT))
		op_observe(m, op->begin, (struct op){.kind = OP_STAT, .object = v->object});
	else
		require_success(op, h);
	op->ignored = rc < 0 && !op->unknown;
}

void sys_chmod(struct mount *m, struct vnode *v, uint32_t mode)
{
	edit(m, v, NULL, (struct op){.kind = OP_CHMOD, .object = v->object, .mode = mode},
	     &(struct attr_edit){.fields = SET_MODE, .mode = mode});
}

void sys_truncate(struct mount *m, struct vnode *v, const struct handle *h, uint64_t size)
{
	edit(m, v, h, (struct op){.kind = OP_TRUNCATE, .object = v->object, .length = size},
	     &(struct attr_edit){.fields = SET_SIZE, .size = size});
}

static struct slice xattr_name(unsigned name)
{
	static const char *const names[XATTRS] = {"user.x", "user.y"};

	return (struct slice){(const uint8_t *)names[name], strlen(names[name])};
}

void sys_set_xattr(struct mount *m, struct vnode *v, unsigned name, uint8_t value, unsigned how)
{
	uint8_t bytes[XATTR_BYTES(UINT8_MAX)];

	how = value ? how : XATTR_REMOVING;
	memset(bytes, value, XATTR_BYTES(value));
	edit(m, v, NULL,
	     (struct op){
		     .kind = OP_SET_XATTR, .object = v->object, .name = name, .value = value, .flags = how},
	     &(struct attr_edit){.fields = EDIT_XATTR,
				 .name = xattr_name(name),
				 .value = {bytes, XATTR_BYTES(value)},
				 .how = how});
}

void sys_get_xattr(struct mount *m, struct vnode *v, unsigned name)
{
	struct op *op = op_begin(m, (struct op){.kind = OP_GET_XATTR, .object = v->object, .name = name});
	struct buf bytes = {0};
	int rc = client_get_xattr(m->client, objects[v->object].ino, xattr_name(name), &bytes);

	op->value = bytes.len ? bytes.data[0] : 0;
	op_end(m, op, rc == -ENODATA ? 0 : rc);
	if (bytes.len != XATTR_BYTES(op->value) ||
	    (bytes.len && memcmp(bytes.data, bytes.data + 1, bytes.len - 1) != 0))
		sim_fail("a damaged value came of %s", op_describe(op));
	buf_free(&bytes);
	op->ignored = rc == -ESTALE || answers_alone(v->object);
	if (rc == -ESTALE)
		op_observe(m, op->begin, (struct op){.kind = OP_STAT, .object = v->object});
	else
		require_success(op, NULL);
}

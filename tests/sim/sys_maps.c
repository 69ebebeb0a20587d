/* System calls that edit a file's map: holes and clones. */
#include "sim/mount.h"

#include <errno.h>

#define CLONED_STRETCHES_MAX 8

static void end_edit(struct mount *m, const struct handle *h, struct op *op, int rc)
{
	kernel_await_reply();
	kernel_drop_pages(h->vnode, op->offset, op->length);
	kernel_outdate(h->vnode);
	op_end(m, op, rc);
	rwlock_drop(&h->vnode->lock);
	op->ignored = rc < 0 && !op->unknown;
}

void sys_allocate(struct mount *m, const struct handle *h, uint64_t offset, uint64_t length, unsigned flags)
{
	if (!data_change_begin(h->vnode, 2))
		return;
	struct op *op = op_begin(m, (struct op){.kind = OP_ALLOCATE,
						.object = h->vnode->object,
						.offset = offset,
						.length = length,
						.flags = flags,
						.handle = h->number});

	end_edit(m, h, op, client_allocate(m->client, h->file, offset, length, flags));
	require_success(op, h);
}

/* The call that copies what was read, or its first few stretches, to offset. */
static struct op clone_of(struct op read, const struct handle *to, uint64_t offset)
{
	struct op call = {
		.kind = OP_CLONE, .object = to->vnode->object, .offset = offset, .handle = to->number};
	uint64_t shift = offset / WORD_SIZE - read.offset / WORD_SIZE;

	call.seen_count = MIN(read.seen_count, CLONED_STRETCHES_MAX);
	call.seen = mem_copy(read.seen, call.seen_count * sizeof(*call.seen));
	for (struct stretch *s = call.seen; s < call.seen + call.seen_count; s++) {
		*s = (struct stretch){s->end + shift, s->origin ? s->origin - shift : 0};
		call.length = s->end * WORD_SIZE - offset;
	}
	return call;
}

static void copy(struct mount *m, const struct handle *from, uint64_t from_offset, const struct handle *to,
		 struct op call, unsigned life)
{
	struct op *op = op_begin(m, call);
	int64_t rc =
		client_clone(m->client, from->file, from_offset, to->file, op->offset, op->length, false);

	if (rc > 0)
		op->length = (uint64_t)rc;
	end_edit(m, to, op, (int)MIN(rc, 0));
	/* The source may have lost writes since it was read. */
	for (size_t i = 0; op->last_life != life && i < op->seen_count; i++)
		op->seen[i].origin = ANY_ORIGIN;
	if (rc == 0 && op->last_life == life)
		sim_fail("no bytes came of %s", op_describe(op));
	op->ignored |= rc == 0;
	if (rc != -EOPNOTSUPP)
		require_success(op, from->life < to->life ? from : to);
	tally->count[CLONES] += rc > 0;
}

/* Files are judged one by one, so the source is read first, and no change to it begins until the clone ends.
 */
void sys_clone(struct mount *m, const struct handle *from, uint64_t from_offset, const struct handle *to,
	       uint64_t offset, uint64_t length)
{
	struct object *source = &objects[from->vnode->object];
	bool overlaps =
		from->vnode == to->vnode && offset < from_offset + length && from_offset < offset + length;

	if (overlaps || (fiber_lives(source->cloner)) || history_changing(from->vnode->object))
		return;
	unsigned life = life_of(m);

	source->cloner = fiber_self();
	struct op call = clone_of(sys_read_directly(m, from, from_offset, length), to, offset);

	if (call.length && data_change_begin(to->vnode, call.seen_count + 1))
		copy(m, from, from_offset, to, call, life);
	source->cloner = NULL;
}

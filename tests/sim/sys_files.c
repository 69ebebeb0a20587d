/* System calls that open, close, sync and lock. */
#include "client/state.h"
#include "sim/mount.h"

#include <errno.h>

void require_success(const struct op *op, const struct handle *h)
{
	bool outlasted = lives[h ? h->life : op->life].lost;

	if (op->result < 0 && !(outlasted && (op->result == -EIO || op->result == -ESTALE)))
		sim_fail("no fault explains %s", op_describe(op));
}

static struct op *begin(struct mount *m, const char *what, const struct handle *h)
{
	return op_begin(
		m,
		(struct op){.kind = OP_OTHER, .what = what, .object = h->vnode->object, .handle = h->number});
}

static void drop(struct handle *h)
{
	list_remove(&h->link);
	h->vnode = NULL;
}

bool sys_open(struct mount *m, struct vnode *v, struct handle *h)
{
	static unsigned handles;

	h->vnode = v;
	h->number = ++handles;
	h->life = life_of(m);
	h->direct |= !world.kernel;
	h->name = 0;
	list_append(&m->handles, &h->link);
	struct op *op = begin(m, "open", h);
	int rc = client_file_open(m->client, objects[v->object].ino,
				  (h->writable ? OPEN_WRITE : 0) | (h->direct ? OPEN_UNCACHED : 0), &h->file);

	if (rc == 0 && !h->direct)
		client_fill(m->client, h->file);
	kernel_await_reply();
	op_end(m, op, rc);
	if (rc == -ESTALE)
		op_observe(m, op->begin, (struct op){.kind = OP_STAT, .object = v->object});
	else
		require_success(op, NULL);
	if (rc < 0) {
		drop(h);
		return false;
	}
	h->name = client_file_publish(h->file, h->number);
	v->users++;
	return true;
}

void sys_close(struct mount *m, struct handle *h)
{
	if (!h->vnode)
		return;
	struct op *op = begin(m, "close", h);
	bool syncs = h->writable && m->client->tunables.sync_on_close;
	int rc = client_file_flush(m->client, h->file, h->number);

	client_file_close(m->client, h->file);
	op_end(m, op, rc);
	/* With sync_on_close, it reports an earlier life's loss as a sync would. */
	if (!(syncs && rc == -EIO && lives[m->first_life].lost))
		require_success(op, h);
	if (rc == 0)
		history_note_close(h->number);
	vnode_put(h->vnode);
	drop(h);
}

void handles_recover(struct mount *m)
{
	LIST_EACH(h, &m->handles, struct handle, link) {
		if (h->name && client_file_is_published(m->client, h->name)) {
			h->file = ledger_file(m->config.ledger, h->name);
			h->vnode->users++;
			h->stray = !h->kept;
		} else if (h->name) {
			sim_fail("a handle on o%u did not survive a takeover", h->vnode->object);
		} else {
			drop(h);
		}
	}
}

static struct handle *first_stray(struct mount *m)
{
	LIST_EACH(h, &m->handles, struct handle, link)
		if (h->stray)
			return h;
	return NULL;
}

void handles_close_strays(struct mount *m)
{
	for (struct handle *h; (h = first_stray(m));)
		sys_close(m, h);
}

/* A loss is reported to the next sync, whichever life that comes in. */
static void end_sync(struct mount *m, struct op *op, int rc)
{
	op_end(m, op, rc);
	if (rc == 0 && !m->owned_up)
		history_note_sync(op);
	else if (rc < 0 && (rc != -EIO || !lives[m->first_life].lost))
		sim_fail("no fault explains %s", op_describe(op));
	m->owned_up |= rc < 0 && m->succeeding;
}

void sys_fsync(struct mount *m, const struct handle *h)
{
	struct op *op = begin(m, "fsync", h);

	end_sync(m, op, client_fsync(m->client, h->file));
}

void sys_sync(struct mount *m)
{
	struct op *op = op_begin(m, (struct op){.kind = OP_OTHER, .what = "sync"});

	end_sync(m, op, client_sync(m->client));
}

struct op *sys_lock(struct mount *m, const struct handle *h, struct file_lock lock, bool wait)
{
	struct op *op = op_begin(m, (struct op){.kind = OP_LOCK,
						.object = h->vnode->object,
						.flags = lock.family,
						.mode = lock.mode,
						.offset = lock.start,
						.length = lock.end - lock.start});

	lock.owner = h->number;
	int rc = client_lock(m->client, h->file, &lock, wait);

	op_end(m, op, rc);
	if (rc != -EINTR && (wait || rc != -EAGAIN))
		require_success(op, h);
	return rc == 0 ? op : NULL;
}

void sys_unlock(struct mount *m, struct handle *h, struct op *locked, bool by_closing)
{
	struct file_lock none = {.owner = h->number, .family = locked->flags, .end = LOCK_END};

	locked->unlocking = locked->unlocking ? locked->unlocking : clock_now();
	if (by_closing) {
		sys_close(m, h);
	} else {
		struct op *op = begin(m, "unlock", h);

		op_end(m, op, client_lock(m->client, h->file, &none, false));
		require_success(op, h);
	}
	locked->unlocked = clock_now();
}

#include "client/ledger.h"

#include "client/runs.h"

#include <errno.h>
#include <stdatomic.h>

_Static_assert(sizeof(struct ledger_row) == 64, "a row is one cache line");
_Static_assert(sizeof(struct ledger_head) <= LEDGER_FIRST_ROW * sizeof(struct ledger_row), "the head fits");

int ledger_open(ledger_map *map, void *context, struct ledger **out, struct fault *f)
{
	struct ledger_head *head = map(context, 0);

	if (!head)
		return fault_set(f, -ENOMEM, "cannot map the mount's ledger; raise the limit on memory");
	if (head->magic &&
	    (head->magic != LEDGER_MAGIC || head->version != LEDGER_VERSION ||
	     head->rows < LEDGER_FIRST_ROW || head->rows > LEDGER_SLABS_MAX * LEDGER_SLAB_ROWS))
		return fault_set(f, -ENOTSUP,
				 "Sheen " SHEEN_VERSION " cannot read this mount's ledger, of version %u; "
				 "unmount and mount again",
				 head->version);
	if (!head->magic)
		*head = (struct ledger_head){LEDGER_MAGIC, LEDGER_VERSION, .rows = LEDGER_FIRST_ROW};
	struct ledger *l = mem_alloc(sizeof(*l));

	*l = (struct ledger){.head = head, .map = map, .context = context};
	l->slabs = mem_zalloc(LEDGER_SLABS_MAX * sizeof(struct ledger_row *));
	l->slabs[0] = (struct ledger_row *)head;
	*out = l;
	return 0;
}

void ledger_free(struct ledger *l)
{
	if (l)
		free(l->slabs);
	free(l);
}

struct ledger_row *ledger_row(struct ledger *l, uint32_t index)
{
	uint32_t slab = index / LEDGER_SLAB_ROWS;

	if (slab >= LEDGER_SLABS_MAX || (!l->slabs[slab] && !(l->slabs[slab] = l->map(l->context, slab)))) {
		log_error("out of memory for the mount's ledger");
		abort();
	}
	return &l->slabs[slab][index % LEDGER_SLAB_ROWS];
}

static uint32_t add_row(struct ledger *l, struct ledger_row contents)
{
	uint32_t index = l->free ? l->free : l->head->rows, kind = contents.kind;
	struct ledger_row *row = ledger_row(l, index);

	if (l->free)
		l->free = row->next;
	else
		l->head->rows++;
	contents.kind = ROW_FREE;
	*row = contents;
	atomic_signal_fence(memory_order_seq_cst);
	row->kind = kind;
	atomic_signal_fence(memory_order_seq_cst);
	return index;
}

void ledger_erase_row(struct ledger *l, uint32_t index)
{
	struct ledger_row *row = ledger_row(l, index);

	row->kind = ROW_FREE;
	row->next = l->free;
	l->free = index;
}

static void replace_chain(struct ledger *l, uint32_t *chain, uint32_t with)
{
	for (uint32_t next; *chain; *chain = next) {
		next = ledger_row(l, *chain)->next;
		ledger_erase_row(l, *chain);
	}
	*chain = with;
}

void ledger_note_session(struct client *c)
{
	if (!c->config.ledger)
		return;
	struct ledger_head *head = c->config.ledger->head;
	const struct roster *roster = &c->sessions->roster;

	head->mdts = c->mdts;
	EACH_SESSION(s, c) {
		struct ledger_session *noted = &head->sessions[s->mdt];

		noted->former = s->former;
		atomic_signal_fence(memory_order_seq_cst);
		noted->id = s->id;
		noted->server = (uint32_t)s->servers.current;
	}
	for (size_t i = 0; roster->count > 1 && i < roster->count; i++)
		head->roster[i] = roster->servers[i].address;
	head->term = c->term;
	head->root = c->root;
	head->hash_key = c->hash_key;
	head->unreported = c->unreported;
}

void ledger_note_log(const struct session *s)
{
	struct ledger *l = s->client->config.ledger;

	if (!l)
		return;
	l->head->sessions[s->mdt].log_last = s->log.last;
	l->head->sessions[s->mdt].log_done = s->log.done;
}

void ledger_note_timeout(const struct client *c, int64_t until)
{
	if (c->config.ledger && until > c->config.ledger->head->timeouts_until)
		c->config.ledger->head->timeouts_until = until;
}

void ledger_note_reported(const struct inode *inode)
{
	if (!inode->row)
		return;
	inode->row->inode.unreported = (int16_t)inode->unreported;
	inode->row->inode.lost_below = (int16_t)inode->lost_below;
}

void ledger_note_told(const struct client_file *f)
{
	if (f->row)
		f->row->handle.flags |= OPEN_TOLD;
	atomic_signal_fence(memory_order_seq_cst);
}

void ledger_note_inode(struct client *c, struct inode *inode)
{
	struct ledger *l = c->config.ledger;

	if (!l)
		return;
	if (!inode->row) {
		uint32_t index = add_row(l, (struct ledger_row){ROW_INODE, .inode.ino = ino_of(inode)});

		inode->row = ledger_row(l, index);
		inode->row->next = index;
	}
	struct inode_row *row = &inode->row->inode;

	row->parent = inode->attr.parent;
	row->mode = inode->attr.mode;
	row->uid = inode->attr.uid;
	row->gid = inode->attr.gid;
	row->references = inode->references;
	ledger_note_reported(inode);
	atomic_signal_fence(memory_order_seq_cst); /* a loss is noted before its cause goes */
	row->closed = inode->closed;
	row->unlogged = inode->unlogged && inode->unlogged->serial <= inode->written_serial;
}

void ledger_note_change(struct client *c, struct inode *inode)
{
	if (!inode->row)
		ledger_note_inode(c, inode);
	if (!inode->row)
		return;
	inode->row->inode.changed = log_of(c, inode)->last;
	inode->row->inode.parent = inode->attr.parent;
}

void ledger_note_locks(struct client *c, struct inode *inode)
{
	struct ledger *l = c->config.ledger;
	uint32_t chain = 0;

	for (size_t i = 0; l && i < inode->locks.count; i++)
		chain = add_row(l, (struct ledger_row){ROW_LOCK, chain,
						       .lock = {ino_of(inode), inode->locks.locks[i]}});
	replace_chain(l, &inode->lock_rows, chain);
}

void ledger_note_errors(const struct inode *inode)
{
	LIST_EACH(f, &inode->files, struct client_file, link)
		if (f->row)
			f->row->handle.error = f->error;
}

void ledger_erase_inode(struct client *c, struct inode *inode)
{
	replace_chain(c->config.ledger, &inode->lock_rows, 0);
	if (inode->row)
		ledger_erase_row(c->config.ledger, inode->row->next);
}

void ledger_pass_to_stub(struct inode *inode, struct stub *stub)
{
	stub->row = inode->row ? inode->row->next : 0;
	inode->row = NULL;
}

void ledger_take_from_stub(struct client *c, struct inode *inode, const struct stub *stub)
{
	if (!stub->row)
		return;
	inode->row = ledger_row(c->config.ledger, stub->row);
	inode->attr.mode = inode->row->inode.mode;
	inode->attr.parent = inode->row->inode.parent;
	inode->attr.uid = inode->row->inode.uid;
	inode->attr.gid = inode->row->inode.gid;
}

void ledger_note_stub(struct client *c, const struct stub *stub)
{
	if (stub->row && stub->references)
		ledger_row(c->config.ledger, stub->row)->inode.references = stub->references;
	else if (stub->row)
		ledger_erase_row(c->config.ledger, stub->row);
}

/* A name is the row's index, below a serial number that tells it from earlier handles in that row. */
void ledger_note_open(struct client *c, struct client_file *f)
{
	struct ledger *l = c->config.ledger;

	if (!l)
		return;
	ledger_note_inode(c, f->inode);
	struct handle_row handle = {.ino = ino_of(f->inode), .file = f, .flags = f->flags};
	uint32_t index = add_row(l, (struct ledger_row){ROW_HANDLE, .handle = handle});

	f->row = ledger_row(l, index);
	f->row->handle.name = ++l->head->handles << 32 | index;
}

void ledger_note_lockers(struct client *c, struct client_file *f)
{
	struct ledger *l = c->config.ledger;
	uint32_t chain = 0;

	for (size_t i = 0; f->row && i < f->locker_count; i++)
		chain = add_row(l, (struct ledger_row){ROW_LOCKER, chain,
						       .locker = {f->row->handle.name, f->lockers[i]}});
	replace_chain(l, &f->locker_rows, chain);
}

void ledger_erase_file(struct client *c, struct client_file *f)
{
	replace_chain(c->config.ledger, &f->locker_rows, 0);
	if (f->row)
		ledger_erase_row(c->config.ledger, (uint32_t)f->row->handle.name);
}

uint64_t client_file_publish(struct client_file *f, uint64_t request)
{
	__atomic_store_n(&f->row->handle.request, request, __ATOMIC_RELAXED);
	return f->row->handle.name;
}

struct client_file *ledger_file(const struct ledger *l, uint64_t name)
{
	return l->slabs[(uint32_t)name / LEDGER_SLAB_ROWS][(uint32_t)name % LEDGER_SLAB_ROWS].handle.file;
}

#include "client/adding.h"

#include "client/inodes.h"
#include "client/names.h"

#include <string.h>

#define STREAK_MIN 2
#define STREAK_GAP (250 * MILLISECOND)
/* The coarsest tick of the clock with which a local file system stamps its directories. */
#define TIMES_GOOD_FOR (10 * MILLISECOND)

struct adding {
	struct adding *next;
	struct inode *dir;	 /* pinned */
	int64_t created, logged; /* our last create, and the last that went in the log */
	unsigned streak;
	bool asking;	/* only one lookup at a time may, since each replaces the last one's reservation */
	bool asked;	/* the server may count us as having LEASE_ADD */
	bool reserved;	/* name, for as long as we have that lease */
	uint64_t epoch; /* of the server that reserved it; the next does not know of it */
	size_t length;
	uint8_t name[NAME_LENGTH_MAX];
};

void adding_note_create(struct client *c, struct inode *dir)
{
	int64_t now = clock_now();

	if (!dir->adding) {
		dir->adding = mem_alloc(sizeof(*dir->adding));
		*dir->adding = (struct adding){.next = c->addings, .dir = inode_pin(dir)};
		c->addings = dir->adding;
	}
	struct adding *a = dir->adding;

	a->streak = now < a->created + STREAK_GAP ? MIN(a->streak + 1, STREAK_MIN) : 1;
	a->created = now;
}

/* A default ACL is among the extended attributes, which are cached only with the times. */
static bool suits(const struct inode *dir)
{
	return dir->adding && !dir->requests && !(dir->leases & LEASE_OWN) &&
	       !(dir->attr.flags & ATTR_DEFAULT_ACL);
}

bool adding_wanted(const struct inode *dir)
{
	const struct adding *a = dir->adding;

	return suits(dir) && !a->asking && a->streak == STREAK_MIN && clock_now() < a->created + STREAK_GAP;
}

static void release(struct client *c, struct adding *a)
{
	/* We would not have been offered LEASE_OWN while we had the other. */
	if (a->asked && !(a->dir->leases & LEASE_OWN))
		inode_release(c, a->dir, LEASE_WRITE | LEASE_ADD);
	a->asked = a->reserved = false;
}

static void answered(struct client *c, struct call *call)
{
	struct adding *a = call->involved[0]->adding;

	if (!a)
		return;
	a->asking = false;
	a->asked = true;
	a->epoch = call->session->epoch;
	a->reserved = call->status == 0 && call->reply.reserved;
	/* Keeping the lease would keep the directory from being offered to us. */
	if (!a->reserved && !call->reply.ino)
		release(c, a);
}

struct call *adding_call(struct client *c, struct inode *dir, struct slice name)
{
	struct adding *a = dir->adding;
	struct mds_request args = {.ino = ino_of(dir),
				   .name = name,
				   .reserve = dir->leases & LEASE_ADD ? RESERVE_NEXT : RESERVE_FIRST};
	struct call *call = call_new(c, MDS_LOOKUP, &args);

	a->asking = true;
	a->reserved = false;
	a->length = name.len;
	memcpy(a->name, name.data, name.len);
	call->finish = answered;
	call_involve(c, call, dir);
	return call;
}

bool adding_take_name(struct client *c, struct inode *dir, struct slice name)
{
	struct adding *a = dir->adding;

	if (!suits(dir) || !a->reserved || a->epoch != session_for(c, ino_of(dir))->epoch ||
	    !(dir->leases & LEASE_ADD) || clock_now() >= c->valid_until ||
	    slice_compare(name, (struct slice){a->name, a->length}) != 0)
		return false;
	a->reserved = false;
	a->logged = clock_now();
	return true;
}

void adding_give_way(struct client *c, struct inode *dir)
{
	if (dir && dir->adding && dir->adding->reserved)
		release(c, dir->adding);
}

bool adding_knows_attr(const struct inode *dir)
{
	return (dir->leases & LEASE_ADD) && dir->adding && clock_now() < dir->adding->logged + TIMES_GOOD_FOR;
}

bool adding_forget_gaps(struct client *c, struct inode *dir)
{
	int64_t now = clock_now();
	bool forgotten = true;

	if (dir->leases & LEASE_OWN)
		return false;
	names_forget_listing(c, dir);
	for (struct name *n = name_from(dir, 0); n; n = name_next(n)) {
		n->known = n->known && n->entry.ino;
		forgotten &= n->known || !n->front_until || now >= n->front_until + FRONT_MARGIN;
	}
	return forgotten;
}

void adding_expire(struct client *c, int64_t now)
{
	for (struct adding **at = &c->addings, *a; (a = *at);) {
		if (!c->stopping && (a->asking || now < a->created + STREAK_GAP)) {
			at = &a->next;
			continue;
		}
		*at = a->next;
		release(c, a);
		a->dir->adding = NULL;
		inode_unpin(c, a->dir);
		free(a);
	}
}

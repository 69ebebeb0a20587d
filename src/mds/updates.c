#include "mds/updates.h"

#include "mds/barriers.h"
#include "mds/channel.h"
#include "mds/crowds.h"
#include "mds/filemap.h"
#include "mds/guard.h"
#include "mds/leases.h"
#include "mds/segments.h"
#include "mds/showing.h"

#include <errno.h>
#include <sys/stat.h>

#define MAP_PAGE_BYTES (1 * MIB)
#define SHORT_MAP_PIECES 4
#define SHORT_MAP_FILE_SIZE (8 * MIB)
#define SHORT_MAP_INLINE (16 * KIB)

static void add(struct request *r, struct update u)
{
	struct wire w = wire_writer(&r->updates);

	wire_update(&w, &u);
}

void update_lease(struct mdt *m, struct request *r, uint64_t ino, uint8_t bits)
{
	lease_grant(m, r->session, ino, bits);
	add(r, (struct update){.kind = UPDATE_LEASE, .ino = ino, .leases = bits});
}

void update_range_lease(struct mdt *m, struct request *r, uint64_t ino, uint64_t start, uint64_t end)
{
	ranges_add(&lease_grant(m, r->session, ino, LEASE_RANGE)->ranges, start, end);
	add(r, (struct update){
		       .kind = UPDATE_LEASE, .ino = ino, .leases = LEASE_RANGE, .start = start, .end = end});
}

/* False if another session owns the directory. */
static bool lease_dir(struct mdt *m, struct request *r, uint64_t dir)
{
	if (r->leased_dir == dir)
		return true;
	if (lease_foreign_writer(m, r->session, dir))
		return false;
	update_lease(m, r, dir, LEASE_READ);
	r->leased_dir = dir;
	return true;
}

bool update_cacheable(const struct mdt *m, const struct request *r, const struct attr *a)
{
	if (lease_home(a) &&
	    (lease_foreign_writer(m, r->session, lease_home(a)) || barrier_on_move(m, lease_home(a))))
		return false;
	if (S_ISDIR(a->mode) && crowd_present(m, a->ino))
		return false;
	return !lease_foreign_writer(m, r->session, a->ino) && !barrier_on_inode(m, r->session, a->ino);
}

bool update_inode(struct mdt *m, struct request *r, const struct inode_record *inode, bool changed)
{
	struct inode_record spare;

	inode = showing_disguise(m, r, inode, &spare);
	const struct attr *a = &inode->attr;
	bool cacheable = update_cacheable(m, r, a);
	struct lease_held *held = lease_find(m, r->session, a->ino);

	if (held && cacheable)
		held->uncached = false;
	if (cacheable && S_ISDIR(a->mode))
		crowd_note_gap(m, r->session, a->ino);
	/* Even if uncacheable: whoever may write a file keeps others from owning its directory. */
	if (lease_home(a))
		lease_dir(m, r, lease_home(a));
	/* A file that has just left its directory's lease stays cached until this reply arrives. */
	bool leaving = changed && !S_ISDIR(a->mode) && !lease_foreign_writer(m, r->session, a->ino);

	if ((cacheable || leaving) && !lease_home(a))
		update_lease(m, r, a->ino, LEASE_READ);
	if (!cacheable && !S_ISDIR(a->mode))
		update_lease(m, r, a->ino, LEASE_HOLD);
	add(r, (struct update){
		       .kind = UPDATE_INODE, .inode = *inode, .cacheable = cacheable, .changed = changed});
	return cacheable;
}

void update_gone(struct request *r, uint64_t ino)
{
	add(r, (struct update){.kind = UPDATE_GONE, .ino = ino});
}

void update_name(struct mdt *m, struct request *r, uint64_t dir, struct slice name, struct entry_record entry)
{
	bool cacheable = lease_dir(m, r, dir) && !barrier_on_name(m, r->session, dir, name) &&
			 (entry.ino || !crowd_present(m, dir));

	if (cacheable && !entry.ino)
		crowd_note_gap(m, r->session, dir);
	add(r,
	    (struct update){
		    .kind = UPDATE_NAME, .ino = dir, .name = name, .entry = entry, .cacheable = cacheable});
}

void update_listed(struct mdt *m, struct request *r, uint64_t dir, uint64_t start, uint64_t end)
{
	if (!lease_dir(m, r, dir) || barrier_on_names(m, r->session, dir) || crowd_present(m, dir))
		return;
	crowd_note_gap(m, r->session, dir);
	add(r, (struct update){.kind = UPDATE_LISTED, .ino = dir, .start = start, .end = end});
}

static int add_map(struct mdt *m, struct request *r, const struct attr *a, uint64_t start, unsigned limit)
{
	struct buf pieces = {0};
	struct wire w = wire_writer(&pieces);
	uint64_t end = start;
	int rc = 0;

	if ((a->flags & ATTR_COLD) && r->session->channel &&
	    !rpc_peer_knows(r->session->channel->conn, RPC_LINKS))
		return -EPROTONOSUPPORT;
	for (unsigned n = 0; n < limit && pieces.len < MAP_PAGE_BYTES && end < a->size; n++) {
		struct located_piece p = {0};

		if ((rc = filemap_next(m, a->ino, end, &p.piece)) < 0 || (rc = segment_locate(m, &p)) < 0)
			break;
		if (p.piece.codec && r->session && r->session->channel &&
		    !rpc_peer_knows(r->session->channel->conn, RPC_COMPRESSION)) {
			buf_free(&pieces);
			return -EPROTONOSUPPORT;
		}
		if (p.piece.kind == PIECE_COLD) {
			p.piece.origin_length = 0;
			p.edition = a->data_version;
		}
		wire_located_piece(&w, &p);
		end = piece_end(&p.piece);
	}
	if (rc == -ENOENT || end >= a->size) {
		end = FILE_SIZE_MAX;
		rc = 0;
	}
	if (rc == 0)
		add(r, (struct update){.kind = UPDATE_MAP,
				       .ino = a->ino,
				       .start = start,
				       .end = end,
				       .pieces = buf_slice(&pieces)});
	buf_free(&pieces);
	return rc;
}

int update_map(struct mdt *m, struct request *r, const struct attr *a, uint64_t start)
{
	return add_map(m, r, a, start, MAP_PAGE_PIECES);
}

bool update_has_short_map(const struct attr *a)
{
	return S_ISREG(a->mode) && a->size <= SHORT_MAP_FILE_SIZE && a->inline_bytes <= SHORT_MAP_INLINE;
}

void update_short_map(struct mdt *m, struct request *r, const struct attr *a)
{
	/* A failure is reported when the file is read. */
	if (update_has_short_map(a) && guard_shows_data(m, r->session, a))
		(void)add_map(m, r, a, 0, SHORT_MAP_PIECES);
}

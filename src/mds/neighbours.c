#include "mds/neighbours.h"

#include "mds/rows.h"
#include "mds/updates.h"

#include <sys/stat.h>

#define RUN_MIN 4
/* A round trip costs as much as some dozens of rows. */
#define GAP_MAX 16
#define INLINE_BYTES_MAX (2 * MIB)

static size_t gather_files(struct mdt *m, struct row_key from, uint64_t inos[LIST_PAGE_ENTRIES])
{
	struct slice key;
	struct record row;
	size_t count = 0;

	for (size_t n = 0; n < LIST_PAGE_ENTRIES && row_seek(m, from, PREFIX_FIRST, &key, &row) == 0; n++) {
		if (S_ISREG(row.entry.type) && mdt_has(m, row.entry.ino))
			inos[count++] = row.entry.ino;
		from = row_key_after(key);
	}
	return count;
}

static int expect(struct mdt *m, struct row_key first, struct row_key last, size_t rows)
{
	return store_expect(m->store, row_key_slice(&first), row_key_slice(&last), rows);
}

/* A map's rows hold the file's inline bytes, and a listing has only the short maps. */
static bool maps_are_worth_fetching(struct mdt *m, const uint64_t *inos, size_t count)
{
	struct inode_record inode;
	uint64_t bytes = 0;
	size_t wanted = 0;

	for (size_t i = 0; i < count && inode_row_get(m, inos[i], &inode) == 0; i++) {
		wanted += inode.attr.size && update_has_short_map(&inode.attr);
		bytes += inode.attr.inline_bytes;
	}
	return wanted > count / 2 && bytes <= INLINE_BYTES_MAX;
}

static int fetch_run(struct mdt *m, const uint64_t *inos, size_t count)
{
	uint64_t first = inos[0], last = inos[count - 1], rows = last - first + 1;
	int rc = expect(m, row_key1(TABLE_INODE, first), row_key1(TABLE_INODE, last), rows);

	if (rc < 0 || !maps_are_worth_fetching(m, inos, count))
		return rc;
	return expect(m, row_key2(TABLE_MAP, first, 0), row_key2(TABLE_MAP, last, 0), rows);
}

void neighbours_fetch(struct mdt *m, struct row_key from, int64_t deadline)
{
	uint64_t inos[LIST_PAGE_ENTRIES];

	if (!store_is_distant(m->store) || ino_tagged(row_key_first(row_key_slice(&from))))
		return;
	size_t count = gather_files(m, from, inos);

	mem_sort_numbers(inos, count);
	for (size_t start = 0, end = 1; start < count; start = end++) {
		while (end < count && inos[end] - inos[end - 1] <= GAP_MAX)
			end++;
		if (end - start >= RUN_MIN &&
		    (fetch_run(m, inos + start, end - start) < 0 || clock_now() > deadline))
			return;
	}
}

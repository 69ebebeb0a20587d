#include "mds/users.h"

#include <errno.h>

#define DEPTH_MAX 65536

int view_seek(struct engine_view *v, struct row_key from, size_t prefix, struct slice *key,
	      struct record *out)
{
	struct slice value;
	int rc = v->engine->ops->seek(v, row_key_slice(&from), prefix, key, &value);

	return rc < 0 ? rc : record_decode(*key, value, out);
}

static int visit_inode(struct engine_view *v, uint64_t segment, uint64_t ino, struct reference_record where,
		       piece_visitor *visit, void *context)
{
	struct slice key;
	struct record row;
	bool used = false;

	for (uint64_t at = where.start; at < where.end; at = piece_end(&row.piece)) {
		int rc = view_seek(v, row_key2(TABLE_MAP, ino, at + 1), PREFIX_FIRST, &key, &row);

		if (rc == -ENOENT)
			break;
		if (rc < 0)
			return rc;
		if (row.piece.kind == PIECE_SEGMENT && row.piece.frame.segment == segment) {
			visit(context, ino, &row.piece);
			used = true;
		}
	}
	if (!used)
		visit(context, ino, NULL);
	return 0;
}

int users_each(struct engine_view *v, uint64_t segment, piece_visitor *visit, void *context)
{
	struct slice key;
	struct record row;
	int rc;

	for (struct row_key from = row_key1(TABLE_REFERENCE, segment);
	     (rc = view_seek(v, from, PREFIX_FIRST, &key, &row)) == 0; from = row_key_after(key))
		if ((rc = visit_inode(v, segment, row_key_second(key), row.reference, visit, context)) < 0)
			return rc;
	return rc == -ENOENT ? 0 : rc;
}

bool users_any(struct engine_view *v, uint64_t segment)
{
	struct slice key, piece_key;
	struct record row, map;
	int rc;

	for (struct row_key from = row_key1(TABLE_REFERENCE, segment);
	     (rc = view_seek(v, from, PREFIX_FIRST, &key, &row)) == 0; from = row_key_after(key)) {
		for (uint64_t at = row.reference.start; at < row.reference.end; at = piece_end(&map.piece)) {
			rc = view_seek(v, row_key2(TABLE_MAP, row_key_second(key), at + 1), PREFIX_FIRST,
				       &piece_key, &map);
			if (rc == -ENOENT)
				break;
			if (rc < 0 || (map.piece.kind == PIECE_SEGMENT && map.piece.frame.segment == segment))
				return true;
		}
	}
	return rc != -ENOENT;
}

static bool dir_below(struct engine_view *v, uint64_t dir, uint64_t top)
{
	struct slice key;
	struct record row;

	for (unsigned depth = 0; dir != top && depth < DEPTH_MAX; depth++, dir = row_key_second(key)) {
		int rc = view_seek(v, row_key1(TABLE_PARENT, dir), PREFIX_FIRST, &key, &row);

		if (rc < 0)
			return rc != -ENOENT;
	}
	return true;
}

bool users_below(struct engine_view *v, uint64_t ino, uint64_t top)
{
	struct slice key;
	struct record row;
	int rc;

	if (ino == top || top == INO_ROOT)
		return true;
	for (struct row_key from = row_key1(TABLE_PARENT, ino);
	     (rc = view_seek(v, from, PREFIX_FIRST, &key, &row)) == 0; from = row_key_after(key))
		if (dir_below(v, row_key_second(key), top))
			return true;
	return rc != -ENOENT;
}

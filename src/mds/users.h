/* users.h: the pieces that use a segment, as one committed view has them. These need no lock. */
#pragma once

#include "engine/engine.h"
#include "format/records.h"

/* As row_seek. */
int view_seek(struct engine_view *v, struct row_key from, size_t prefix, struct slice *key,
	      struct record *out);

/* p is NULL, once, for an inode that has a reference to the segment and no piece of it. */
typedef void piece_visitor(void *context, uint64_t ino, const struct piece *p);

/* Goes through them inode by inode. 0 or -EIO. */
int users_each(struct engine_view *v, uint64_t segment, piece_visitor *visit, void *context);
/* False only if it is known that there is none. */
bool users_any(struct engine_view *v, uint64_t segment);
/* Whether ino is top, or has a name below it. A row that cannot be read counts as one. */
bool users_below(struct engine_view *v, uint64_t ino, uint64_t top);

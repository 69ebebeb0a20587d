/* listed.h: the names that a listing had, and their versions, as hashes. A zeroed set is empty. */
#pragma once

#include "base/wire.h"

struct listed {
	struct buf items;
	bool sorted;
};

void listed_add(struct listed *l, struct slice name, bool dir, const char *version);
/* These two are not thread-safe either. */
bool listed_has(struct listed *l, struct slice name, bool dir);
bool listed_has_version(struct listed *l, struct slice name, const char *version);
void listed_free(struct listed *l);

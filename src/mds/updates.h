/* updates.h: what a reply tells the client's cache, and the leases that come with it. */
#pragma once

#include "mds/state.h"

void update_lease(struct mdt *m, struct request *r, uint64_t ino, uint8_t bits);
void update_range_lease(struct mdt *m, struct request *r, uint64_t ino, uint64_t start, uint64_t end);
/* Whether r's session can be allowed to cache a just now. */
bool update_cacheable(const struct mdt *m, const struct request *r, const struct attr *a);
/* With the lease that covers it if it is cacheable, and otherwise a hold. Returns which. */
bool update_inode(struct mdt *m, struct request *r, const struct inode_record *inode, bool changed);
void update_gone(struct request *r, uint64_t ino);
void update_name(struct mdt *m, struct request *r, uint64_t dir, struct slice name,
		 struct entry_record entry);
/* After the names in the range. */
void update_listed(struct mdt *m, struct request *r, uint64_t dir, uint64_t start, uint64_t end);
/* One page of a cacheable file's map. */
int update_map(struct mdt *m, struct request *r, const struct attr *a, uint64_t start);
/* The whole map of a cacheable file, if that is short enough to send unasked. */
void update_short_map(struct mdt *m, struct request *r, const struct attr *a);
/* Whether a file is small enough for that. */
bool update_has_short_map(const struct attr *a);

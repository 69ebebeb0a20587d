/* readahead.h: fetching what a file's reader seems about to read. */
#pragma once

#include "client/state.h"

/* Notes a read of a file of this size. Needs the lock of its shard, and not the client's. */
void readahead_note(struct client *c, struct client_file *f, uint64_t offset, size_t length, uint64_t size);

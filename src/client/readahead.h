/*
 * readahead.h: fetching ahead of a sequential reader.
 *
 * A slice is named by where it is in a segment, and segments never change, so it is never stale.
 * It is freed once it has been read: from then on the front has the bytes.
 */
#pragma once

#include "client/state.h"
#include "rpc/targets.h"

#define SLICE_BLOCKS 256
#define SLICE_BUFFER_SIZE ((size_t)(SLICE_BLOCKS + 2) * FRAME_BLOCK)

struct ahead {
	struct table_link link;
	struct list in_oldest; /* in none once it cannot be found */
	struct client *client;
	struct target_read read;
	uint32_t unread; /* bytes */
	unsigned holds;
	int64_t born;
	bool done;
};

/* The start of p, up to where one slice of its frame ends. */
struct piece slice_cut(const struct piece *p, uint64_t start, uint64_t end);
struct target_read slice_read(const struct located_piece *where, const struct piece *part);

/* Notes a read, and starts fetching what it suggests will be read next. */
void readahead_note(struct client *c, struct client_file *f, uint64_t offset, size_t length);
/* The slice that has this part, fetched or on its way, with a hold on it; or NULL. */
struct ahead *readahead_take(struct client *c, const struct piece *part);
void readahead_drop(struct client *c, struct ahead *a);
/* Frees the slices that nobody has come for since before this time. */
void readahead_expire(struct client *c, int64_t before);

/*
 * overlay.h: recent rows, in memory, that hide an engine's. Every version of a row is kept, so a
 * reader sees them as they were after a given batch. The caller serialises all calls.
 */
#pragma once

#include "base/tree.h"
#include "engine/engine.h"

struct overlay {
	struct tree rows;
	uint64_t batches; /* added so far */
	unsigned holds;
};

/* It has one hold, and is freed when the last is dropped. Slices from it last until then. */
struct overlay *overlay_new(void);
void overlay_drop(struct overlay *o);
/* Copies the rows. Of two with one key, the later counts. */
void overlay_add(struct overlay *o, const struct engine_write *writes, size_t count);
/* The first row at or after from, as it stood after that many batches. False if there is none. */
bool overlay_seek(const struct overlay *o, uint64_t batches, struct slice from, struct engine_write *out);
/* Fills out with the latest version of each of its keys, in order. */
void overlay_list(const struct overlay *o, struct engine_write *out);

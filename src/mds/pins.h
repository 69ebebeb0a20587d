/*
 * pins.h: the rows by which backups keep their segments.
 *
 * A pin is committed before its backup's snapshot is taken. So a sweep that does not see the pin has an
 * earlier snapshot, and what that shows to be dead is in no map of the backup.
 */
#pragma once

#include "engine/store.h"
#include "format/backup.h"

/* The lowest name of that MDT's segments that may be swept; all ones if that cannot be read. Needs no lock.
 */
uint64_t pins_limit(struct engine_view *v, unsigned mdt);
/* 0, -ENOENT or the engine's error. */
int pins_find(struct engine_view *v, uint64_t id, struct pin *out);

/* These are for the first MDT, which has the rows. The first whose id is at least from. */
int pins_next(struct store *s, uint64_t from, struct pin *out);
void pins_put(struct store *s, struct pin *p);
void pins_erase(struct store *s, uint64_t id);

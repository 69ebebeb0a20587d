/* stride.h: guessing where a handle will write next, so that it can lease those ranges ahead. */
#pragma once

#include "rpc/mds_messages.h"

/* A record is a run of writes, each beginning where the last ended. Zeroed, nothing has been written. */
struct stride {
	uint64_t start, end;	   /* of the latest record, so far */
	uint64_t length, distance; /* of the one before, and from its start to the latest's */
	uint32_t streak;	   /* records in a row that kept that distance */
};

/* Notes a write of [start, end). Returns the ranges that are likely to follow, which may be none. */
struct write_forecast stride_note(struct stride *s, uint64_t start, uint64_t end);

/*
 * streams.h: guessing, from the reads of one handle, what it will read next. No I/O.
 *
 * A handle may have several streams, as when threads share it. Each is sequential, or takes records
 * of one length a fixed stride apart, in either direction. Reads that fit neither give no forecast.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define STREAMS_PER_HANDLE 16

struct stream {
	uint64_t first, last; /* the offsets of its first and latest reads */
	uint64_t next;	      /* the end of what has been read */
	uint64_t streak;      /* bytes read in sequence, after the first read */
	uint64_t fetched;     /* sequential: an offset. Strided: a number of steps */
	uint64_t used;
	uint32_t length, steps;
	bool uneven; /* a step has been a little off */
};

/* Zeroed, it has seen nothing. */
struct streams {
	struct stream all[STREAMS_PER_HANDLE];
	uint64_t reads;
	uint64_t habit; /* how long the last sequential stream was when it ended */
	unsigned latest;
};

/* count ranges of this length, the first at start. */
struct forecast {
	int64_t start, stride;
	uint64_t length;
	unsigned count;
	/* If it is one sequential range: where the caller notes how far it has fetched. */
	uint64_t *fetched;
};

/* Notes a read, and says what to fetch that was not forecast before, up to window bytes ahead. */
struct forecast streams_note(struct streams *s, uint64_t offset, uint32_t length, uint64_t window);

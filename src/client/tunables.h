/* tunables.h: the sizes and counts that can change while a client runs. Read them afresh, under its lock. */
#pragma once

#include <stdint.h>

struct tunables {
	/* In bytes; 0 turns each off. The first covers the buffers of all files, in flight or waiting. */
	_Atomic uint64_t readahead_total;
	_Atomic uint64_t readahead_per_file; /* how far ahead of its reader one file is fetched */
	_Atomic uint64_t readahead_whole; /* a file no larger than this is fetched whole at its second read */
	_Atomic uint64_t memory; /* the most that the process may have resident; the others are kept within
				    shares of it */
	_Atomic uint64_t dirty;	 /* write-back's buffers */
	_Atomic uint64_t writes; /* frames on their way to targets at once */
	_Atomic uint64_t sync_on_close; /* 0 or 1 */
	unsigned chosen;		/* a bit for each enum tunable that the user has set */
};

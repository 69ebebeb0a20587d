/*
 * runs.h: a file's buffered writes, in the order written.
 *
 * A run is a range of the file in one chunk. Its piece is logged once that chunk is on a target and
 * every earlier run's piece has been, so what the server has is always an earlier state of the file.
 * It stays over the map, for readers, until the server has committed the piece.
 */
#pragma once

#include "client/chunks.h"

/* Beyond this, no more of a file goes to the metadata server unless its layout says so. */
#define INLINE_PER_FILE_MAX (4 * MIB)

struct run {
	struct list in_file, in_chunk, in_logged;
	struct inode *inode;
	struct chunk *chunk;
	uint64_t offset, serial;
	uint32_t length, at; /* at: in the chunk */
	bool inlined;	     /* its bytes go in the log, not through the chunk */
	uint64_t position;   /* in the log, or 0 */
};

/* Adds bytes that are already in k, and makes them visible. With again, the file has them already. */
void run_add(struct client *c, struct inode *inode, struct chunk *k, uint64_t offset, uint32_t at,
	     uint32_t length, bool inlined, bool again);

/* Where the furthest of them ends, or 0. */
uint64_t runs_end(const struct inode *inode);

enum runs_goal { RUNS_LOGGED, RUNS_COMMITTED };

/* Each may wait, until the runs that exist now have got that far or been lost. */
int runs_flush(struct client *c, struct inode *inode, enum runs_goal goal);
/* Until logged: what was written before a close, in dir or, if that is 0, anywhere; or everything. */
int runs_flush_closed(struct client *c, uint64_t dir);
int runs_flush_all(struct client *c);
/* Starts an open chunk's runs on their way. May free k. */
void runs_flush_chunk(struct client *c, struct chunk *k);
void runs_note_close(struct client *c, struct inode *inode);

bool runs_need_chunk(struct chunk *k);
/* The chunk has been stored, or was not needed, or has failed with error. */
void runs_chunk_sent(struct client *c, struct chunk *k, int error);
void runs_committed(struct client *c, struct change_log *log);
/* Throws away the unlogged runs, or all, and fails the handles that could have written them. */
void runs_lose(struct client *c, struct inode *inode, int error, bool logged_too);

/*
 * trails.h: noticing that programs are going through a directory or a tree.
 *
 * A trail is what has lately been done in one directory, and what should therefore be fetched from
 * it. scout.h does the fetching. What programs use earns credit, and fetching spends it, so a wrong
 * guess costs a bounded multiple of the work that led to it.
 */
#pragma once

#include "client/state.h"

enum trail_want {
	WANT_DATA = 1,	    /* of its small files */
	WANT_TREE = 2,	    /* the listings of the directories below it */
	WANT_TREE_DATA = 4, /* and their small files */
};

struct trail {
	struct table_link link; /* by the directory's number */
	struct list in_recent, in_queue;
	int64_t used;
	int64_t entered; /* about when a program was last in it, or below it */
	uint64_t cursor; /* names with lower hashes have been dealt with */
	uint64_t asked;	 /* where the last page that we asked for starts, plus 1 */
	uint64_t last_ino, ahead_ino;
	unsigned opens, in_order; /* the second counts a run of files in the order of their making */
	unsigned listed_below, read_below;
	unsigned unvisited; /* its part of scout.unvisited */
	unsigned fetched;   /* of its files, counted up to a few */
	unsigned rest;	    /* if it was put aside: opens out of order until it is queued again */
	uint8_t wants;
	bool listed, read; /* by a program */
};

/* What a page of a listing costs, and a file beside its bytes. */
#define LISTING_COST (16 * KIB)
#define FILE_COST (4 * KIB)

struct trail *trail_find(struct client *c, uint64_t dir);
/* Adds it if need be, which may free the least recent. */
struct trail *trail_get(struct client *c, uint64_t dir);
/* Takes it off the queue, until programs have opened some more of its files out of order. */
void trail_put_aside(struct trail *t);
/* Whether fetching it takes less time than a round trip does, and the front lacks it. */
bool trail_worth_fetching(const struct client *c, const struct inode *file);

/* A program has begun to list dir. */
void trails_note_listing(struct client *c, struct inode *dir);
/* A program has opened a file to read it. Returns whether it is a small one whose bytes are all here. */
bool trails_note_open(struct client *c, struct inode *file);
/* dir->listed has been lowered, because names may have changed. */
void trails_note_change(struct client *c, const struct inode *dir);
/* The scout has ordered a file. */
void trails_note_fetch(struct client *c, const struct inode *file);
/* Forgets trails that have gone cold, and what was fetched for them. NEVER forgets all. */
void trails_expire(struct client *c, int64_t now);

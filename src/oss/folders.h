/* folders.h: the subdirectories over which a target's segments are spread. Thread-safe. */
#pragma once

#include "oss/space.h"

#define FOLDERS 256

struct folders {
	struct disk *disk;
	int root; /* the target's directory; borrowed */
	struct account *account;
	/* Held across a sync, since the kernel tells only one of two that overlap about a failure. */
	struct lock lock;
	bool failed; /* a sync did, so later ones prove nothing */
	bool durable[FOLDERS];
	int64_t allocated[FOLDERS];
};

/* Relative to the target's directory. */
struct segment_path {
	char text[20];
};

struct segment_path segment_path(uint64_t segment);

/* Charges account with all that root holds. Changes nothing on disk. Destroy f even after a failure. */
int folders_init(struct folders *f, struct disk *disk, int root, struct account *account);
void folders_destroy(struct folders *f);
/* Makes segment's folder, unless it is there. */
int folders_make(struct folders *f, uint64_t segment);
/* On 0, segment's name, or its removal, survives power loss. After one failure, all calls fail. */
int folders_sync(struct folders *f, uint64_t segment);

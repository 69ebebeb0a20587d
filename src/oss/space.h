/*
 * space.h: how much each target holds, and whether it may hold more. Thread-safe once set up.
 *
 * A writer reserves its worst case, writes, charges what the file system really allocated, and
 * only then releases. So what is charged and reserved together never falls below the truth.
 */
#pragma once

#include "base/list.h"
#include "base/sys.h"
#include "format/cluster.h"
#include "oss/disk.h"

/* A local file system, whose free space its targets share. */
struct volume {
	struct disk *disk;
	int fd;		  /* of anything on it; borrowed */
	struct lock lock; /* guards what follows, and the accounts */
	struct cond released;
	uint64_t reserved;
	struct list accounts;
};

/* Allocated bytes and files, or a change in them. */
struct charge {
	int64_t data;	  /* in segments */
	int64_t overhead; /* in directories and the identity file */
	int64_t segments;
};

struct account {
	struct volume *volume;
	struct list member;
	uint64_t limit; /* 0 for none */
	uint64_t reserved;
	struct charge held;
};

void volume_init(struct volume *v, struct disk *disk, int fd);
void volume_destroy(struct volume *v);
/* a must stay in place for as long as v is used. */
void account_init(struct account *a, struct volume *v, uint64_t limit);
/* Takes a out of its volume, which may be in use. */
void account_destroy(struct account *a);

/* 0 or -ENOSPC. When the answer depends on writes in progress, waits for them. */
int space_reserve(struct account *a, uint64_t bytes);
void space_release(struct account *a, uint64_t bytes);
void space_charge(struct account *a, struct charge change);
int space_usage(struct account *a, struct target_usage *out);

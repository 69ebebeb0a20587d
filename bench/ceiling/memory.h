/* memory.h: a tree of files in memory, which only grows. Thread-safe, if no file is read while it is written.
 */
#pragma once

#include "base/table.h"

#include <linux/fuse.h>
#include <stdbool.h>

struct node {
	struct table_link link;
	struct fuse_attr attr; /* its ino is the node's address, but for the root's */
	uint8_t *bytes;
	bool opened;
	struct node **children;
	size_t child_count;
	char name[];
};

struct node *node_of(uint64_t ino);
/* NULL if there is none. */
struct node *node_find(struct node *dir, const char *name);
struct node *node_make(struct node *dir, const char *name, uint32_t mode);
void node_write(struct node *file, uint64_t offset, const void *bytes, size_t length);

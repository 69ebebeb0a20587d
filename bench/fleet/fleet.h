/* fleet.h: what fleet's jobs share. Any error, or any wrong byte, ends the process with status 1. */
#pragma once

#include "client/files.h"

#include <err.h>

#define FANOUT 100L

/* File I is NAME/X/Y/sample-I.bin, with FANOUT entries in each X and each Y. I is the key of its contents. */
struct dataset {
	const char *name;
	long files;
	size_t file_size;
};

extern struct dataset dataset;

struct client *open_session(void);
void close_session(struct client *c);
/* Returns rc, unless it is an error. */
long must(long rc, const char *action);

/* Each of these returns an inode with a reference, which the caller gives up. */
uint64_t make_dir(struct client *c, uint64_t parent, const char *name);
uint64_t find_dir(struct client *c, long file);
uint64_t find_file(struct client *c, uint64_t dir, long file);

struct name {
	char text[32];
};

struct name file_name(long file);
void write_file(struct client *c, uint64_t dir, long file, bool durable);
void check_file(struct client *c, uint64_t ino, long file);
/* Finds the file from the root, and checks its size, or all its bytes. */
void visit_file(struct client *c, long file, bool read);

void serve_sessions(long count);

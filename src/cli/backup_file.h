/* backup_file.h: writing and reading a backup's file, with progress on a terminal. */
#pragma once

#include "base/log.h"
#include "format/backup.h"

#include <limits.h>

struct backup_file {
	const char *path;
	char draft[PATH_MAX]; /* while it is being written */
	int fd;
	uint64_t bytes, size; /* so far, and in all if it is being read */
	int64_t shown;
	const char *doing; /* what a walk shows, if not "Checking" */
	uint32_t crc;
	uint64_t rows;
	struct backup_head head;
	struct buf block;
};

/*
 * Refuses a path that exists. Borrows it. From then on a first signal to stop only makes writing and
 * finishing fail, so that the caller takes back what it has done.
 */
int backup_file_create(const char *path, struct backup_file *b, struct fault *f);
int backup_file_write(struct backup_file *b, struct slice bytes, struct fault *f);
/* Reads it back, and gives it its name, durably. Fills in head, rows and size. */
int backup_file_finish(struct backup_file *b, struct fault *f);

/* Fills in head. Borrows path. */
int backup_file_open(const char *path, struct backup_file *b, struct fault *f);
/* Returning an error, for which it has set f, ends the walk. */
typedef int backup_visitor(void *context, struct slice key, struct slice value, struct fault *f);
/* Checks every row from the first, and shows it to visit unless that is NULL. */
int backup_file_walk(struct backup_file *b, backup_visitor *visit, void *context, struct fault *f);

/* Also after a failure to create or open. Removes what was not finished. */
void backup_file_close(struct backup_file *b);

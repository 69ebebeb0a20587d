/* endure.h: the record that the workers keep outside the file system, and which errors they may meet. */
#pragma once

#include "check.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>

enum { WORKERS = 4, SMALL_FILES = 48, FILES = 60, CELLS = 96, LOGS = 2, LINES = 150, COUNTS = 1 << 22 };

/* Each cell's bytes follow from its version. */
struct contents {
	bool exists;
	uint32_t cells, version[CELLS];
};

/* One worker at a time uses a file, and makes the last change durable before the next. */
struct file {
	atomic_bool taken;
	bool unsynced, in_place;
	int writer;
	unsigned recoveries; /* the writer's, when it began */
	struct contents before, after;
};

enum line_state { LINE_DOUBTFUL, LINE_WRITTEN, LINE_SYNCED };

/* Workers append at once. A full log is checked, and replaced by the next generation. */
struct log {
	pthread_rwlock_t rotation;
	unsigned generation, lines[WORKERS];
	_Atomic uint8_t state[WORKERS][LINES];
};

struct record {
	atomic_uint versions, recoveries[WORKERS], operations[WORKERS], errors, losses;
	struct file files[FILES];
	struct log logs[LOGS];
	atomic_uint highest_count;
	atomic_bool counted[COUNTS];
};

static struct record *record;
static int me, top; /* the worker's number, and the shared directory through its mount */
static unsigned seed;

static inline unsigned roll(unsigned sides)
{
	return (unsigned)rand_r(&seed) % sides;
}

struct name {
	char text[32];
};

static inline struct name name_of(const char *kind, unsigned number)
{
	struct name n;

	snprintf(n.text, sizeof(n.text), "%s.%u", kind, number);
	return n;
}

/* The killer's notes are files in the working directory. */
static inline bool noted(const char *kind, int worker)
{
	return access(name_of(kind, (unsigned)worker).text, F_OK) == 0;
}

#define WORKED(condition) worked((condition), #condition, __FILE__, __LINE__)

/* Ends the test, unless the call worked or has an error that the killer has given this mount cause for. */
static inline bool worked(bool ok, const char *text, const char *file, int line)
{
	int error = errno;

	if (ok)
		return true;
	bool excused = error == EIO ? noted("hit", me)
				    : (error == ENOTCONN || error == ECONNABORTED) && noted("dead", me);

	errno = error;
	check(excused, text, file, line);
	record->errors++;
	return false;
}

/* Closes fd, and returns whether that and everything before it worked. */
static inline bool finish(int fd, bool ok)
{
	return WORKED(close(fd) == 0) && ok;
}

static inline bool put(int fd, const void *bytes, size_t size, size_t offset)
{
	ssize_t done = 0;

	for (size_t at = 0; at < size; at += (size_t)done)
		if (!WORKED((done = pwrite(fd, (const char *)bytes + at, size - at, (off_t)(offset + at))) >
			    0))
			return false;
	return true;
}

/* Reads a whole file. Its size is -1 if it is missing. */
static inline bool load(const char *name, char *into, size_t room, ssize_t *size)
{
	int fd = openat(top, name, O_RDONLY);
	ssize_t got;

	*size = -1;
	if (fd < 0)
		return WORKED(errno == ENOENT);
	for (*size = 0; (got = read(fd, into + *size, room - (size_t)*size)) > 0;)
		*size += got;
	return finish(fd, WORKED(got == 0));
}

static inline bool sync_name(const char *name)
{
	int fd = openat(top, name, O_RDONLY);

	return fd < 0 ? WORKED(errno == ENOENT) : finish(fd, WORKED(fsync(fd) == 0));
}

static inline void generate(char *into, size_t size, uint64_t version)
{
	for (size_t at = 0; at < size; at += 8) {
		uint64_t word = ((version << 32 | at) * 0x9e3779b97f4a7c15U) | 0x0101010101010101U;

		if (size - at >= 8)
			memcpy(into + at, &word, 8);
		else
			memcpy(into + at, &word, size - at);
	}
}

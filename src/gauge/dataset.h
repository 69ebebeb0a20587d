/* dataset.h: files of one size, written with a pattern and read past the page cache. Failures go to the job.
 */
#pragma once

#include "base/mem.h"
#include "gauge/job.h"

#define DATASET_READ_MAX (4 * MIB)

struct dataset {
	struct job *job;
	const char *name; /* of its directory in the job's */
	uint64_t file_size;
	/* The rest starts zeroed. */
	uint64_t key;
	uint32_t files;
	uint32_t *order; /* shuffled */
	_Atomic uint64_t turn;
};

/* Bytes or files, and the time that they took. */
struct measure {
	uint64_t amount;
	double seconds;
};

/* Sets j->direct, by trying it on a file in j->dir. */
void dataset_try_direct(struct job *j);

/* Writes whole files, at least one, until there are most or the time is up, and makes them durable.
 * Counts files. Whatever happens, dataset_remove must follow. */
struct measure dataset_write(struct dataset *s, uint32_t most, unsigned threads, int64_t duration);
/* Reads each file once, in shuffled order, unless the time is up first. Counts bytes. */
struct measure dataset_read(struct dataset *s, unsigned threads, int64_t duration);
/* Counts files. Works after a failure too, and does nothing for a set that is unwritten or removed. */
struct measure dataset_remove(struct dataset *s, unsigned threads);

/* One thread's place in a set. */
struct reader {
	struct dataset *set;
	uint8_t *buffer;
	int fd;
	uint32_t file;
	uint64_t offset;
};

void reader_init(struct reader *r, struct dataset *s);
/* Moves to the start of the set's next file, going round for ever. */
bool reader_next_file(struct reader *r);
/* Reads and checks up to DATASET_READ_MAX bytes: whole pages, unless they end the file. */
bool reader_read(struct reader *r, size_t len);
void reader_destroy(struct reader *r);

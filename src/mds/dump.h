/* dump.h: the bytes of a backup, from one snapshot of an engine. Needs no lock. */
#pragma once

#include "engine/engine.h"
#include "format/backup.h"
#include "format/records.h"
#include "rpc/key.h"

struct dump {
	struct engine_view *view;
	struct backup_head head; /* whose pin has the limit that it needs */
	uint8_t from[ENGINE_KEY_MAX + 1];
	size_t from_len;
	uint64_t rows;
	uint32_t crc;
	bool ended;
};

/* The pin id must have been committed. Appends the beginning to out. Call dump_close even after a failure. */
int dump_open(struct engine *e, const struct key *admin, uint64_t id, struct dump *d, struct buf *out);
/* Appends some more. With the last it sets ended, and closes the view. */
int dump_more(struct dump *d, struct buf *out);
void dump_close(struct dump *d);

struct counters {
	unsigned mdts;
	struct mdt_record of[MDTS_MAX];
	uint64_t top_epoch;
};

int dump_read_counters(struct engine_view *v, struct counters *out);
/* Sets the limits that keep every segment named so far. */
void dump_limit_pin(const struct counters *c, struct pin *p);
/* Whether a row tells of the running servers or of the engine itself, and so is in no backup. */
bool dump_omits(struct slice key);

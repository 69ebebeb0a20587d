/* backup.h: a file of every row of metadata, and the row that pins its data. See docs/formats/backup.md. */
#pragma once

#include "format/cluster.h"
#include "format/mdt.h"

#define BACKUP_MAGIC "SHEENBAK"
#define BACKUP_VERSION 1
#define BACKUP_BLOCK_HEAD 8
#define BACKUP_BLOCK_MAX (2 << 20)
#define BACKUP_KEY_MAX 511

#define PIN_TABLE 'B'

/* No segment whose name is below its MDT's limit is swept; and none at all, until there are limits. */
struct pin {
	uint64_t id;
	int64_t taken; /* nanoseconds since 1970 */
	uint8_t mdts;  /* 0 until the backup is finished */
	uint64_t limits[MDTS_MAX];
};

static inline uint64_t pin_limit(const struct pin *p, unsigned mdt)
{
	return mdt < p->mdts ? p->limits[mdt] : UINT64_MAX;
}

struct backup_head {
	uint8_t fs_id[FS_ID_SIZE];
	char fs_name[FS_NAME_SIZE];
	struct pin pin;
	uint64_t next_ino;     /* the highest of any MDT, from its base */
	uint64_t epoch, batch; /* of the first MDT's last commit in it */
	uint64_t top_epoch;    /* the highest of any MDT */
};

enum backup_block_kind { BACKUP_HEAD = 1, BACKUP_ROWS, BACKUP_END };

struct backup_block {
	uint8_t kind;
	struct backup_head head; /* HEAD */
	struct slice rows;	 /* ROWS: a run of backup rows */
	uint64_t count;		 /* END: of all the rows */
};

void wire_pin(struct wire *w, struct pin *p);
void wire_backup_row(struct wire *w, struct slice *key, struct slice *value);

/* *crc runs on from block to block, and starts at 0. */
void backup_block_append(struct buf *out, struct backup_block *b, uint32_t *crc);
/* How many bytes follow that head, or -EBADMSG. */
int backup_block_length(const uint8_t head[BACKUP_BLOCK_HEAD]);
/* bytes are the head and what follows it, and *out points into them. 0, -EBADMSG or -EPROTONOSUPPORT. */
int backup_block_decode(struct slice bytes, uint32_t *crc, struct backup_block *out);

#include "format/backup.h"

#include "base/hash.h"

#include <errno.h>
#include <string.h>

#define PIN_VERSION 1

struct block_head {
	uint32_t length, crc;
};

void wire_pin(struct wire *w, struct pin *p)
{
	uint8_t version = PIN_VERSION;

	wire_u8(w, &version);
	wire_u64(w, &p->id);
	wire_i64(w, &p->taken);
	wire_u8(w, &p->mdts);
	wire_require(w, p->mdts <= MDTS_MAX);
	for (unsigned i = 0; i < p->mdts && !w->bad; i++)
		wire_u64(w, &p->limits[i]);
	wire_require(w, version == PIN_VERSION && p->taken >= 0);
}

void wire_backup_row(struct wire *w, struct slice *key, struct slice *value)
{
	wire_slice(w, key, BACKUP_KEY_MAX);
	wire_slice(w, value, BACKUP_BLOCK_MAX);
	wire_require(w, key->len > 0);
}

static void wire_block(struct wire *w, struct backup_block *b, uint32_t *version)
{
	wire_u8(w, &b->kind);
	switch (b->kind) {
	case BACKUP_HEAD:
		wire_u32(w, version);
		wire_raw(w, b->head.fs_id, sizeof(b->head.fs_id));
		wire_text(w, b->head.fs_name, sizeof(b->head.fs_name));
		wire_pin(w, &b->head.pin);
		wire_u64(w, &b->head.next_ino);
		wire_u64(w, &b->head.epoch);
		wire_u64(w, &b->head.batch);
		wire_u64(w, &b->head.top_epoch);
		wire_require(w, *version == BACKUP_VERSION && b->head.pin.mdts &&
					fs_name_valid(b->head.fs_name));
		break;
	case BACKUP_ROWS:
		wire_slice(w, &b->rows, BACKUP_BLOCK_MAX);
		break;
	case BACKUP_END:
		wire_u64(w, &b->count);
		break;
	default:
		wire_require(w, false);
	}
}

void backup_block_append(struct buf *out, struct backup_block *b, uint32_t *crc)
{
	struct wire w = wire_writer(out);
	uint32_t version = BACKUP_VERSION;
	struct block_head head;
	size_t start = out->len + sizeof(head);

	buf_extend(out, sizeof(head));
	wire_block(&w, b, &version);
	head.length = (uint32_t)(out->len - start);
	head.crc = *crc = hash_crc32c(*crc, out->data + start, head.length);
	memcpy(out->data + start - sizeof(head), &head, sizeof(head));
}

int backup_block_length(const uint8_t head[BACKUP_BLOCK_HEAD])
{
	struct block_head h;

	memcpy(&h, head, sizeof(h));
	return h.length > BACKUP_BLOCK_MAX ? -EBADMSG : (int)h.length;
}

int backup_block_decode(struct slice bytes, uint32_t *crc, struct backup_block *out)
{
	uint32_t version = BACKUP_VERSION;
	struct block_head head;

	if (bytes.len < sizeof(head))
		return -EBADMSG;
	memcpy(&head, bytes.data, sizeof(head));
	struct wire w = wire_reader((struct slice){bytes.data + sizeof(head), bytes.len - sizeof(head)});

	if (head.length != w.left || head.crc != (*crc = hash_crc32c(*crc, w.pos, w.left)))
		return -EBADMSG;
	*out = (struct backup_block){0};
	wire_block(&w, out, &version);
	return version > BACKUP_VERSION ? -EPROTONOSUPPORT : wire_end(&w);
}

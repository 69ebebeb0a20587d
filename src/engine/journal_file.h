/* journal_file.h: the journal's file and its records. See docs/formats/engine.md. */
#pragma once

#include "engine/overlay.h"

#define JOURNAL_FILE "journal"
#define JOURNAL_SIZE (4U << 20)
#define JOURNAL_BLOCK 4096U
#define JOURNAL_RECORD_MAX (256U << 10)

/* The bytes that a batch takes in the file, in whole blocks. */
size_t journal_record_size(const struct engine_batch *batch);
/* Fills that many bytes of out, for a record that will lie at offset. */
void journal_record_encode(const struct engine_batch *batch, uint64_t cycle, uint32_t offset, uint8_t *out);
/* Adds the cycle's batches in image to o. -EBADMSG if one is damaged and a later one is sound. */
int journal_replay(struct slice image, uint64_t cycle, struct overlay *o);

/* Makes the file if need be, durably and at full size. Returns a descriptor on which a write, of
 * whole and aligned blocks, is durable when it returns. */
int journal_file_open(int dirfd);

/* span.h: runs of blocks in a segment's frames. A list of them is a buf of struct span. */
#pragma once

#include "format/piece.h"

#define FRAME_BLOCKS_MAX (FRAME_PAYLOAD_MAX / FRAME_BLOCK)

struct span {
	struct frame_ref frame;
	uint32_t first, count;
};

static inline struct span *spans_first(const struct buf *list)
{
	return (struct span *)(void *)list->data;
}

static inline size_t spans_count(const struct buf *list)
{
	return list->len / sizeof(struct span);
}

/* The blocks that a PIECE_SEGMENT touches. */
struct span span_of_piece(const struct piece *p);
/* Appends it, or lengthens the last. */
void spans_add(struct buf *list, struct span s);
/* Sorts a list of one segment's spans, and joins those that touch. */
void spans_tidy(struct buf *list);
/* Whether s shares a block with a tidy list. */
bool spans_overlap(const struct buf *list, struct span s);
/* How many of count tidy spans, which is not 0, are in the frame of the first. */
size_t spans_in_frame(const struct span *spans, size_t count);
uint64_t spans_blocks(const struct span *spans, size_t count);
/* A tidy list of one segment's spans. A decoded one must be freed, even if the reader went bad. */
void wire_spans(struct wire *w, struct buf *list);

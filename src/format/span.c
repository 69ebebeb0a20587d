#include "format/span.h"

#include "base/mem.h"

struct span span_of_piece(const struct piece *p)
{
	return (struct span){p->frame, piece_first_block(p), piece_end_block(p) - piece_first_block(p)};
}

static bool same_frame(const struct span *a, const struct span *b)
{
	return a->frame.offset == b->frame.offset && a->frame.length == b->frame.length;
}

/* Lengthens a over b, if that starts in it or at its end. */
static bool join(struct span *a, const struct span *b)
{
	if (!same_frame(a, b) || b->first < a->first || b->first > a->first + a->count)
		return false;
	a->count = MAX(a->count, b->first + b->count - a->first);
	return true;
}

void spans_add(struct buf *list, struct span s)
{
	if (!list->len || !join(&spans_first(list)[spans_count(list) - 1], &s))
		buf_append(list, &s, sizeof(s));
}

static int compare_frames(const struct span *a, const struct span *b)
{
	if (a->frame.offset != b->frame.offset)
		return a->frame.offset < b->frame.offset ? -1 : 1;
	return (a->frame.length > b->frame.length) - (a->frame.length < b->frame.length);
}

static int compare_starts(const void *left, const void *right)
{
	const struct span *a = left, *b = right;

	return same_frame(a, b) ? (a->first > b->first) - (a->first < b->first) : compare_frames(a, b);
}

void spans_tidy(struct buf *list)
{
	struct span *all = spans_first(list);
	size_t count = spans_count(list), kept = 1;

	if (count == 0)
		return;
	qsort(all, count, sizeof(*all), compare_starts);
	for (size_t i = 1; i < count; i++)
		if (!join(&all[kept - 1], &all[i]))
			all[kept++] = all[i];
	list->len = kept * sizeof(*all);
}

/* 0 if they share a block. */
static int compare_extents(const void *left, const void *right)
{
	const struct span *a = left, *b = right;

	if (!same_frame(a, b))
		return compare_frames(a, b);
	return (a->first >= b->first + b->count) - (b->first >= a->first + a->count);
}

bool spans_overlap(const struct buf *list, struct span s)
{
	return list->len && bsearch(&s, list->data, spans_count(list), sizeof(s), compare_extents);
}

size_t spans_in_frame(const struct span *spans, size_t count)
{
	size_t n = 1;

	while (n < count && same_frame(spans, &spans[n]))
		n++;
	return n;
}

uint64_t spans_blocks(const struct span *spans, size_t count)
{
	uint64_t blocks = 0;

	for (size_t i = 0; i < count; i++)
		blocks += spans[i].count;
	return blocks;
}

void wire_spans(struct wire *w, struct buf *list)
{
	uint32_t count = (uint32_t)spans_count(list);
	struct span last = {0};

	wire_u32(w, &count);
	wire_require(w, count <= SEGMENT_MAX / FRAME_BLOCK);
	if (!w->out)
		list->len = 0;
	for (uint32_t i = 0; i < count && !w->bad; i++) {
		struct span s = w->out ? spans_first(list)[i] : (struct span){0};

		wire_frame_ref(w, &s.frame);
		wire_u32(w, &s.first);
		wire_u32(w, &s.count);
		wire_require(w, s.count > 0 && (uint64_t)s.first + s.count <= frame_blocks(s.frame.length));
		wire_require(w, i == 0 || (s.frame.segment == last.frame.segment &&
					   compare_extents(&last, &s) < 0));
		if (!w->out && !w->bad)
			buf_append(list, &s, sizeof(s));
		last = s;
	}
}

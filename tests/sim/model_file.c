/* One file's size and contents, in words. */
#include "client/files.h"
#include "sim/model.h"

#include <string.h>

#define STRETCHES_MAX 176

struct file {
	uint64_t size;
	/* stat asks writers for the size, so it may show writes that they then die with. */
	uint64_t promised;
	int64_t promised_until;
	uint64_t count;
	struct stretch stretches[STRETCHES_MAX]; /* in order; the last ends at size */
};

static size_t used(const void *state)
{
	const struct file *f = state;

	return offsetof(struct file, stretches) + f->count * sizeof(struct stretch);
}

static void add(struct file *f, uint64_t end, uint64_t origin)
{
	if (end <= f->size)
		return;
	if (f->count == STRETCHES_MAX)
		sim_fail("a file has too many pieces for the model");
	if (!f->count || f->stretches[f->count - 1].origin != origin)
		f->count++;
	f->stretches[f->count - 1] = (struct stretch){end, origin};
	f->size = end;
}

static void resize(struct file *f, uint64_t size)
{
	while (f->count && (f->count > 1 ? f->stretches[f->count - 2].end : 0) >= size)
		f->stretches[--f->count] = (struct stretch){0};
	if (f->count)
		f->stretches[f->count - 1].end = MIN(size, f->stretches[f->count - 1].end);
	f->size = MIN(f->size, size);
	add(f, size, 0);
}

static void put(struct file *f, uint64_t start, uint64_t end, uint64_t origin)
{
	struct file old;

	memcpy(&old, f, used(f));
	resize(f, start);
	add(f, end, origin);
	for (size_t i = 0; i < old.count; i++)
		add(f, old.stretches[i].end, old.stretches[i].origin);
}

static bool size_agrees(const struct file *f, const struct op *op)
{
	uint64_t size = op->length / WORD_SIZE;

	if (op->at_most)
		return f->size <= size;
	return size == f->size || (size > f->size && size <= f->promised && op->begin < f->promised_until);
}

/* Writers of ranges are asked at different moments, so one's end may be told after another has passed it. */
static bool end_of_overlapping_write(const struct op *op)
{
	for (const struct op *w = ops; w < ops + op_count; w++)
		if (w->kind == OP_WRITE && w->object == op->object && !w->append && op_changes(w) &&
		    w->begin < op->end && w->end > op->begin && w->offset + w->length == op->length)
			return true;
	return false;
}

static void observe(const void *state, const struct op *op, struct progress *p)
{
	const struct file *f = state;
	const struct stretch *is = f->stretches, *seen = op->seen;
	uint64_t start = op->offset / WORD_SIZE, at = start + p->done, end = start + op->length / WORD_SIZE;

	if (op->kind == OP_SIZE) {
		bool passed = p->done && f->size > op->length / WORD_SIZE;

		p->finished = size_agrees(f, op) || (passed && end_of_overlapping_write(op));
		p->done |= f->size < op->length / WORD_SIZE;
		return;
	}
	while (at < MIN(end, f->size)) {
		while (is->end <= at)
			is++;
		while (seen->end <= at)
			seen++;
		if (is->origin != seen->origin && is->origin != ANY_ORIGIN)
			break;
		at = MIN(is->end, seen->end);
	}
	p->done = at - start;
	p->finished = at == end;
}

static uint64_t start_of(const struct file *f, const struct op *op, const struct progress *p)
{
	return !op->append ? op->offset / WORD_SIZE : p->done ? p->start : f->size;
}

static uint64_t origin_of(const struct op *op, uint64_t start)
{
	return ((uint64_t)op->number << 32) - start;
}

static void allocate(struct file *f, uint64_t start, uint64_t end, unsigned flags)
{
	if (flags & ALLOCATE_KEEP_SIZE)
		end = MIN(end, f->size);
	if ((flags & ALLOCATE_ZERO) && start < end)
		put(f, start, end, 0);
	add(f, end, 0);
}

static void put_clone(struct file *f, const struct op *op, uint64_t start, uint64_t end)
{
	for (const struct stretch *s = op->seen; start < end; s++) {
		if (s->end > start)
			put(f, start, MIN(s->end, end), s->origin);
		start = MAX(start, s->end);
	}
}

static bool change(void *state, const struct op *op, struct progress *p, uint32_t stop)
{
	struct file *f = state;
	uint64_t words = op->length / WORD_SIZE, start = start_of(f, op, p);
	uint64_t done = stop ? p->done + stop : words;

	if (op->kind == OP_TRUNCATE)
		resize(f, words);
	else if (op->kind == OP_ALLOCATE)
		allocate(f, start, start + words, op->flags);
	else if (op->kind == OP_CLONE)
		put_clone(f, op, start + p->done, start + done);
	else if (op->append && f->size != start + p->done)
		return false; /* something has come between its parts */
	else
		put(f, start + p->done, start + done, origin_of(op, start));
	*p = (struct progress){done, start, done == words};
	return true;
}

/* The least position above floor at which other saw the file, or the write of this origin, end. */
static uint64_t edge_seen(const struct file *f, const struct op *other, uint64_t origin, uint64_t floor)
{
	uint64_t best = UINT64_MAX;

	if (other->kind == OP_SIZE && other->length / WORD_SIZE > MAX(floor, f->size))
		best = other->length / WORD_SIZE;
	for (const struct stretch *s = other->seen; s < other->seen + other->seen_count; s++) {
		uint64_t began = (uint32_t)-s->origin; /* another write, which may have been an append */

		if ((s->origin == origin || origin == ANY_ORIGIN) && s->end > floor)
			best = MIN(best, s->end);
		if (s->origin != origin && began > MAX(floor, f->size))
			best = MIN(best, began);
	}
	return best;
}

/* Where an append began, if the next size that anybody saw is its end. */
static uint64_t append_edge(const struct op *append, uint64_t floor)
{
	for (const struct op *size = append; size < ops + op_count; size++) {
		if (size->kind != OP_SIZE || size->object != append->object || size->begin < append->end)
			continue;
		uint64_t began = (size->length - MIN(size->length, append->length)) / WORD_SIZE;

		return began > floor ? began : UINT64_MAX;
	}
	return UINT64_MAX;
}

/* How far the write of this origin must have got, from what other lives saw after it had ended. */
static uint64_t reach(const struct op *op, uint64_t origin)
{
	uint64_t end = 0;

	for (const struct op *other = ops; other < ops + op_count; other++)
		for (const struct stretch *s = other->seen; s < other->seen + other->seen_count; s++)
			if (s->origin == origin && other->begin > op->end && other->life != op->life &&
			    other->kind == OP_READ)
				end = MAX(end, s->end);
	return end;
}

/* Only a call that overlaps a write or a clone can see it half done, unless the other half is lost. */
static uint32_t next_stop(const void *state, const struct op *op, const struct progress *p, uint32_t after)
{
	uint64_t start = start_of(state, op, p), from = start + p->done, end = start + op->length / WORD_SIZE;
	uint64_t origin = op->kind == OP_CLONE ? ANY_ORIGIN : origin_of(op, start), best = end;

	if (op->whole || (op->kind != OP_WRITE && op->kind != OP_CLONE))
		return 0;
	bool losable = lives[op->life].lost && !op->durable;
	uint64_t reached = losable ? reach(op, origin) : 0, late_floor = reached ? reached - 1 : 0;

	for (const struct op *other = ops; other < ops + op_count; other++) {
		bool later = other->begin > op->end;

		if (other->object != op->object || other->end < op->begin || (later && !losable))
			continue;
		uint64_t floor = MAX(from + after, later ? late_floor : 0);

		best = MIN(best, edge_seen(state, other, origin, floor));
		if (losable && other != op && other->kind == OP_WRITE && other->append)
			best = MIN(best, append_edge(other, MAX(floor, ((const struct file *)state)->size)));
	}
	return best < end ? best - from : 0;
}

static void lose(void *state, const struct op *op, const struct progress *p, unsigned life)
{
	struct file *f = state;
	uint64_t words = op->length / WORD_SIZE;

	if (op->kind != OP_WRITE)
		return;
	f->promised = op->append ? MAX(f->promised, f->size) + words - p->done
				 : MAX(f->promised, op->offset / WORD_SIZE + words);
	f->promised_until = MAX(f->promised_until, lives[life].silenced);
}

const struct model file_model = {sizeof(struct file), observe, change, next_stop, lose, used};

/*
 * A test of linearizability: a depth-first search, with a memo, for an order of the calls in which each
 * takes effect between its beginning and its end, and gets from the model the result that it had.
 *
 * A life that was lost may lose changes that no sync covered, but only a tail of each MDT's: once one
 * is left out, so is each there that began after it had ended. What that life saw from then on proves
 * nothing.
 */
#include "base/hash.h"
#include "base/table.h"
#include "sim/model.h"

#include <stdio.h>
#include <string.h>

#define VISITS_MAX 10000000
#define CONTEXT_CALLS 12

struct step {
	size_t call;
	struct progress before;
};

struct search {
	const struct model *model;
	const struct op **calls; /* by beginning */
	struct progress *progress;
	size_t count;
	uint64_t progress_hash;
	int64_t last_kept[LIVES_MAX][MDTS]; /* when the latest change that each life cannot have lost began */
	struct buf trail;		    /* of steps, to take them back */
	struct table visited;
	size_t visits;		   /* repeats too, which can be most of the work */
	const struct op *furthest; /* the latest call that has stood in the way */
	const struct op *lossless; /* the same, among orders in which nothing is lost */
};

struct position {
	size_t first;		       /* every call before it has finished */
	uint64_t has_lost;	       /* a bit for each life */
	uint32_t cut[LIVES_MAX][MDTS]; /* of those that it lost, the call that ended first, plus 1; or 0 */
	uint64_t state[];
};

static size_t position_size(const struct search *s)
{
	return sizeof(struct position) + s->model->state_size;
}

static void set_progress(struct search *s, size_t i, struct progress p)
{
	s->progress_hash ^= hash_keyed(i, &s->progress[i], sizeof(p)) ^ hash_keyed(i, &p, sizeof(p));
	s->progress[i] = p;
}

static void advance(struct search *s, size_t i, struct progress p)
{
	buf_append(&s->trail, &(struct step){i, s->progress[i]}, sizeof(struct step));
	set_progress(s, i, p.finished ? (struct progress){.finished = true} : p);
}

static void take_back(struct search *s, size_t mark)
{
	while (s->trail.len > mark) {
		struct step step;

		s->trail.len -= sizeof(step);
		memcpy(&step, s->trail.data + s->trail.len, sizeof(step));
		set_progress(s, step.call, step.before);
	}
}

/* The unfinished call that ends first. Only those that begin before then can come next. */
static const struct op *most_urgent(const struct search *s, struct position *at)
{
	const struct op *urgent = NULL;

	while (at->first < s->count && s->progress[at->first].finished)
		at->first++;
	for (size_t i = at->first; i < s->count && (!urgent || s->calls[i]->begin < urgent->end); i++)
		if (!s->progress[i].finished && (!urgent || s->calls[i]->end < urgent->end))
			urgent = s->calls[i];
	return urgent;
}

static bool past_cut(const struct position *at, const struct op *op)
{
	uint32_t cut = at->cut[op->last_life][op->mdt];

	return cut && op->begin > ops[cut - 1].end;
}

/* Looking changes nothing, so it is never wrong to let a call see what it saw as early as it can. */
static const struct op *observe_all(struct search *s, struct position *at)
{
	for (const struct op *urgent = most_urgent(s, at), *before = NULL;; urgent = most_urgent(s, at)) {
		if (!urgent || urgent == before)
			return urgent;
		before = urgent;
		for (size_t i = at->first; i < s->count && s->calls[i]->begin < urgent->end; i++) {
			const struct op *op = s->calls[i];
			struct progress p = s->progress[i];

			if (p.finished || op_changes(op))
				continue;
			if ((at->has_lost >> op->life | at->has_lost >> op->last_life) & 1)
				p.finished = true;
			else
				s->model->observe(at->state, op, &p);
			if (memcmp(&p, &s->progress[i], sizeof(p)) != 0)
				advance(s, i, p);
		}
	}
}

static bool first_visit(struct search *s, const struct position *at)
{
	size_t used = s->model->used ? s->model->used(at->state) : s->model->state_size;
	uint64_t hash = hash_keyed(s->progress_hash, at, sizeof(*at) + used);

	if (table_find(&s->visited, hash))
		return false;
	table_add(&s->visited, mem_alloc(sizeof(struct table_link)), hash);
	return true;
}

static bool explore(struct search *s, struct position *at);

/* Tries call i next: lost with that life if lost_in is not 0, and otherwise made, up to stop. */
static bool try_move(struct search *s, const struct position *from, size_t i, uint32_t stop, unsigned lost_in)
{
	struct position *at = mem_copy(from, position_size(s));
	const struct op *op = s->calls[i];
	struct progress p = s->progress[i];
	size_t mark = s->trail.len;
	bool found = false;

	if (lost_in) {
		uint32_t *cut = &at->cut[lost_in][op->mdt];

		if (s->model->lose)
			s->model->lose(at->state, op, &p, lost_in);
		if (!*cut || op->end < ops[*cut - 1].end)
			*cut = (uint32_t)(op - ops) + 1;
		at->has_lost |= 1ULL << lost_in;
		p.finished = true;
	}
	if (lost_in || s->model->change(at->state, op, &p, stop)) {
		advance(s, i, p);
		found = explore(s, at);
	}
	take_back(s, mark);
	free(at);
	return found;
}

static bool try_whole(struct search *s, const struct position *at, size_t i)
{
	return !past_cut(at, s->calls[i]) && try_move(s, at, i, 0, 0);
}

static bool try_part(struct search *s, const struct position *at, size_t i)
{
	if (!s->model->next_stop || past_cut(at, s->calls[i]))
		return false;
	for (uint32_t stop = 0; (stop = s->model->next_stop(at->state, s->calls[i], &s->progress[i], stop));)
		if (try_move(s, at, i, stop, 0))
			return true;
	return false;
}

static bool may_lose(const struct search *s, const struct op *op, unsigned life)
{
	return lives[life].lost && op->end >= s->last_kept[life][op->mdt];
}

static bool try_loss(struct search *s, const struct position *at, size_t i)
{
	const struct op *op = s->calls[i];

	if (op->durable || (op->witnessed && !s->progress[i].done))
		return false;
	return (may_lose(s, op, op->life) && try_move(s, at, i, 0, op->life)) ||
	       (op->last_life != op->life && may_lose(s, op, op->last_life) &&
		try_move(s, at, i, 0, op->last_life));
}

/* It must be lost, and when makes no difference. Where an append would have gone does depend on that. */
static bool doomed(const struct position *at, const struct op *op)
{
	return op_changes(op) && past_cut(at, op) && op->life == op->last_life && !op->append;
}

static bool explore(struct search *s, struct position *at)
{
	static bool (*const moves[])(struct search *, const struct position *, size_t) = {try_whole, try_loss,
											  try_part};
	const struct op *urgent = observe_all(s, at);

	if (!urgent)
		return true;
	if (!s->furthest || urgent->end > s->furthest->end)
		s->furthest = urgent;
	if (!at->has_lost && (!s->lossless || urgent->end > s->lossless->end))
		s->lossless = urgent;
	if (++s->visits == VISITS_MAX) {
		fprintf(stderr, "the search gave up at %s\n", op_describe(s->furthest));
		tally->count[UNDECIDED]++;
		return true;
	}
	if (!first_visit(s, at))
		return false;
	for (size_t i = at->first; i < s->count && s->calls[i]->begin < urgent->end; i++)
		if (!s->progress[i].finished && doomed(at, s->calls[i]))
			return try_loss(s, at, i);
	/* The call that ends first is the likeliest to have come first. */
	for (size_t move = 0; move < 2 * COUNT_OF(moves); move++)
		for (size_t i = at->first; i < s->count && s->calls[i]->begin < urgent->end; i++)
			if (!s->progress[i].finished && op_changes(s->calls[i]) &&
			    (s->calls[i] == urgent) == (move % 2 == 0) && moves[move / 2](s, at, i))
				return true;
	return false;
}

static int compare_beginnings(const void *a, const void *b)
{
	const struct op *x = *(const struct op *const *)a, *y = *(const struct op *const *)b;

	return x->begin != y->begin ? (x->begin > y->begin ? 1 : -1) : (x > y) - (x < y);
}

static void report(const struct search *s)
{
	size_t end = 0, start;

	while (end < s->count && s->calls[end]->begin < s->furthest->end)
		end++;
	start = end;
	for (unsigned shown = 0; start > 0 && shown < CONTEXT_CALLS;)
		shown += op_changes(s->calls[--start]);
	for (size_t i = start; i < end; i++)
		if (op_changes(s->calls[i]))
			fprintf(stderr, "  after %s\n", op_describe(s->calls[i]));
	if (s->lossless != s->furthest)
		fprintf(stderr, "  only a loss explains %s\n", op_describe(s->lossless));
	sim_fail("nothing explains %s", op_describe(s->furthest));
}

static void note_kept(struct search *s, const struct op *op)
{
	int64_t *last = &s->last_kept[op->last_life][op->mdt];

	*last = MAX(*last, op->begin);
}

void search_check(const struct model *model, unsigned subject)
{
	struct search s = {.model = model, .calls = mem_resize(NULL, op_count, sizeof(struct op *))};

	for (const struct op *op = ops; op < ops + op_count; op++)
		if (op->kind < OP_LOCK && !op->ignored && op_subject(op) == subject)
			s.calls[s.count++] = op;
	for (size_t i = 0; i < s.count; i++)
		if (s.calls[i]->durable || s.calls[i]->witnessed)
			note_kept(&s, s.calls[i]);
	qsort(s.calls, s.count, sizeof(struct op *), compare_beginnings);
	s.progress = mem_zalloc(s.count * sizeof(*s.progress));
	struct position *start = mem_zalloc(position_size(&s));

	if (!explore(&s, start))
		report(&s);
	free(start);
	free(s.progress);
	free(s.calls);
	buf_free(&s.trail);
}

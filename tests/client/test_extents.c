#include "client/extents.h"
#include "client/runs.h"
#include "support/dice.h"
#include "support/unit.h"

#define SPAN 128
#define STEPS 60

/* For each byte, the step that last put something there, or NULL. */
struct put {
	enum { PUT_HOLE, PUT_SEGMENT, PUT_INLINE, PUT_RUN, PUT_KINDS } kind;
	unsigned number, start, end;
	struct run run;
};

static uint8_t inline_byte(const struct put *p, uint64_t offset)
{
	return (uint8_t)(p->number * 31 + offset);
}

static void apply(struct client *c, struct tree *t, struct put *p)
{
	struct located_piece where = {.piece = {.offset = p->start, .length = p->end - p->start}};
	uint8_t *bytes = mem_alloc(SPAN); /* freed below, since a piece must be copied */

	for (unsigned at = p->start; at < p->end; at++)
		bytes[at - p->start] = inline_byte(p, at);
	where.piece.kind = p->kind == PUT_INLINE ? PIECE_INLINE : PIECE_SEGMENT;
	where.piece.data = p->kind == PUT_INLINE ? bytes : NULL;
	where.piece.frame.segment = p->number;
	if (p->kind == PUT_HOLE)
		extents_put_hole(c, t, p->start, p->end);
	else if (p->kind == PUT_RUN)
		extents_put_run(c, t, &p->run, p->start, p->end);
	else
		extents_put_piece(c, t, &where);
	memset(bytes, 0, SPAN);
	free(bytes);
}

static void check_byte(const struct extent *e, const struct put *p, uint64_t at)
{
	assert_true(p->start <= e->start && e->start <= at && at < e->end && e->end <= p->end);
	assert_int_equal(e->kind, p->kind == PUT_HOLE  ? EXTENT_HOLE
				  : p->kind == PUT_RUN ? EXTENT_RUN
						       : EXTENT_PIECE);
	assert_ptr_equal(e->run, p->kind == PUT_RUN ? &p->run : NULL);
	if (e->kind != EXTENT_PIECE)
		return;
	const struct piece *whole = &e->located->piece;

	assert_true(whole->offset == p->start && piece_end(whole) == p->end);
	assert_int_equal(whole->frame.segment, p->number);
	if (p->kind == PUT_INLINE)
		assert_int_equal(whole->data[at - whole->offset], inline_byte(p, at));
}

static void check_same(const struct client *c, const struct tree *t, struct put *const *model)
{
	const struct extent *next = NULL;
	size_t count = 0, bytes = 0;

	for (unsigned at = SPAN; at-- > 0;) {
		const struct extent *e = extent_at(t, at);

		assert_int_equal(e != NULL, model[at] != NULL);
		if (e && model[at])
			check_byte(e, model[at], at);
		if (e && e != next) {
			count++;
			bytes += e->size;
			next = e;
		}
		assert_ptr_equal(extent_from(t, at), next);
	}
	assert_int_equal(t->count, count);
	assert_int_equal(c->cache_bytes, bytes);
}

static void each_byte_shows_what_was_last_put_there(void **state)
{
	static struct client c;
	struct dice dice = dice_new();
	struct tree t = {0};

	(void)state;
	for (int round = 0; round < 100; round++) {
		struct put puts[STEPS], *model[SPAN] = {0};

		check_same(&c, &t, model);
		for (unsigned i = 0; i < STEPS; i++) {
			struct put *p = &puts[i], *old = &puts[dice_roll(&dice, i + 1)];

			*p = (struct put){.kind = dice_roll(&dice, PUT_KINDS), .number = i};
			p->start = dice_roll(&dice, SPAN);
			p->end = p->start + 1 + dice_roll(&dice, MIN(SPAN - p->start, i % 4 ? 8 : 60));
			apply(&c, &t, p);
			for (unsigned at = p->start; at < p->end; at++)
				model[at] = p;
			check_same(&c, &t, model);
			if (old->kind != PUT_RUN)
				continue;
			extents_remove_run(&c, &t, &old->run, old->start, old->end);
			for (unsigned at = 0; at < SPAN; at++)
				model[at] = model[at] == old ? NULL : model[at];
			check_same(&c, &t, model);
		}
		extents_clear(&c, &t);
	}
}

static void an_empty_hole_cuts_nothing(void **state)
{
	static struct client c;
	struct tree t = {0};

	(void)state;
	extents_put_hole(&c, &t, 0, FILE_SIZE_MAX);
	extents_put_hole(&c, &t, 5, 5);
	assert_int_equal(t.count, 1);
	assert_non_null(extent_at(&t, FILE_SIZE_MAX - 1));
	assert_null(extent_from(&t, FILE_SIZE_MAX));
	extents_clear(&c, &t);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_byte_shows_what_was_last_put_there),
		cmocka_unit_test(an_empty_hole_cuts_nothing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

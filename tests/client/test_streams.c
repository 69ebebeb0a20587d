#include "base/mem.h"
#include "client/streams.h"
#include "support/dice.h"
#include "support/unit.h"

#include <stdbool.h>

#define WINDOW (6 * MIB)
#define PAGE (4 * KIB)
#define FORECASTS_MAX 4096

/* Plays the part of read-ahead, and keeps score. */
struct reader {
	struct streams streams;
	struct {
		uint64_t start, end;
	} fetched[FORECASTS_MAX];
	unsigned count, misses;
	uint64_t bytes_fetched, bytes_read;
};

static bool was_fetched(const struct reader *r, uint64_t start, uint64_t end)
{
	for (unsigned i = 0; i < r->count && start < end; i++)
		if (r->fetched[i].start <= start && start < r->fetched[i].end)
			start = r->fetched[i].end;
	return start >= end;
}

static void take(struct reader *r, uint64_t offset, uint64_t length)
{
	r->misses += !was_fetched(r, offset, offset + length);
	r->bytes_read += length;
	struct forecast f = streams_note(&r->streams, offset, (uint32_t)length, WINDOW);

	for (unsigned i = 0; i < f.count; i++, f.start += f.stride) {
		assert_true(r->count < FORECASTS_MAX);
		r->fetched[r->count].start = (uint64_t)f.start;
		r->fetched[r->count++].end = (uint64_t)f.start + f.length;
		r->bytes_fetched += f.length;
	}
	if (f.fetched)
		*f.fetched = (uint64_t)f.start + f.length;
}

static void take_pages(struct reader *r, uint64_t offset, uint64_t length)
{
	uint64_t start = offset / PAGE * PAGE;

	take(r, start, ROUND_UP(offset + length, PAGE) - start);
}

static void a_sequential_reader_is_fetched_for_once(void **state)
{
	static struct reader r;

	(void)state;
	for (uint64_t i = 0; i < 200; i++)
		take(&r, (i < 4 ? i : i ^ 1) * MIB, MIB); /* pairs arrive the wrong way round */
	assert_in_range(r.misses, 1, 3);
	assert_in_range(r.bytes_fetched, 190 * MIB, 200 * MIB + WINDOW);
}

static void threads_that_share_a_handle_each_have_a_stream(void **state)
{
	static struct reader r;

	(void)state;
	for (uint64_t i = 0; i < 50; i++)
		for (uint64_t thread = 0; thread < 12; thread++)
			take(&r, thread * GIB + i * 256 * KIB, 256 * KIB);
	assert_in_range(r.misses, 4, 12 * 4);
}

static void strides_are_followed_either_way_though_rounded_to_pages(void **state)
{
	static struct reader forward, backward;

	(void)state;
	for (uint64_t i = 0; i < 500; i++) {
		take_pages(&forward, i * 8 * 47008, 47008);
		take(&backward, GIB - i * MIB, 16 * KIB);
	}
	assert_in_range(forward.misses, 1, 10);
	assert_in_range(backward.misses, 1, 5);
	assert_true(forward.bytes_fetched < 2 * forward.bytes_read);
	assert_true(backward.bytes_fetched <= backward.bytes_read + 64 * (16 * KIB));
}

static void random_reads_fetch_nothing(void **state)
{
	static struct reader r;
	struct dice dice = dice_new();

	(void)state;
	for (int i = 0; i < 20000; i++)
		take(&r, dice_roll(&dice, 1 << 20) * PAGE, PAGE);
	assert_int_equal(r.bytes_fetched, 0);
}

static void bursts_from_here_and_there_are_not_overrun(void **state)
{
	static struct reader r;
	struct dice dice = dice_new();

	(void)state;
	for (int burst = 0; burst < 400; burst++) {
		uint64_t start = dice_roll(&dice, 1 << 30) * MIB;

		for (uint64_t i = 0; i < 4; i++)
			take(&r, start + i * MIB, MIB);
	}
	assert_in_range(r.bytes_fetched, r.bytes_read / 3, r.bytes_read * 6 / 10);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_sequential_reader_is_fetched_for_once),
		cmocka_unit_test(threads_that_share_a_handle_each_have_a_stream),
		cmocka_unit_test(strides_are_followed_either_way_though_rounded_to_pages),
		cmocka_unit_test(random_reads_fetch_nothing),
		cmocka_unit_test(bursts_from_here_and_there_are_not_overrun),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "client/stride.h"

#include "base/mem.h"

/* A wrong guess costs another writer one recall, so each reaches only about as far as the pattern has held.
 */
#define RECORDS_PER_STREAK 4
#define SEQUENTIAL_STEPS 8

static void begin_record(struct stride *s, uint64_t start)
{
	uint64_t distance = s->end && start > s->end ? start - s->start : 0;

	s->streak = distance && distance == s->distance ? MIN(s->streak + 1, FORECAST_MAX) : 0;
	s->distance = distance;
	s->length = s->end - s->start;
	s->start = start;
}

struct write_forecast stride_note(struct stride *s, uint64_t start, uint64_t end)
{
	struct write_forecast f = {0};

	if (start != s->end)
		begin_record(s, start);
	s->end = end;
	uint64_t written = end - s->start;

	if (s->streak && written <= s->length) {
		f = (struct write_forecast){s->start, s->length, s->distance,
					    MIN(RECORDS_PER_STREAK * s->streak, FORECAST_MAX)};
	} else if (start > s->start && written / 2 > s->length) {
		uint64_t step = written / SEQUENTIAL_STEPS + 1;

		f = (struct write_forecast){end, step, step, SEQUENTIAL_STEPS};
	}
	return forecast_valid(&f) ? f : (struct write_forecast){0};
}

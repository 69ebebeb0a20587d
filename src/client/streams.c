#include "client/streams.h"

#include "base/mem.h"

#define STREAK_MIN (128 * KIB)
/* Until the window spans a stripe on every server, some links are idle. So it opens faster from here on. */
#define STREAK_LONG (4 * MIB)
#define LONG_GAIN 4
/* The front's threads hand us one stream's large reads out of order, by up to this much. */
#define DISORDER (8 * MIB)
#define LARGE_READ (64 * KIB)
/* The front rounds reads to pages, so an even stride looks uneven. */
#define SLOP (4 * KIB)
#define STEPS_MIN 3
#define RECORDS_AHEAD_MAX 64U
#define STRIDE_MAX (1024 * GIB)

static uint64_t distance(uint64_t a, uint64_t b)
{
	return a > b ? a - b : b - a;
}

static bool continues(const struct stream *s, uint64_t offset, uint32_t length)
{
	if (offset == s->next)
		return true;
	/* Gaps that stay are no disorder. */
	return length >= LARGE_READ && distance(offset, s->next) <= MIN(DISORDER, 2 * s->streak) &&
	       s->next - s->first <= s->length + s->streak + DISORDER;
}

/* Where the read this many steps after the latest will begin. */
static int64_t step_ahead(const struct stream *s, unsigned steps)
{
	int64_t span = (int64_t)s->last - (int64_t)s->first, taken = s->steps;

	return (int64_t)(s->last + (uint64_t)(span / taken * steps + span % taken * steps / taken));
}

static bool strides_to(const struct stream *s, uint64_t offset, uint32_t length)
{
	return s->steps && !s->streak && s->steps < UINT32_MAX && distance(length, s->length) <= SLOP &&
	       distance(offset, (uint64_t)step_ahead(s, 1)) <= SLOP && distance(offset, s->last) > length;
}

static struct forecast go_on(const struct streams *all, struct stream *s, uint64_t end, uint64_t window)
{
	s->next = MAX(s->next, end);
	s->fetched = s->steps ? s->next : MAX(s->fetched, s->next);
	s->steps = 0;
	uint64_t earned = s->streak < STREAK_LONG ? s->streak : LONG_GAIN * s->streak;
	uint64_t so_far = s->next - s->first, until = s->next + MIN(earned, window);

	/* A reader that takes bursts from here and there is not fetched for beyond its usual burst. */
	if (so_far <= all->habit)
		until = MIN(until, s->first + all->habit);
	if (s->streak < STREAK_MIN || until <= s->fetched)
		return (struct forecast){0};
	return (struct forecast){.start = (int64_t)s->fetched,
				 .length = until - s->fetched,
				 .count = 1,
				 .fetched = &s->fetched};
}

static struct forecast stride_on(struct stream *s, uint64_t window)
{
	uint64_t wanted = MIN(MIN(s->steps, RECORDS_AHEAD_MAX), window / s->length);
	uint64_t have = s->fetched > s->steps ? s->fetched - s->steps : 0;

	if (s->steps < STEPS_MIN || wanted == 0 || have > wanted / 2)
		return (struct forecast){0};
	int64_t span = (int64_t)s->last - (int64_t)s->first;
	uint64_t slop = s->uneven ? 2 * SLOP : 0;

	s->fetched = s->steps + wanted;
	return (struct forecast){.start = step_ahead(s, (unsigned)have + 1) - (int64_t)slop,
				 .stride = span / s->steps,
				 .length = s->length + 2 * slop,
				 .count = (unsigned)(wanted - have)};
}

static struct stream *begin(struct streams *all, uint64_t offset, uint32_t length)
{
	const struct stream before = all->all[all->latest];
	struct stream *s = all->all;

	for (struct stream *other = s; other < all->all + STREAMS_PER_HANDLE; other++)
		if (other->used < s->used)
			s = other;
	if (s->streak >= STREAK_MIN)
		all->habit = s->next - s->first;
	*s = (struct stream){.first = offset, .length = length};
	/* The read before this one may turn out to have been the first of a stride. */
	if (before.used && !before.streak && distance(offset, before.last) <= STRIDE_MAX) {
		s->first = before.last;
		s->steps = 1;
	}
	return s;
}

struct forecast streams_note(struct streams *all, uint64_t offset, uint32_t length, uint64_t window)
{
	struct stream *sequential = NULL, *strided = NULL;
	struct forecast f = {0};

	for (struct stream *s = all->all; s < all->all + STREAMS_PER_HANDLE && s->used; s++) {
		if (continues(s, offset, length) && (!sequential || s->streak > sequential->streak))
			sequential = s;
		if (strides_to(s, offset, length) && (!strided || s->steps > strided->steps))
			strided = s;
	}
	struct stream *s = sequential ? sequential : strided ? strided : begin(all, offset, length);

	if (sequential) {
		s->first = s->steps ? s->last : s->first;
		s->streak += length;
		f = go_on(all, s, offset + length, window);
	} else {
		s->next = offset + length;
	}
	if (!sequential && strided)
		s->uneven |= offset != (uint64_t)step_ahead(s, 1) || length != s->length;
	s->last = offset;
	if (!sequential && strided) {
		s->steps++;
		s->length = MAX(s->length, length);
		f = stride_on(s, window);
	}
	s->used = ++all->reads;
	all->latest = (unsigned)(s - all->all);
	return f;
}

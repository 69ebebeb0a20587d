/* Reading from whichever copy will answer soonest. */
#include "rpc/targets_internal.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#define SHUN_FOR (5 * SECOND)
/* A server is slow if a MiB takes this long, and that many times longer than from another. */
#define SLOW_COST (20 * MILLISECOND)
#define SLOW_COST_NEAR (250 * MILLISECOND) /* to be worth leaving the zone */
#define SLOW_FACTOR 4

enum standing { NEAR, FAR, SHUNNED, DOWN, GONE };

struct attempt {
	size_t index;
	uint8_t tried; /* a bit for each copy */
};

static enum standing standing_of(struct targets *t, uint32_t target)
{
	const struct target_mood *mood = targets_mood(t, target);
	struct peer *p = targets_route(t, target, 0);

	if (!p || !mood)
		return mood ? GONE : DOWN;
	if (peer_down(p))
		return DOWN;
	if (mood->shunned_until && clock_now() < mood->shunned_until)
		return SHUNNED;
	return mood->near ? NEAR : FAR;
}

static bool much_slower(struct targets *t, uint32_t target, uint32_t other, int64_t slow)
{
	struct peer *ours = targets_route(t, target, 0), *theirs = targets_route(t, other, 0);

	return ours && theirs && peer_cost(ours) > MAX(slow, SLOW_FACTOR * peer_cost(theirs));
}

/* Nobody else would notice that it is back. */
static void call_back(struct targets *t, uint32_t target)
{
	struct target_mood *mood = targets_mood(t, target);
	struct peer *p = targets_peer(t, target);

	if (p && mood && clock_now() >= mood->shunned_until) {
		mood->shunned_until = clock_now() + SECOND;
		links_prepare(t->links, p, 1);
	}
}

/* Aims r at the best copy that has not been tried. False if there is none. */
static bool aim(struct targets *t, struct target_read *r, uint8_t *tried)
{
	enum standing standing[COPIES_MAX];
	int best = -1, next = -1;

	for (int i = 0; i < r->copies.count; i++) {
		standing[i] = *tried >> i & 1 ? GONE : standing_of(t, r->copies.target[i]);
		if (standing[i] == DOWN)
			call_back(t, r->copies.target[i]);
		if (standing[i] == GONE)
			continue;
		if (best < 0 || standing[i] < standing[best]) {
			next = best;
			best = i;
		} else if (next < 0 || standing[i] < standing[next]) {
			next = i;
		}
	}
	if (best < 0)
		return false;
	r->hasty = next >= 0 && standing[next] <= FAR;
	if (r->hasty && much_slower(t, r->copies.target[best], r->copies.target[next],
				    standing[best] < standing[next] ? SLOW_COST_NEAR : SLOW_COST))
		best = next;
	r->target = r->copies.target[best];
	*tried |= 1U << best;
	return true;
}

static int hope(int result)
{
	static const int rising[] = {-ENOENT, -EBADMSG, -EIO, -EKEYEXPIRED, -EHOSTUNREACH, -ESHUTDOWN, 0};

	for (size_t i = 0; i < COUNT_OF(rising); i++)
		if (result == rising[i])
			return (int)i;
	return 1;
}

static void learn(struct targets *t, const struct target_read *r)
{
	struct target_mood *mood = targets_mood(t, r->target);

	if (mood && (r->result == -EHOSTUNREACH || r->result == -EIO))
		mood->shunned_until = clock_now() + SHUN_FOR;
}

static void report_rot(struct targets *t, const struct target_read *failed)
{
	if (failed->result == -EBADMSG && t->last_rotten != failed->frame.segment) {
		t->last_rotten = failed->frame.segment;
		log_warn("segment %" PRIx64
			 " fails its checksum on target %u, and was read from another copy; "
			 "sheen scrub mends it",
			 failed->frame.segment, failed->target);
	}
}

static void read_in_rounds(struct targets *t, struct target_read *reads, size_t count)
{
	struct attempt *attempts = mem_resize(NULL, count, sizeof(*attempts));
	struct target_read *round = mem_resize(NULL, count, sizeof(*round));

	for (size_t i = 0; i < count; i++) {
		attempts[i] = (struct attempt){.index = i};
		reads[i].result = -ENOENT; /* as is right if every copy is on a removed target */
		reads[i].target = reads[i].copies.target[0];
	}
	while (count > 0) {
		size_t aimed = 0;

		for (size_t i = 0; i < count; i++) {
			round[aimed] = reads[attempts[i].index];
			attempts[aimed] = attempts[i];
			aimed += round[aimed].result < 0 && aim(t, &round[aimed], &attempts[aimed].tried);
		}
		if (aimed)
			targets_read(t, round, aimed);
		for (size_t i = 0; i < aimed; i++) {
			struct target_read *r = &reads[attempts[i].index];

			learn(t, &round[i]);
			if (round[i].result == 0)
				report_rot(t, r);
			if (hope(round[i].result) >= hope(r->result))
				*r = round[i];
		}
		count = aimed;
	}
	free(round);
	free(attempts);
}

void targets_read_any(struct targets *t, struct target_read *reads, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		reads[i].target = reads[i].copies.target[0];
		reads[i].hasty = false;
		if (reads[i].copies.count > 1 || !targets_peer(t, reads[i].target)) {
			read_in_rounds(t, reads, count);
			return;
		}
	}
	targets_read(t, reads, count);
}

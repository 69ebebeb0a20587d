#include "client/placement.h"

#include "base/failpoint.h"
#include "client/calls.h"
#include "client/cluster.h"
#include "client/log.h"
#include "client/runs.h"
#include "client/wait.h"
#include "rpc/targets.h"

#include <errno.h>
#include <string.h>

/* Garbage in a segment waits for its seal, so this bounds how late space comes back. */
#define SEGMENT_AGE (3 * SECOND)
#define PACK_SEGMENT_MAX (64 * MIB)
#define AVOID_FOR (500 * MILLISECOND)
#define RETRY_EVERY (100 * MILLISECOND)
/* Space was granted, so targets that are all full are about to be freed, or share a disk that is. */
#define FULL_PATIENCE (15 * SECOND)

uint32_t placement_pack_target(const struct client *c)
{
	return c->target_count ? c->writeback.pack_target % c->target_count : 0;
}

static void seal_if_finished(struct client *c, struct segment *s)
{
	if (!s->closed || s->chunks)
		return;
	if (s->id && s->generation == c->session.generation)
		log_add(c, NULL,
			&(struct change){.kind = CHANGE_SEAL,
					 .id = s->id,
					 .flags = s->doubtful ? CHANGE_DOUBTFUL : 0});
	list_remove(&s->link);
	free(s);
}

void placement_done(struct client *c, struct segment *s)
{
	s->chunks--;
	seal_if_finished(c, s);
}

void placement_close_old(struct client *c, int64_t now)
{
	LIST_EACH(s, &c->writeback.segments, struct segment, link) {
		s->closed |= now - s->opened > SEGMENT_AGE;
		seal_if_finished(c, s);
	}
}

void placement_close_all(struct client *c)
{
	placement_close_old(c, NEVER);
}

static int open_segment(struct client *c, const struct chunk *k, uint32_t target, struct segment **out)
{
	struct segment *s = mem_zalloc(sizeof(*s));
	struct mds_reply reply;

	*s = (struct segment){.owner = k->owner,
			      .generation = c->session.generation,
			      .target = target,
			      .opened = clock_now(),
			      .chunks = 1};
	list_append(&c->writeback.segments, &s->link);
	int rc = call_simple(c, MDS_SEGMENT, &(struct mds_request){.target = target}, &reply);

	note_progress(c);
	if (rc < 0) {
		s->closed = true;
		placement_done(c, s);
		return rc;
	}
	s->id = reply.segment;
	s->grant = reply.grant;
	*out = s;
	return 0;
}

static struct segment *find_segment(struct client *c, const struct chunk *k, uint32_t target)
{
	LIST_EACH(s, &c->writeback.segments, struct segment, link) {
		if (s->closed || s->owner != k->owner || s->target != target)
			continue;
		if (s->end + frame_size(k->used) <= (k->owner ? SEGMENT_MAX : PACK_SEGMENT_MAX))
			return s;
		s->closed = true;
		seal_if_finished(c, s);
	}
	return NULL;
}

/* On 0 the segment counts k among its chunks. */
static int take_segment(struct client *c, const struct chunk *k, uint32_t target, struct segment **out)
{
	for (;;) {
		struct segment *s = find_segment(c, k, target);

		if (!s)
			return open_segment(c, k, target, out);
		if (s->id) {
			s->chunks++;
			*out = s;
			return 0;
		}
		int rc = wait_progress(c);

		if (rc < 0)
			return rc;
	}
}

static int store_on(struct client *c, struct chunk *k, uint32_t target)
{
	uint8_t head[FRAME_HEAD_MAX];
	struct segment *s = NULL;
	int rc = take_segment(c, k, target, &s);

	if (!s)
		return rc;
	struct frame_ref frame = {.segment = s->id, .offset = s->end, .length = k->used};
	struct grant grant = s->grant;

	s->end += frame_size(k->used);
	lock_drop(&c->lock);
	frame_build(&frame, k->bytes, head);
	failpoint_before(STEP_CLIENT_STORE);
	rc = targets_write(c->targets, target, &grant, &frame, head, k->bytes, !k->owner);
	failpoint_after(STEP_CLIENT_STORE);
	lock_take(&c->lock);
	if (rc == 0) {
		k->segment = s;
		k->frame = frame;
		return 0;
	}
	/* A full target has written nothing, so the segment is as good as before, with a gap. */
	s->closed |= rc != -ENOSPC;
	s->doubtful |= rc == -EHOSTUNREACH || rc == -ESHUTDOWN;
	placement_done(c, s);
	return rc;
}

static int64_t *avoid_until(struct writeback *wb, uint32_t target)
{
	if (target >= wb->avoid_count) {
		wb->avoid_until = mem_resize(wb->avoid_until, target + 1, sizeof(*wb->avoid_until));
		memset(wb->avoid_until + wb->avoid_count, 0,
		       (target + 1 - wb->avoid_count) * sizeof(*wb->avoid_until));
		wb->avoid_count = target + 1;
	}
	return &wb->avoid_until[target];
}

/* Of the targets' errors, returns the one that leaves the most hope: away, then full, then broken. */
static int try_each_target(struct client *c, struct chunk *k, bool avoided_too)
{
	int best = avoided_too ? -EIO : -EHOSTUNREACH;

	for (uint32_t i = 0; i < c->target_count && runs_need_chunk(k); i++) {
		uint32_t target = (k->target + i) % c->target_count;

		if (!avoided_too && clock_now() < *avoid_until(&c->writeback, target))
			continue;
		int rc = store_on(c, k, target);

		if (rc == 0)
			return 0;
		*avoid_until(&c->writeback, target) = clock_now() + AVOID_FOR;
		if (rc == -EHOSTUNREACH || rc == -EKEYEXPIRED)
			best = -EHOSTUNREACH;
		else if (rc != -ENOSPC)
			log_warn("target %u refused a write: %s", target, strerror(-rc));
		else if (best != -EHOSTUNREACH)
			best = rc;
	}
	return runs_need_chunk(k) ? best : 0;
}

int placement_store(struct client *c, struct chunk *k)
{
	int64_t patience = clock_now() + FULL_PATIENCE;
	int rc = try_each_target(c, k, false);

	while (rc < 0 && (rc = try_each_target(c, k, true)) < 0) {
		if (rc == -EHOSTUNREACH)
			patience = clock_now() + FULL_PATIENCE;
		else if (rc != -ENOSPC || clock_now() > patience)
			break;
		(void)cluster_refresh(c, NULL);
		if (wait_for(c, RETRY_EVERY) < 0)
			return -EIO;
	}
	return rc;
}

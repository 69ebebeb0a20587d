#include "mds/commit.h"

#include "base/failpoint.h"
#include "mds/channel.h"
#include "mds/past.h"
#include "mds/sessions.h"
#include "mds/space.h"

#include <errno.h>
#include <string.h>

#define POLL_ENGINE_AFTER (512 * KIB)
#define QUICK_COMMIT MILLISECOND
#define PULSE_EVERY (MDS_DEPOSED_AFTER / 8)

_Static_assert(MDTS_MAX <= FAILPOINT_MDTS, "each MDT stages its own steps");

/* A successor may by now have changed what we have cached, so only a commit shows that there is none. */
static bool may_be_deposed(const struct mdt *m)
{
	return m->config->turn &&
	       (!m->confirmed || clock_now() > m->confirmed + MIN(m->term, MDS_DEPOSED_AFTER));
}

uint64_t commit_step(struct mdt *m, int rc)
{
	if (rc == 0)
		store_keep(m->store);
	else
		store_undo(m->store);
	if (m->abroad)
		m->config->engine->ops->view_close(m->abroad);
	m->abroad = NULL;
	past_end_step(m);
	uint64_t needs = store_take_needs(m->store);

	if (may_be_deposed(m))
		needs = store_open_group(m->store);
	commit_want(m, needs);
	return needs;
}

void commit_want(struct mdt *m, uint64_t group)
{
	if (group <= m->wanted)
		return;
	m->wanted = group;
	if (!m->committing)
		cond_wake_one(&m->commit_work);
}

bool commit_wait(struct mdt *m)
{
	uint64_t group = m->wanted;

	while (m->committed < group && !m->stopping)
		cond_wait(&m->commit_done, &m->lock);
	return !m->stopping;
}

void commit_stop(struct mdt *m)
{
	m->stopping = true;
	if (m->config->turn)
		m->config->turn->stopped = true;
	cond_wake_all(&m->commit_work);
	cond_wake_all(&m->commit_done);
	cond_wake_all(&m->collect_work);
	cond_wake_all(&m->tick);
	cond_wake_all(&m->joint_work);
}

/* A burst of changes could use up the reserve between two of the collector's polls. */
static void watch_room(struct mdt *m)
{
	struct engine *engine = m->config->engine;
	struct engine_space room;

	if (m->space.engine_unpolled < POLL_ENGINE_AFTER)
		return;
	m->space.engine_unpolled = 0;
	m->commit_began = clock_now(); /* it may sync, and no renewal is answered meanwhile */
	lock_drop(&m->lock);
	int rc = engine->ops->space(engine, &room);

	lock_take(&m->lock);
	sessions_excuse(m, clock_now() - m->commit_began);
	m->commit_began = 0;
	if (rc == 0)
		space_engine_polled(m, room);
}

static int commit_here(struct mdt *m)
{
	lock_drop(&m->lock);
	int rc = store_commit(m->store);

	lock_take(&m->lock);
	return rc;
}

/* If no word comes, the next epoch settles it: the parcel is then either stored or can never be. */
static int hand_over(struct mdt *m)
{
	struct handover *h = &m->handover;
	int64_t deadline = clock_now() + h->patience;
	int rc = store_export(m->store, &h->parcel);

	if (rc < 0)
		buf_free(&h->parcel);
	cond_wake_all(&m->commit_done);
	while (rc == 0 && h->verdict > 0 && !m->stopping)
		rc = cond_wait_until(&m->commit_work, &m->lock, deadline) ? 0 : -ETIMEDOUT;
	rc = h->verdict <= 0 ? h->verdict : rc < 0 ? rc : -ECANCELED;
	buf_free(&h->parcel);
	h->group = 0;
	return rc;
}

static void commit_group(struct mdt *m)
{
	const struct mds_turn *turn = m->config->turn;

	if (turn)
		store_set_holder(m->store, m->leaving ? 0 : turn->holder,
				 m->reclaiming ? MAX(m->term, turn->former_term) : m->term);
	m->space.engine_unpolled += store_open_bytes(m->store);
	uint64_t group = store_seal(m->store);
	uint32_t staged = failpoints_take_staged(m->index);

	m->commit_began = clock_now();
	int rc = group == m->handover.group ? hand_over(m) : commit_here(m);

	if (rc < 0) {
		if (rc == -ESTALE)
			log_warn("another metadata server has taken over");
		else
			log_error("cannot commit metadata: %s; starting again from what is stored",
				  strerror(-rc));
		commit_stop(m);
		return;
	}
	failpoints_committed(staged);
	store_finish(m->store);
	m->commit_took = clock_now() - m->commit_began;
	sessions_excuse(m, m->commit_took);
	m->confirmed = m->commit_began;
	m->commit_began = 0;
	m->committed = group;
	channels_wake(m);
	cond_wake_all(&m->commit_done);
}

/* Whatever may take long is left to the committer: a shared engine, a handover, a busy disk and the poll. */
bool commit_claim(struct mdt *m)
{
	if (m->config->turn || m->count > 1 || m->commit_took > QUICK_COMMIT ||
	    m->space.engine_unpolled >= POLL_ENGINE_AFTER || m->committing || m->wanted > m->committed)
		return false;
	m->committing = true;
	return true;
}

void commit_claimed(struct mdt *m)
{
	/* Requests that can run now should not wait for it, and may share it. */
	if (m->wanted > m->committed && list_empty(&m->runnable) && !m->stopping)
		commit_group(m);
	m->committing = false;
	if (m->wanted > m->committed)
		cond_wake_one(&m->commit_work);
}

static void commit_and_poll(struct mdt *m)
{
	m->committing = true;
	commit_group(m);
	if (!m->stopping)
		watch_room(m);
	m->committing = false;
}

void commit_run(void *arg)
{
	struct mdt *m = arg;

	lock_take(&m->lock);
	while (!m->stopping) {
		if (m->wanted > m->committed && !m->committing)
			commit_and_poll(m);
		else if (!m->config->turn)
			cond_wait(&m->commit_work, &m->lock);
		else if (!cond_wait_until(&m->commit_work, &m->lock, m->confirmed + PULSE_EVERY))
			commit_want(m, store_open_group(m->store));
	}
	lock_drop(&m->lock);
}

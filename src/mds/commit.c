#include "mds/commit.h"

#include "base/failpoint.h"
#include "mds/channel.h"
#include "mds/sessions.h"
#include "mds/space.h"

#include <string.h>

#define POLL_ENGINE_AFTER (512 * KIB)

uint64_t commit_step(struct mdt *m, int rc)
{
	if (rc == 0)
		store_keep(m->store);
	else
		store_undo(m->store);
	uint64_t needs = store_take_needs(m->store);

	commit_want(m, needs);
	return needs;
}

void commit_want(struct mdt *m, uint64_t group)
{
	if (group <= m->wanted)
		return;
	m->wanted = group;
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
	cond_wake_all(&m->commit_work);
	cond_wake_all(&m->commit_done);
	cond_wake_all(&m->collect_work);
	cond_wake_all(&m->tick);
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

static void commit_group(struct mdt *m)
{
	m->space.engine_unpolled += store_open_bytes(m->store);
	uint64_t group = store_seal(m->store);
	uint32_t staged = failpoints_take_staged();

	m->commit_began = clock_now();
	lock_drop(&m->lock);
	int rc = store_commit(m->store);

	lock_take(&m->lock);
	if (rc < 0) {
		log_error("cannot commit metadata: %s; starting again from what is stored", strerror(-rc));
		commit_stop(m);
		return;
	}
	failpoints_committed(staged);
	store_finish(m->store);
	sessions_excuse(m, clock_now() - m->commit_began);
	m->commit_began = 0;
	m->committed = group;
	channels_wake(m);
	cond_wake_all(&m->commit_done);
	watch_room(m);
}

void commit_run(void *arg)
{
	struct mdt *m = arg;

	lock_take(&m->lock);
	while (!m->stopping) {
		if (m->wanted > m->committed)
			commit_group(m);
		else
			cond_wait(&m->commit_work, &m->lock);
	}
	lock_drop(&m->lock);
}

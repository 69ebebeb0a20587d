#include "mds/commit.h"

#include "mds/channel.h"
#include "mds/sessions.h"

#include <string.h>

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

static void commit_group(struct mdt *m)
{
	uint64_t group = store_seal(m->store);

	m->commit_began = clock_now();
	lock_drop(&m->lock);
	int rc = store_commit(m->store);

	lock_take(&m->lock);
	if (rc < 0) {
		log_error("cannot commit metadata: %s; starting again from what is stored", strerror(-rc));
		commit_stop(m);
		return;
	}
	store_finish(m->store);
	sessions_excuse(m, clock_now() - m->commit_began);
	m->commit_began = 0;
	m->committed = group;
	channels_wake(m);
	cond_wake_all(&m->commit_done);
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

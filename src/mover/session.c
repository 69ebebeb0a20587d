#include "mover/session.h"

#include "client/bare.h"
#include "mover/task.h"

#define IDLE_FOR (5 * SECOND)

static _Thread_local const struct task *current;

static enum interruption interrupted(void *context)
{
	(void)context;
	return current && task_off(current) ? CALLER_DYING : NOT_INTERRUPTED;
}

static int open_client(struct mover *m, struct fault *f)
{
	struct client_config config = {.servers = {m->config.server},
				       .server_count = 1,
				       .key = m->config.admin,
				       .cores = 4,
				       .memory = GIB,
				       .label = "(mover)"};
	struct client *c = NULL;

	m->client_changing = true;
	lock_drop(&m->lock);
	int rc = client_open(&config, &c, f);

	m->front = client_bare_front(m, interrupted);
	if (rc == 0)
		client_set_front(c, &m->front);
	lock_take(&m->lock);
	m->client = c;
	m->client_changing = false;
	cond_wake_all(&m->changed);
	return rc;
}

int session_enter(struct task *t, struct client **out, struct fault *f)
{
	struct mover *m = t->mover;

	lock_take(&m->lock);
	while (m->client_changing)
		cond_wait(&m->changed, &m->lock);
	int rc = m->client ? 0 : m->active ? open_client(m, f) : -ENOTCONN;

	m->client_users += rc == 0;
	*out = m->client;
	lock_drop(&m->lock);
	current = rc == 0 ? t : NULL;
	return rc;
}

void session_adopt(const struct task *t)
{
	current = t;
}

void session_leave(struct task *t)
{
	struct mover *m = t->mover;

	current = NULL;
	lock_take(&m->lock);
	m->client_users--;
	m->client_used = clock_now();
	lock_drop(&m->lock);
}

void session_close_idle(struct mover *m, bool at_once)
{
	lock_take(&m->lock);
	struct client *c = m->client;
	bool closing = c && !m->client_users && (at_once || clock_now() > m->client_used + IDLE_FOR);

	m->client_changing |= closing;
	lock_drop(&m->lock);
	if (!closing)
		return;
	(void)client_close(c); /* what it has not stored is still in the bucket */
	lock_take(&m->lock);
	m->client = NULL;
	m->client_changing = false;
	cond_wake_all(&m->changed);
	lock_drop(&m->lock);
}

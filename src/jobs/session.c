#include "jobs/session.h"

#define STEP_PATIENCE (15 * SECOND) /* the other jobs wait meanwhile */

/* Set on the runner's thread alone: the client's own threads never give up. */
static _Thread_local int64_t give_up_at;

static enum interruption interrupted(void *runner)
{
	return give_up_at && (clock_now() > give_up_at || !runner_rest(runner, 0)) ? CALLER_DYING
										   : NOT_INTERRUPTED;
}

/* Nothing is cached above this client, so the rest of its front has nothing to do. */

static void ignore(void *runner)
{
	(void)runner;
}

static void ignore_name(void *runner, uint64_t dir, struct slice name)
{
	(void)runner, (void)dir, (void)name;
}

static int ignore_attr(void *runner, uint64_t ino)
{
	(void)runner, (void)ino;
	return 0;
}

static void ignore_pages(void *runner, uint64_t ino, uint64_t offset, uint64_t length)
{
	(void)runner, (void)ino, (void)offset, (void)length;
}

int runner_open_client(struct runner *r, struct fault *f)
{
	struct client_config config = {
		.servers = {r->config.server}, .server_count = 1, .key = r->config.admin, .label = "(jobs)"};
	int rc = r->client ? 0 : client_open(&config, &r->client, f);

	if (rc == 0 && !r->front.context)
		r->front = (struct client_front){.context = r,
						 .forget_name = ignore_name,
						 .forget_attr = ignore_attr,
						 .forget_pages = ignore_pages,
						 .drain = ignore,
						 .blocking = ignore,
						 .interrupted = interrupted};
	if (rc == 0)
		client_set_front(r->client, &r->front);
	give_up_at = clock_now() + STEP_PATIENCE;
	return rc;
}

void runner_close_client(struct runner *r)
{
	if (!r->client)
		return;
	give_up_at = clock_now() + STEP_PATIENCE;
	(void)client_close(r->client); /* what it has not stored, the files still have where it was */
	r->client = NULL;
}

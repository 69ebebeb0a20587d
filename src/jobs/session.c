#include "jobs/session.h"

#include "client/bare.h"

#define STEP_PATIENCE (15 * SECOND) /* the other jobs wait meanwhile */

/* Set on the runner's thread alone: the client's own threads never give up. */
static _Thread_local int64_t give_up_at;

static enum interruption interrupted(void *runner)
{
	return give_up_at && (clock_now() > give_up_at || !runner_rest(runner, 0)) ? CALLER_DYING
										   : NOT_INTERRUPTED;
}

int runner_open_client(struct runner *r, struct fault *f)
{
	struct client_config config = {
		.servers = {r->config.server}, .server_count = 1, .key = r->config.admin, .label = "(jobs)"};
	int rc = r->client ? 0 : client_open(&config, &r->client, f);

	if (rc == 0 && !r->front.context)
		r->front = client_bare_front(r, interrupted);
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

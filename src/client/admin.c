/* Passing commands' requests on to the metadata server. */
#include "client/calls.h"

#define HEALTH_PATIENCE SECOND

int client_admin(struct client *c, const struct admin_request *request, struct buf *page)
{
	lock_take(&c->lock);
	struct call *call = call_new(c, MDS_ADMIN, &(struct mds_request){.admin = *request});
	bool hasty = request->op == ADMIN_HEALTH && request->force;
	int rc = call_run(c, call, hasty ? clock_now() + HEALTH_PATIENCE : NEVER);

	if (rc == 0)
		buf_append(page, call->reply.text.data, call->reply.text.len);
	call_free(c, call);
	lock_drop(&c->lock);
	return rc;
}

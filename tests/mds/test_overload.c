/* A metadata server with more requests waiting than it can answer in a lease term. */
#include "base/sys.h"
#include "client/files.h"
#include "support/metadata_rig.h"
#include "support/unit.h"

#include <string.h>

#define CLIENTS 80
#define LOOKUP_TAKES (100 * MILLISECOND)
#define TERM (6 * SECOND)

static const char slow_name[] = "slow to find";
static const struct engine_ops *real_ops;
static atomic_uint slow_reads;

struct requester {
	struct client *client;
	struct thread *thread;
	uint64_t session;
	int result;
};

static int slow_get(struct engine_view *v, struct slice key, struct slice *value)
{
	if (memmem(key.data, key.len, slow_name, strlen(slow_name))) {
		slow_reads++;
		clock_sleep(LOOKUP_TAKES);
	}
	return real_ops->get(v, key, value);
}

static uint64_t session_of(struct client *c)
{
	struct client_status status;

	client_status(c, &status);
	return status.session;
}

static void ask(void *arg)
{
	struct requester *a = arg;
	struct client_entry e;

	a->result = client_lookup(a->client, INO_ROOT, slice_of(slow_name), &e);
}

static void nobody_hangs_up_or_is_evicted_while_requests_queue(void **state)
{
	struct metadata_rig *r = metadata_rig_new();
	struct requester askers[CLIENTS];

	(void)state;
	real_ops = r->real_ops;
	r->ops.get = slow_get;
	r->config.lease_term = TERM;
	metadata_rig_serve(r);
	for (int i = 0; i < CLIENTS; i++) {
		askers[i].client = metadata_rig_client(r);
		askers[i].session = session_of(askers[i].client);
	}
	for (int i = 0; i < CLIENTS; i++)
		assert_int_equal(thread_start("ask", ask, &askers[i], &askers[i].thread), 0);
	for (int i = 0; i < CLIENTS; i++)
		thread_join(askers[i].thread);
	assert_true(slow_reads * LOOKUP_TAKES > TERM + SECOND);
	assert_int_equal(r->connections, CLIENTS);
	for (int i = 0; i < CLIENTS; i++) {
		assert_int_equal(askers[i].result, 0);
		assert_int_equal(session_of(askers[i].client), askers[i].session);
		assert_int_equal(client_close(askers[i].client), 0);
	}
	metadata_rig_stop(r);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(nobody_hangs_up_or_is_evicted_while_requests_queue)};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

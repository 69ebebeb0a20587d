/* The client's side: batches, and servers that restart, die or fall silent. */
#include "rpc/manager.h"
#include "rpc/oss_messages.h"
#include "support/storage_rig.h"

#include <errno.h>
#include <string.h>

/* Points the last target at a port that accepts connections and never speaks. */
static struct rpc_server *silence_last_target(struct storage_rig *r)
{
	struct rpc_server *silent;
	struct cluster_map map;

	assert_int_equal(rpc_server_bind(&(struct address){"127.0.0.1", 0}, &silent, NULL), 0);
	mgs_map(r->mgs, &map);
	map.targets[RIG_TARGETS - 1].address.port = rpc_server_port(silent);
	targets_set_map(r->as_client, &map, r->manager.host);
	cluster_map_free(&map);
	return silent;
}

static void a_large_mixed_batch_gives_each_read_its_own_result(void **state)
{
	enum { COUNT = 3000 };
	struct storage_rig *r = rig_with_targets(state, 0);
	struct target_read *reads = mem_zalloc(COUNT * sizeof(*reads));
	struct test_frame *frames[RIG_TARGETS];

	for (uint32_t t = 0; t < RIG_TARGETS; t++) {
		frames[t] = rig_frame(r, t, 0, FRAME_PAYLOAD_MAX);
		assert_int_equal(rig_write(r, t, frames[t], true), 0);
	}
	for (uint32_t i = 0; i < COUNT; i++) {
		reads[i] = rig_read_of(i % RIG_TARGETS, frames[i % RIG_TARGETS]);
		reads[i].first_block = i % 700;
		reads[i].block_count = i % 100 == 1 ? 300 : i % 100 == 2 ? 0 : 1;
		reads[i].into = mem_alloc((size_t)reads[i].block_count * FRAME_BLOCK);
		reads[i].grant.mac[0] ^= i % 100 == 3;
	}
	targets_read(r->as_client, reads, COUNT);
	for (uint32_t i = 0; i < COUNT; i++) {
		const uint8_t *want = frames[i % RIG_TARGETS]->payload + i % 700 * FRAME_BLOCK;

		assert_int_equal(reads[i].result, i % 100 == 2 ? -EINVAL : i % 100 == 3 ? -EACCES : 0);
		if (reads[i].result == 0)
			assert_true(memcmp(reads[i].into, want, (size_t)reads[i].block_count * FRAME_BLOCK) ==
				    0);
		free(reads[i].into);
	}
	for (uint32_t t = 0; t < RIG_TARGETS; t++)
		free(frames[t]);
	free(reads);
}

static void readers_that_stall_hold_up_nobody(void **state)
{
	struct storage_rig *r = rig_with_targets(state, 0);
	struct test_frame *f = rig_frame(r, 1, 0, FRAME_PAYLOAD_MAX);
	enum { STALLED = 70 }; /* more than the server has large buffers */
	struct rpc_conn *stalled[STALLED];
	struct buf request = {0}, reply = {0};
	struct wire w = wire_writer(&request);

	assert_int_equal(rig_write(r, 0, f, true), 0);
	wire_oss_read(&w, &(struct oss_read){0, f->grant, f->ref, .block_count = 1024});
	for (size_t i = 0; i < STALLED; i++) {
		struct rpc_header h = {.op = OSS_READ};

		assert_int_equal(
			rpc_connect(&r->storage, RPC_OSS, &r->client, 10 * SECOND, &stalled[i], NULL), 0);
		for (int j = 0; j < 8; j++)
			assert_int_equal(rpc_send(stalled[i], &h, buf_slice(&request), NULL, 0), 0);
		assert_int_equal(rpc_recv(stalled[i], 10 * SECOND, &h, &reply), 0);
	}
	assert_int_equal(rig_read(r, f, rig_read_of(0, f)), 0);
	assert_int_equal(rig_put(r, 0, 2, 0, FRAME_PAYLOAD_MAX), 0);
	for (size_t i = 0; i < STALLED; i++)
		rpc_close(stalled[i]);
	buf_free(&request);
	buf_free(&reply);
	free(f);
}

static void restart(struct storage_rig *r)
{
	rig_stop_storage(r);
	rig_start_storage(r);
}

static void a_restart_between_calls_goes_unseen(void **state)
{
	struct storage_rig *r = rig_with_targets(state, 0);

	assert_int_equal(rig_put(r, 0, 1, 0, MIB), 0);
	restart(r);
	assert_int_equal(rig_put(r, 0, 2, 0, MIB), 0);
	restart(r);
	assert_int_equal(rig_get(r, 0, 1, 0, MIB), 0);
	restart(r);
	assert_int_equal(rig_usage(r, 0).segments, 2);
}

static void a_dead_server_fails_calls_until_the_moment_it_is_back(void **state)
{
	struct storage_rig *r = rig_with_targets(state, 0);
	struct target_usage usage;

	assert_int_equal(rig_put(r, 0, 1, 0, 100), 0);
	rig_stop_storage(r);
	assert_int_equal(rig_put(r, 0, 2, 0, 100), -EHOSTUNREACH);
	assert_int_equal(rig_get(r, 0, 1, 0, 100), -EHOSTUNREACH);
	assert_int_equal(targets_trim(r->as_admin, 0, 1, NULL, 0), -EHOSTUNREACH);
	targets_usage(r->as_client, &usage, 1);
	assert_false(usage.reachable);
	rig_start_storage(r);
	assert_int_equal(rig_get(r, 0, 1, 0, 100), 0);
}

static void a_silent_server_costs_one_timeout(void **state)
{
	struct storage_rig *r = rig_with_targets(state, 0);
	struct rpc_server *silent = silence_last_target(r);
	struct target_usage usage[RIG_TARGETS];
	int64_t began = clock_now();

	targets_usage(r->as_client, usage, RIG_TARGETS);
	assert_true(clock_now() - began < 2500 * MILLISECOND);
	assert_true(usage[0].reachable && usage[1].reachable && !usage[2].reachable);
	assert_int_equal(rig_put(r, 2, 1, 0, 100), -EHOSTUNREACH);

	began = clock_now();
	for (int i = 0; i < 20; i++) {
		assert_int_equal(rig_put(r, 2, 1, 0, 100), -EHOSTUNREACH);
		assert_int_equal(rig_get(r, 2, 1, 0, 100), -EHOSTUNREACH);
	}
	assert_true(clock_now() - began < 1500 * MILLISECOND);

	/* It wakes up, as the server of the same targets. */
	rpc_server_offer(silent, RPC_OSS, oss_serve, r->oss);
	assert_int_equal(rpc_server_start(silent, &r->admin), 0);
	for (began = clock_now(); rig_put(r, 2, 1, 0, 100) < 0; clock_sleep(10 * MILLISECOND))
		assert_true(clock_now() - began < 10 * SECOND);
	rpc_server_stop(silent);
}

static void shut_down_once_a_write_begins(void *arg)
{
	struct storage_rig *r = arg;

	while (r->disk.writes_begun == 0)
		clock_sleep(MILLISECOND);
	targets_shutdown(r->as_client);
}

static void a_shutdown_ends_calls_in_flight_and_to_come(void **state)
{
	struct storage_rig *r = rig_with_targets(state, 0);
	struct thread *t;

	r->disk.hold_writes_for = 2;
	assert_int_equal(thread_start("shutter", shut_down_once_a_write_begins, r, &t), 0);
	assert_int_equal(rig_put(r, 0, 1, 0, 100), -ESHUTDOWN);
	r->disk.hold_writes_for = 0;
	thread_join(t);
	assert_int_equal(rig_get(r, 0, 1, 0, 100), -ESHUTDOWN);
}

/* A manager whose clock is an hour ahead. */
static void serve_from_the_future(void *context, struct rpc_conn *c)
{
	struct buf body = {0};
	struct rpc_header h;

	(void)context;
	if (rpc_recv(c, NEVER, &h, &body) == 0) {
		struct wire w = wire_reader(buf_slice(&body));
		struct mgs_join join = {0};

		wire_mgs_join(&w, &join);
		join.clock = clock_wall() + 3600 * SECOND;
		body.len = 0;
		w = wire_writer(&body);
		wire_mgs_join(&w, &join);
		rpc_send(c, &h, buf_slice(&body), NULL, 0);
		free(join.targets);
	}
	buf_free(&body);
}

static void grants_expire_by_the_managers_clock(void **state)
{
	struct storage_rig *r = rig_with_targets(state, 0);
	int64_t began = clock_now();

	assert_int_equal(rig_put(r, 0, 1, 0, 100), 0);
	rig_stop_manager(r);
	assert_int_equal(rig_get(r, 0, 1, 0, 100), 0);
	assert_int_equal(rpc_server_bind(&r->manager, &r->mgs_server, NULL), 0);
	rpc_server_offer(r->mgs_server, RPC_MGS, serve_from_the_future, NULL);
	assert_int_equal(rpc_server_start(r->mgs_server, &r->admin), 0);
	for (; rig_get(r, 0, 1, 0, 100) != -EKEYEXPIRED; clock_sleep(50 * MILLISECOND))
		assert_true(clock_now() - began < 20 * SECOND);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		STORAGE_TEST(a_large_mixed_batch_gives_each_read_its_own_result),
		STORAGE_TEST(readers_that_stall_hold_up_nobody),
		STORAGE_TEST(a_restart_between_calls_goes_unseen),
		STORAGE_TEST(a_dead_server_fails_calls_until_the_moment_it_is_back),
		STORAGE_TEST(a_silent_server_costs_one_timeout),
		STORAGE_TEST(a_shutdown_ends_calls_in_flight_and_to_come),
		STORAGE_TEST(grants_expire_by_the_managers_clock),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

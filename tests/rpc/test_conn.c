/* Messages over a pair of sockets, whose raw ends let a test cut, delay and damage them. */
#include "base/file.h"
#include "base/mem.h"
#include "base/sys.h"
#include "rpc/envelope.h"
#include "support/dice.h"
#include "support/unit.h"

#include <errno.h>
#include <sys/socket.h>

#define BRIEF (100 * MILLISECOND)
#define MESSAGES 400

struct pair {
	int fd[2];
	struct rpc_conn *sender, *receiver;
	struct rpc_header header;
	struct buf body;
	struct dice dice;
	int result;
};

static uint8_t noise[RPC_BULK_MAX + 4096], landing[RPC_BULK_MAX];

static int make_noise(void **state)
{
	(void)state;
	random_bytes(noise, sizeof(noise));
	return 0;
}

static struct pair pair_open(void)
{
	struct pair p = {0};

	assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, p.fd), 0);
	p.sender = rpc_adopt(p.fd[0], KEY_CLIENT, 1, "");
	p.receiver = rpc_adopt(p.fd[1], KEY_CLIENT, 1, "");
	return p;
}

static void pair_close(struct pair *p)
{
	rpc_close(p->sender);
	rpc_close(p->receiver);
	buf_free(&p->body);
}

static int send_sized(struct pair *p, uint64_t id, size_t body, size_t bulk)
{
	struct rpc_header h = {.op = 7, .status = -ENOENT, .id = id, .bulk_len = 12345};
	uint8_t *from = noise + id;
	struct iovec parts[] = {{from, bulk / 3}, {from, 0}, {from + bulk / 3, bulk - bulk / 3}};

	return rpc_send(p->sender, &h, (struct slice){from + 1, body}, parts, 3);
}

static int receive(struct pair *p, int64_t wait)
{
	return rpc_recv(p->receiver, wait, &p->header, &p->body);
}

/* The bytes of one message. */
static void capture(size_t body, size_t bulk, uint8_t *out)
{
	struct pair p = pair_open();
	size_t len = ENVELOPE_SIZE + body + bulk;

	assert_int_equal(send_sized(&p, 1, body, bulk), 0);
	assert_int_equal(file_read_all(p.fd[1], out, len), len);
	pair_close(&p);
}

static size_t any_size(struct dice *dice, uint64_t id, uint32_t max)
{
	return id == 0 ? max : dice_roll(dice, 1u << dice_roll(dice, 19));
}

static void send_many(void *arg)
{
	struct pair *p = arg;

	for (uint64_t id = 0; id < MESSAGES && p->result == 0; id++) {
		size_t body = any_size(&p->dice, id, RPC_BODY_MAX);

		p->result = send_sized(p, id, body, any_size(&p->dice, id, RPC_BULK_MAX));
	}
}

static void messages_of_any_size_arrive_whole_and_in_order(void **state)
{
	struct pair p = pair_open();
	struct dice sizes = dice_new(), cuts = sizes;
	struct thread *sender;

	(void)state;
	p.dice = sizes;
	assert_int_equal(thread_start("sender", send_many, &p, &sender), 0);
	for (uint64_t id = 0; id < MESSAGES; id++) {
		assert_int_equal(receive(&p, NEVER), 0);
		assert_true(p.header.id == id && p.header.op == 7 && p.header.status == -ENOENT);
		assert_int_equal(p.body.len, any_size(&sizes, id, RPC_BODY_MAX));
		assert_int_equal(p.header.bulk_len, any_size(&sizes, id, RPC_BULK_MAX));
		uint32_t cut = dice_roll(&cuts, p.header.bulk_len + 1);
		assert_int_equal(rpc_recv_bulk(p.receiver, landing, cut), 0);
		assert_int_equal(rpc_recv_bulk(p.receiver, landing + cut, p.header.bulk_len - cut), 0);
		assert_int_equal(memcmp(p.body.data, noise + id + 1, p.body.len), 0);
		assert_int_equal(memcmp(landing, noise + id, p.header.bulk_len), 0);
	}
	thread_join(sender);
	assert_int_equal(send_sized(&p, 0, RPC_BODY_MAX + 1, 0), -EMSGSIZE);
	pair_close(&p);
}

static void any_damaged_bit_is_caught(void **state)
{
	uint8_t bytes[ENVELOPE_SIZE + 10];

	(void)state;
	for (size_t bit = 0; bit < 8 * sizeof(bytes); bit++) {
		struct pair p = pair_open();

		capture(10, 0, bytes);
		bytes[bit / 8] ^= 1 << bit % 8;
		assert_int_equal(file_write_all(p.fd[0], bytes, sizeof(bytes)), 0);
		assert_int_equal(send_sized(&p, 2, 10, 0), 0);
		assert_int_equal(receive(&p, SECOND), -EBADMSG);
		assert_int_equal(receive(&p, SECOND), -EBADMSG);
		pair_close(&p);
	}
}

static void fields_out_of_range_are_refused(void **state)
{
	const struct envelope bad[] = {{.body_len = RPC_BODY_MAX + 1},
				       {.header.bulk_len = RPC_BULK_MAX + 1},
				       {.header.status = 1},
				       {.header.status = INT32_MIN}};
	uint8_t bytes[ENVELOPE_SIZE];
	struct envelope got;

	(void)state;
	for (size_t i = 0; i < COUNT_OF(bad); i++) {
		envelope_encode(&bad[i], bytes);
		assert_int_equal(envelope_decode(bytes, &got), -EBADMSG);
	}
}

static void bulk_and_messages_are_never_confused(void **state)
{
	(void)state;
	for (int too_much = 0; too_much < 2; too_much++) {
		struct pair p = pair_open();

		assert_int_equal(send_sized(&p, 1, 0, 100), 0);
		assert_int_equal(send_sized(&p, 2, 0, 0), 0);
		assert_int_equal(receive(&p, 0), 0);
		assert_int_equal(too_much ? rpc_recv_bulk(p.receiver, landing, 101) : receive(&p, 0),
				 -EPROTO);
		pair_close(&p);
	}
}

static void assert_timed_out(int rc, int64_t start)
{
	assert_int_equal(rc, -ETIMEDOUT);
	assert_in_range(clock_now() - start, BRIEF, 3 * SECOND);
}

static void silence_times_out_at_every_stage(void **state)
{
	static const size_t cuts[] = {0, 5, ENVELOPE_SIZE + 5, ENVELOPE_SIZE + 20};

	(void)state;
	for (size_t i = 0; i < COUNT_OF(cuts); i++) {
		struct pair p = pair_open();

		capture(10, 30000, landing);
		assert_int_equal(file_write_all(p.fd[0], landing, cuts[i]), 0);
		rpc_set_patience(p.receiver, cuts[i] ? BRIEF : NEVER);
		int64_t start = clock_now();
		int rc = receive(&p, cuts[i] ? NEVER : BRIEF);
		assert_timed_out(rc < 0 ? rc : rpc_recv_bulk(p.receiver, landing, 30000), start);
		pair_close(&p);
	}
	struct pair p = pair_open();
	int64_t start = clock_now();
	rpc_set_patience(p.sender, BRIEF);
	assert_timed_out(send_sized(&p, 1, 0, RPC_BULK_MAX), start);
	pair_close(&p);
}

static void trickle(void *arg)
{
	struct pair *p = arg;

	clock_sleep(8 * BRIEF);
	for (size_t i = 0; i < ENVELOPE_SIZE; i++) {
		file_write_all(p->fd[0], &landing[i], 1);
		clock_sleep(BRIEF / 4);
	}
}

static void patience_limits_neither_idling_nor_slow_progress(void **state)
{
	struct pair p = pair_open();
	struct thread *sender;

	(void)state;
	rpc_set_patience(p.receiver, 5 * BRIEF);
	assert_int_equal(send_sized(&p, 2, 0, 0), 0);
	assert_int_equal(receive(&p, MILLISECOND), 0); /* leaves a short limit on the socket */
	capture(0, 0, landing);
	assert_int_equal(thread_start("sender", trickle, &p, &sender), 0);
	int rc = receive(&p, NEVER);
	thread_join(sender);
	assert_int_equal(rc, 0);
	pair_close(&p);
}

static void receive_forever(void *arg)
{
	struct pair *p = arg;

	p->result = receive(p, NEVER);
}

static void shutdown_wakes_a_reader_and_its_peer_gets_no_signal(void **state)
{
	struct pair p = pair_open();
	struct thread *reader;

	(void)state;
	assert_int_equal(thread_start("reader", receive_forever, &p, &reader), 0);
	clock_sleep(BRIEF);
	rpc_shutdown(p.receiver);
	thread_join(reader);
	assert_int_equal(p.result, -ESHUTDOWN);
	assert_int_equal(rpc_send(p.receiver, &p.header, slice_of(""), NULL, 0), -ESHUTDOWN);
	assert_int_equal(send_sized(&p, 1, 0, 0), -ECONNRESET);
	pair_close(&p);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(messages_of_any_size_arrive_whole_and_in_order),
		cmocka_unit_test(any_damaged_bit_is_caught),
		cmocka_unit_test(fields_out_of_range_are_refused),
		cmocka_unit_test(bulk_and_messages_are_never_confused),
		cmocka_unit_test(silence_times_out_at_every_stage),
		cmocka_unit_test(patience_limits_neither_idling_nor_slow_progress),
		cmocka_unit_test(shutdown_wakes_a_reader_and_its_peer_gets_no_signal),
	};

	return cmocka_run_group_tests(tests, make_noise, NULL);
}

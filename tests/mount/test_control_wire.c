#include "base/mem.h"
#include "format/layout.h"
#include "mount/control_wire.h"
#include "support/unit.h"

#include <errno.h>

static void a_request_is_read_from_the_front_of_its_buffer(void **state)
{
	struct control_request sent = {.op = CONTROL_SET_LAYOUT,
				       .first_target = 9,
				       .layout = slice_of("layout")},
			       got;
	struct buf b = {0};

	(void)state;
	control_put_request(&sent, &b);
	for (size_t len = 0; len < b.len; len++)
		assert_int_equal(control_take_request((struct slice){b.data, len}, &got), -EBADMSG);
	memset(buf_extend(&b, 100), 0xff, 100);
	assert_int_equal(control_take_request(buf_slice(&b), &got), 0);
	assert_int_equal(got.op, CONTROL_SET_LAYOUT);
	assert_int_equal(got.first_target, 9);
	assert_int_equal(slice_compare(got.layout, sent.layout), 0);
	b.data[0]++;
	assert_int_equal(control_take_request(buf_slice(&b), &got), -EPROTONOSUPPORT);
	buf_free(&b);
}

static void fill(char *text, size_t size)
{
	memset(text, 'x', size - 1);
	text[size - 1] = '\0';
}

static void the_largest_replies_fit(void **state)
{
	static const uint8_t bytes[CONTROL_SIZE];
	struct control_reply reply = {.body = {bytes, CONTROL_BODY_MAX}};
	struct control_layout layout = {.own = {bytes, LAYOUT_ENCODED_MAX},
					.fs_default = {bytes, LAYOUT_ENCODED_MAX}};
	struct control_status status = {0};
	struct buf b = {0};
	struct wire w = wire_writer(&b);

	(void)state;
	fill(reply.why.text, sizeof(reply.why.text));
	wire_control_reply(&w, &reply);
	assert_in_range(b.len, CONTROL_BODY_MAX, CONTROL_SIZE);
	b.len = 0;
	fill(status.version, sizeof(status.version));
	fill(status.log, sizeof(status.log));
	fill(status.client.fs_name, sizeof(status.client.fs_name));
	fill(status.client.server.host, sizeof(status.client.server.host));
	wire_control_status(&w, &status);
	assert_in_range(b.len, PATH_MAX, CONTROL_BODY_MAX);
	b.len = 0;
	w = wire_writer(&b);
	wire_control_layout(&w, &layout);
	assert_in_range(b.len, 2 * LAYOUT_ENCODED_MAX, CONTROL_BODY_MAX);
	buf_free(&b);
}

static void the_status_of_a_mount_of_the_first_release_is_read(void **state)
{
	static const char bytes[] =
		"\x07\0\0\0"
		"\x03\0\0\0"
		"0.1"
		"\x04\0\0\0"
		"/log"
		"0123456789abcdef"
		"\x05\0\0\0"
		"sheen"
		"\x04\0\0\0"
		"host"
		"\xdc\x03"
		"\x01"
		"\x01\0\0\0\0\0\0\0\x02\0\0\0\0\0\0\0\x03\0\0\0\0\0\0\0\x04\0\0\0\0\0\0\0"
		"\x05\0\0\0\0\0\0\0\x06\0\0\0\0\0\0\0\x07\0\0\0\0\0\0\0\x08\0\0\0\0\0\0\0";
	struct wire w = wire_reader((struct slice){(const uint8_t *)bytes, sizeof(bytes) - 1});
	struct control_status s;

	(void)state;
	memset(&s, 1, sizeof(s));
	wire_control_status(&w, &s);
	assert_int_equal(wire_end(&w), 0);
	assert_true(s.first_protocol);
	assert_int_equal(s.pid, 7);
	assert_int_equal(s.client.bytes_written, 6);
	assert_int_equal(s.client.metadata_requests, 7);
	assert_int_equal(s.client.recalls, 8);
	assert_int_equal(s.client.bytes_read_ahead + s.client.read_misses + s.supervisor_pid, 0);
}

static void every_target_arrives_page_by_page(void **state)
{
	struct client_space sent = {.mdt_reachable = true, .inodes = 5, .target_count = TARGETS_MAX},
			    got = {0};
	struct buf page = {0};
	int left;

	(void)state;
	sent.targets = mem_zalloc(TARGETS_MAX * sizeof(*sent.targets));
	for (uint32_t i = 0; i < TARGETS_MAX; i++) {
		fill(sent.targets[i].address.host, 1 + i % 256);
		sent.targets[i].usage = (struct target_usage){.reachable = i % 2, .used = i};
	}
	do {
		page.len = 0;
		control_put_space(&sent, got.target_count, &page);
		assert_true(page.len <= CONTROL_BODY_MAX);
		left = control_take_space(buf_slice(&page), &got);
		assert_int_equal(left, TARGETS_MAX - got.target_count);
	} while (left > 0);
	assert_true(got.mdt_reachable);
	assert_int_equal(got.inodes, 5);
	for (uint32_t i = 0; i < TARGETS_MAX; i++) {
		assert_string_equal(got.targets[i].address.host, sent.targets[i].address.host);
		assert_int_equal(got.targets[i].usage.used, i);
		assert_int_equal(got.targets[i].usage.reachable, i % 2);
	}
	free(sent.targets);
	free(got.targets);
	buf_free(&page);
}

static void an_empty_page_ends_the_asking(void **state)
{
	struct client_space none = {0}, some = {.target_count = 3}, got = {0};
	struct buf page = {0};

	(void)state;
	control_put_space(&none, 0, &page);
	assert_int_equal(control_take_space(buf_slice(&page), &got), 0);
	page.len = 0;
	control_put_space(&some, UINT32_MAX, &page);
	assert_int_equal(control_take_space(buf_slice(&page), &got), -EBADMSG);
	free(got.targets);
	buf_free(&page);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_request_is_read_from_the_front_of_its_buffer),
		cmocka_unit_test(the_largest_replies_fit),
		cmocka_unit_test(the_status_of_a_mount_of_the_first_release_is_read),
		cmocka_unit_test(every_target_arrives_page_by_page),
		cmocka_unit_test(an_empty_page_ends_the_asking),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

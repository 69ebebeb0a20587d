#include "base/wire.h"
#include "support/unit.h"

#include <errno.h>

struct sample {
	bool flag;
	uint16_t small;
	int32_t status;
	uint64_t large;
	char text[4];
	struct slice bytes;
};

static const uint8_t encoded[] = {1, 2, 1, 0xfe, 0xff, 0xff, 0xff, 8,	7, 6, 5, 4, 3, 2,
				  1, 3, 0, 0,	 0,    'a',  'b',  'c', 2, 0, 0, 0, 0, 9};

static void wire_sample(struct wire *w, struct sample *s)
{
	wire_bool(w, &s->flag);
	wire_u16(w, &s->small);
	wire_i32(w, &s->status);
	wire_u64(w, &s->large);
	wire_text(w, s->text, sizeof(s->text));
	wire_slice(w, &s->bytes, 2);
}

static int decode(const uint8_t *data, size_t len, struct sample *out)
{
	struct wire w = wire_reader((struct slice){data, len});

	memset(out, 0xa5, sizeof(*out));
	wire_sample(&w, out);
	return wire_end(&w);
}

static void one_function_encodes_and_decodes(void **state)
{
	/* Read-only, so a writer that stored through its pointers would fault. */
	static const struct sample sample = {true, 0x102, -2, 0x0102030405060708, "abc", {encoded + 26, 2}};
	struct buf out = {0};
	struct wire w = wire_writer(&out);
	struct sample got;

	(void)state;
	wire_sample(&w, (struct sample *)&sample);
	assert_int_equal(wire_end(&w), 0);
	assert_int_equal(out.len, sizeof(encoded));
	assert_memory_equal(out.data, encoded, out.len);

	assert_int_equal(decode(out.data, out.len, &got), 0);
	assert_true(got.flag && got.small == sample.small && got.status == -2 && got.large == sample.large);
	assert_string_equal(got.text, "abc");
	assert_int_equal(slice_compare(got.bytes, sample.bytes), 0);

	buf_append(&out, "", 1);
	assert_int_equal(decode(out.data, out.len, &got), -EBADMSG);
	buf_free(&out);
}

static void short_input_fails_and_zeroes_the_rest(void **state)
{
	struct sample got;

	(void)state;
	for (size_t len = 0; len < sizeof(encoded); len++) {
		assert_int_equal(decode(encoded, len, &got), -EBADMSG);
		assert_int_equal(got.bytes.len, 0);
		assert_true(len >= 15 || got.large == 0);
		assert_true(len >= 22 || got.text[0] == '\0');
	}
}

static void values_out_of_range_fail(void **state)
{
	/* A boolean of 2, text that leaves no room for its NUL, a NUL in text, a huge slice. */
	static const uint8_t edits[][2] = {{0, 2}, {15, 4}, {20, 0}, {25, 0xff}};
	uint8_t bytes[sizeof(encoded)];
	struct sample got;

	(void)state;
	for (size_t i = 0; i < sizeof(edits) / sizeof(*edits); i++) {
		memcpy(bytes, encoded, sizeof(bytes));
		bytes[edits[i][0]] = edits[i][1];
		assert_int_equal(decode(bytes, sizeof(bytes), &got), -EBADMSG);
	}
}

static void a_prefix_sorts_first(void **state)
{
	(void)state;
	assert_true(slice_compare(slice_of("ab"), slice_of("abc")) < 0);
	assert_true(slice_compare(slice_of("\xff"), slice_of("abc")) > 0);
	assert_int_equal(slice_compare((struct slice){0}, slice_of("")), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(one_function_encodes_and_decodes),
		cmocka_unit_test(short_input_fails_and_zeroes_the_rest),
		cmocka_unit_test(values_out_of_range_fail),
		cmocka_unit_test(a_prefix_sorts_first),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

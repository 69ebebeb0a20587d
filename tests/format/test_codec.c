#include "base/mem.h"
#include "format/codec.h"
#include "format/layout.h"
#include "support/dice.h"
#include "support/unit.h"

#include <errno.h>

#define SIZE (16 * UNIT_MAX)
#define PLAIN_AT 12345

static const struct compression lz4 = {CODEC_LZ4, 0}, zstd = {CODEC_ZSTD, 0};
static struct dice dice;
static uint8_t plain[SIZE], payload[SIZE + FRAME_BLOCK], got[SIZE];
static struct buf table;

static void fill_random(uint8_t *at, size_t length, uint32_t values)
{
	for (size_t i = 0; i < length; i++)
		at[i] = (uint8_t)dice_roll(&dice, values);
}

static void repeat(uint8_t *at, size_t length, size_t period)
{
	for (size_t i = period; i < length; i++)
		at[i] = at[i - period];
}

/* Some units shrink a little, some to almost nothing, and some not at all. */
static void fill_mixed(void)
{
	fill_random(plain, SIZE, 4);
	fill_random(plain + 3 * UNIT_MAX, 4 * UNIT_MAX, 256);
	memset(plain + 9 * UNIT_MAX, 'x', 3 * UNIT_MAX);
}

static struct piece compressed(struct compression how, uint64_t offset)
{
	struct encoder e = {0};

	table.len = 0;
	uint32_t stored = encoder_compress(&e, how, plain, SIZE, offset, payload, &table);

	encoder_complete(plain, buf_slice(&table), payload);
	encoder_free(&e);
	return (struct piece){offset,
			      SIZE,
			      PIECE_SEGMENT,
			      {7, 0, stored, false},
			      PLAIN_AT,
			      PLAIN_AT,
			      table.data,
			      .codec = how.codec,
			      .units = (uint8_t)(table.len / UNIT_ENTRY_SIZE)};
}

/* From a copy of only the blocks that it says it needs. */
static int expand(struct decoder *d, const struct piece *p)
{
	uint32_t first = piece_first_block(p), count = piece_end_block(p) - first;
	uint8_t *blocks = mem_copy(payload + (size_t)first * FRAME_BLOCK, (size_t)count * FRAME_BLOCK);
	int rc = decoder_expand(d, p, blocks, got);

	free(blocks);
	return rc;
}

static int round_trip(struct piece in, struct buf *bytes, struct piece *out)
{
	struct wire w = wire_writer(bytes);

	bytes->len = 0;
	wire_piece(&w, &in);
	w = wire_reader(buf_slice(bytes));
	wire_piece(&w, out);
	return wire_end(&w);
}

static void any_cut_of_a_cut_gives_its_bytes_after_the_wire(void **state)
{
	const struct compression all[] = {lz4, {CODEC_LZ4, 3}, zstd, {CODEC_ZSTD, 1}};
	struct buf bytes = {0};

	(void)state;
	fill_mixed();
	for (size_t n = 0; n < COUNT_OF(all); n++) {
		struct piece whole = compressed(all[n], 1000 * n), p = whole, sent;
		struct decoder d = {0};

		assert_in_range(whole.frame.length, 3 * UNIT_MAX, 12 * UNIT_MAX);
		for (int i = 0; i < 200; i++) {
			uint64_t start = p.offset + dice_roll(&dice, p.length);
			struct piece cut = piece_cut(&p, start, start + 1 + dice_roll(&dice, p.length));

			assert_int_equal(round_trip(cut, &bytes, &sent), 0);
			assert_true(piece_first_block(&sent) >= piece_first_block(&p));
			assert_true(piece_end_block(&sent) <= piece_end_block(&p));
			assert_int_equal(expand(&d, &sent), 0);
			assert_memory_equal(got, plain + (start - whole.offset), cut.length);
			p = cut.length > 8 ? cut : whole;
		}
		decoder_free(&d);
	}
	buf_free(&bytes);
}

static void stored_sizes_add_up_however_it_is_cut(void **state)
{
	(void)state;
	fill_mixed();
	struct piece rest = compressed(zstd, 77);
	uint32_t sum = 0, all = rest.frame.length;

	assert_int_equal(piece_stored(&rest), all);
	while (rest.length > 1) {
		uint32_t most = 1U << dice_roll(&dice, 14);
		uint64_t at = rest.offset + 1 + dice_roll(&dice, MIN(rest.length - 1, most));
		struct piece part = piece_cut(&rest, 0, at);

		assert_true(piece_stored(&part) <= part.length);
		sum += piece_stored(&part);
		rest = piece_cut(&rest, at, UINT64_MAX);
		assert_int_equal(sum + piece_stored(&rest), all);
	}
}

static void a_small_read_needs_one_unit_or_only_its_own_blocks(void **state)
{
	(void)state;
	fill_mixed();
	struct piece whole = compressed(lz4, 0);

	for (uint64_t at = 0; at < SIZE; at += FRAME_BLOCK) {
		struct piece p = piece_cut(&whole, at, at + FRAME_BLOCK);
		bool is_noise = at / UNIT_MAX >= 3 && at / UNIT_MAX < 7;

		assert_int_equal(p.units, 1);
		assert_in_range(piece_end_block(&p) - piece_first_block(&p), 1, is_noise ? 2 : 16);
	}
}

static void noise_is_left_alone_and_never_reaches_zstd(void **state)
{
	struct encoder e = {0};

	(void)state;
	fill_random(plain, SIZE, 256);
	table.len = 0;
	assert_int_equal(encoder_compress(&e, zstd, plain, SIZE, 0, payload, &table), SIZE);
	assert_null(e.zstd);
}

static void noise_that_repeats_or_is_uneven_shrinks(void **state)
{
	(void)state;
	fill_random(plain, SIZE, 256);
	repeat(plain, SIZE, 5003);
	assert_in_range(compressed(lz4, 0).frame.length, 1, SIZE / 8);
	assert_in_range(compressed(zstd, 0).frame.length, 1, SIZE / 8);

	/* Like 16-bit weights: every other byte has few values. */
	fill_random(plain, SIZE, 256);
	for (size_t i = 1; i < SIZE; i += 2)
		plain[i] &= 0x83;
	assert_in_range(compressed(zstd, 0).frame.length, 1, SIZE / 8 * 7);
}

static void a_unit_that_does_not_expand_to_its_size_is_damage(void **state)
{
	(void)state;
	fill_mixed();
	for (int i = 0; i < 4; i++) {
		struct piece p = compressed(i & 1 ? lz4 : zstd, 0);
		struct decoder d = {0};

		if (i & 2)
			memset(payload, 0xff, FRAME_BLOCK);
		else
			unit_describe(table.data, UNIT_MAX - 1, piece_unit(&p, PLAIN_AT).stored);
		p = piece_cut(&p, 10, 20);
		assert_int_equal(expand(&d, &p), -EBADMSG);
		assert_int_equal(expand(&d, &p), -EBADMSG);
		decoder_free(&d);
	}
}

static void pieces_whose_units_do_not_fit_are_rejected(void **state)
{
	uint8_t grown[UNIT_ENTRY_SIZE];
	struct buf bytes = {0};
	struct piece bad[8], out;

	(void)state;
	fill_mixed();
	bad[0] = compressed(lz4, 0);
	assert_int_equal(round_trip(bad[0], &bytes, &out), 0);
	for (size_t i = 1; i < COUNT_OF(bad); i++)
		bad[i] = bad[0];
	unit_describe(grown, 10, 11);
	bad[0].units--;
	bad[1].units = 0;
	bad[2].skip--;
	bad[3].skip++;
	bad[4].stored_at++;
	bad[5].codec = CODECS;
	bad[6].skip = bad[6].plain_at = UINT32_MAX - 5;
	bad[7].data = grown;
	bad[7].length = bad[7].units = 1;
	for (size_t i = 0; i < COUNT_OF(bad); i++)
		assert_int_equal(round_trip(bad[i], &bytes, &out), -EBADMSG);
	buf_free(&bytes);
}

static void a_setting_is_read_as_it_is_printed(void **state)
{
	const char *const good[] = {"none", "lz4", "lz4:12", "zstd", "zstd:1", "zstd:19"};
	const char *const bad[] = {"",	    "lz",     "lz44",	 "none:1",  "lz4:13",
				   "zstd:", "zstd:0", "zstd:20", "zstd:-1", ":3"};
	char text[COMPRESSION_TEXT_SIZE];
	struct compression c;

	(void)state;
	for (size_t i = 0; i < COUNT_OF(good); i++) {
		assert_true(compression_parse(good[i], &c));
		assert_string_equal(compression_text(c, text), good[i]);
	}
	for (size_t i = 0; i < COUNT_OF(bad); i++)
		assert_false(compression_parse(bad[i], &c));
}

static void a_layout_that_says_nothing_follows_the_file_system(void **state)
{
	struct cluster_map map = {.rules.compression = lz4};
	struct buf bytes = {0};
	struct layout l, back;

	(void)state;
	assert_int_equal(layout_decode((struct slice){0}, &l), 0);
	l.mirrors = 2;
	layout_encode(&l, &bytes);
	assert_int_equal(bytes.data[0], 2); /* which earlier versions read */
	assert_int_equal(layout_compression(buf_slice(&bytes), &map).codec, CODEC_LZ4);

	l.compression = (struct compression){CODEC_ZSTD, 9};
	bytes.len = 0;
	layout_encode(&l, &bytes);
	assert_int_equal(layout_decode(buf_slice(&bytes), &back), 0);
	assert_true(compression_equal(back.compression, l.compression));
	assert_true(compression_equal(layout_compression(buf_slice(&bytes), &map), l.compression));
	assert_int_equal(layout_copies(buf_slice(&bytes), &map), 2);
	bytes.data[4] = 20;
	assert_int_equal(layout_decode(buf_slice(&bytes), &back), -EBADMSG);
	buf_free(&bytes);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(any_cut_of_a_cut_gives_its_bytes_after_the_wire),
		cmocka_unit_test(stored_sizes_add_up_however_it_is_cut),
		cmocka_unit_test(a_small_read_needs_one_unit_or_only_its_own_blocks),
		cmocka_unit_test(noise_is_left_alone_and_never_reaches_zstd),
		cmocka_unit_test(noise_that_repeats_or_is_uneven_shrinks),
		cmocka_unit_test(a_unit_that_does_not_expand_to_its_size_is_damage),
		cmocka_unit_test(pieces_whose_units_do_not_fit_are_rejected),
		cmocka_unit_test(a_setting_is_read_as_it_is_printed),
		cmocka_unit_test(a_layout_that_says_nothing_follows_the_file_system),
	};

	dice = dice_new();
	int failed = cmocka_run_group_tests(tests, NULL, NULL);

	buf_free(&table);
	return failed;
}

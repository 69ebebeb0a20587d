#include "base/hash.h"
#include "base/mem.h"
#include "format/cluster.h"
#include "format/piece.h"
#include "support/unit.h"

#include <errno.h>
#include <string.h>

static struct piece inline_piece(const uint8_t *data, uint32_t length)
{
	return (struct piece){100, length, PIECE_INLINE, .data = data, .crc = hash_crc32c(0, data, length)};
}

static struct located_piece stored_piece(void)
{
	return (struct located_piece){
		.piece = {1000, 9000, PIECE_SEGMENT, {7, FRAME_BLOCK, 20000}, .skip = 4000},
		.copies = {2, {5, 1}},
		.grant = {GRANT_READ, FRAME_BLOCK, 0, 4, 1234567, {9, 8, 7}},
	};
}

/* out may point into bytes. */
static int round_trip(struct located_piece in, struct buf *bytes, struct located_piece *out)
{
	struct wire w = wire_writer(bytes);

	bytes->len = 0;
	wire_located_piece(&w, &in);
	w = wire_reader(buf_slice(bytes));
	wire_located_piece(&w, out);
	return wire_end(&w);
}

static void a_cut_of_a_segment_moves_its_skip(void **state)
{
	struct piece whole = stored_piece().piece;
	struct piece cut = piece_cut(&whole, 1096, 5192);

	(void)state;
	assert_int_equal(cut.offset, 1096);
	assert_int_equal(cut.length, 4096);
	assert_int_equal(cut.skip, 4096);
	assert_int_equal(piece_first_block(&cut), 1);
	assert_int_equal(piece_end_block(&cut), 2);
	cut = piece_cut(&whole, 0, UINT64_MAX);
	assert_int_equal(cut.offset, 1000);
	assert_int_equal(cut.length, 9000);
	assert_int_equal(piece_first_block(&cut), 0);
	assert_int_equal(piece_end_block(&cut), 4);
}

static void a_cut_is_as_sound_as_its_original(void **state)
{
	uint8_t data[] = "0123456789";
	struct piece whole = inline_piece(data, 10);

	(void)state;
	for (unsigned start = 0; start < 10; start++) {
		for (unsigned end = start + 1; end <= 10; end++) {
			struct piece cut = piece_cut(&whole, 100 + start, 100 + end);

			assert_ptr_equal(cut.data, data + start);
			assert_int_equal(cut.length, end - start);
			assert_true(piece_inline_sound(&cut));
			for (unsigned damaged = 0; damaged < 10; damaged++) {
				data[damaged] ^= 1;
				cut = piece_cut(&whole, 100 + start, 100 + end);
				assert_false(piece_inline_sound(&cut));
				cut = piece_cut(&cut, 100 + start, 101 + start);
				assert_false(piece_inline_sound(&cut));
				data[damaged] ^= 1;
			}
		}
	}
}

static void pieces_survive_the_wire(void **state)
{
	struct located_piece in = stored_piece(), out;
	struct buf bytes = {0};

	(void)state;
	assert_int_equal(round_trip(in, &bytes, &out), 0);
	assert_true(out.piece.offset == 1000 && out.piece.length == 9000 && out.piece.skip == 4000);
	assert_memory_equal(&out.piece.frame, &in.piece.frame, sizeof(in.piece.frame));
	assert_true(out.copies.count == 2 && out.copies.target[0] == 5 && out.copies.target[1] == 1);
	assert_true(out.grant.rights == GRANT_READ && out.grant.frame_offset == FRAME_BLOCK);
	assert_true(out.grant.end_block == 4 && out.grant.expires == 1234567);
	assert_memory_equal(out.grant.mac, in.grant.mac, sizeof(in.grant.mac));

	in.piece = inline_piece((const uint8_t *)"hello", 5);
	assert_int_equal(round_trip(in, &bytes, &out), 0);
	assert_true(out.piece.offset == 100 && out.piece.length == 5 && out.copies.count == 0);
	assert_memory_equal(out.piece.data, "hello", 5);
	assert_true(piece_inline_sound(&out.piece));
	buf_free(&bytes);
}

static void values_out_of_range_are_rejected(void **state)
{
	struct located_piece bad[12], out;
	struct buf bytes = {0};

	(void)state;
	for (size_t i = 0; i < COUNT_OF(bad); i++)
		bad[i] = stored_piece();
	bad[0].piece.kind = PIECE_COLD + 1;
	bad[1].piece.length = 0;
	bad[2].piece.offset = FILE_SIZE_MAX - 8999;
	bad[3].piece.skip = 11001;
	bad[4].piece.skip = UINT32_MAX;
	bad[5].piece.frame.offset = 1;
	bad[6].copies.count = 0;
	bad[7].copies.count = COPIES_MAX + 1;
	bad[8].copies.target[1] = TARGETS_MAX;
	bad[9].grant.rights = 4;
	bad[10].grant.first_block = 5;
	bad[11].piece = inline_piece((const uint8_t *)"", 0);
	for (size_t i = 0; i < COUNT_OF(bad); i++)
		assert_int_equal(round_trip(bad[i], &bytes, &out), -EBADMSG);
	buf_free(&bytes);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_cut_of_a_segment_moves_its_skip),
		cmocka_unit_test(a_cut_is_as_sound_as_its_original),
		cmocka_unit_test(pieces_survive_the_wire),
		cmocka_unit_test(values_out_of_range_are_rejected),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

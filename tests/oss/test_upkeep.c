/* Checking, making and dropping copies on a target. */
#include "support/storage_rig.h"

#include <errno.h>
#include <unistd.h>

#define BLOCKS 8

/* Stores blocks 2, 3 and 6 of f as a job would, with the checksums that a read of them gives. */
static int copy_some(struct storage_rig *r, struct targets *as, const struct test_frame *f, uint32_t to)
{
	const struct span spans[] = {{f->ref, 2, 2}, {f->ref, 6, 1}};
	uint8_t bytes[4 * FRAME_BLOCK] = {0}, *into = bytes + FRAME_BLOCK;

	for (size_t i = 0; i < COUNT_OF(spans); into += (size_t)spans[i++].count * FRAME_BLOCK) {
		struct target_read read = rig_read_of(0, f);

		read.first_block = spans[i].first;
		read.block_count = spans[i].count;
		read.into = into;
		read.head = bytes;
		targets_read(r->as_admin, &read, 1);
		assert_int_equal(read.result, 0);
	}
	return targets_mend(as, to, spans, COUNT_OF(spans), bytes);
}

static int verify(struct storage_rig *r, const struct test_frame *f, uint32_t first, uint32_t count)
{
	return targets_verify(r->as_admin, 1, &(struct span){f->ref, first, count}, 1);
}

static void blocks_that_were_not_copied_never_read_as_zeros(void **state)
{
	struct storage_rig *r = rig_with_targets(state, 0);
	struct test_frame *f = rig_frame(r, 5, FRAME_BLOCK, BLOCKS * FRAME_BLOCK);
	struct target_read read = rig_read_of(1, f);

	assert_int_equal(rig_write(r, 0, f, false), 0);
	assert_int_equal(verify(r, f, 2, 2), -ENOENT);
	assert_int_equal(copy_some(r, r->as_admin, f, 1), 0);
	for (read.first_block = 0, read.block_count = 1; read.first_block < BLOCKS; read.first_block++) {
		int expected = 0x4c >> read.first_block & 1 ? 0 : -EBADMSG;

		assert_int_equal(rig_read(r, f, read), expected);
		assert_int_equal(verify(r, f, read.first_block, 1), expected);
	}
	assert_int_equal(unlink(rig_segment_file(r, 1, 5)), 0);
	assert_int_equal(verify(r, f, 2, 2), -ENOENT);
	assert_int_equal(copy_some(r, r->as_admin, f, 1), 0);
	assert_int_equal(verify(r, f, 2, 2), 0);
	assert_int_equal(rig_usage(r, 1).segments, 1);
	free(f);
}

static void a_late_discard_spares_a_copy_that_was_made_since(void **state)
{
	struct storage_rig *r = rig_with_targets(state, 0);
	struct test_frame *f = rig_frame(r, 5, 0, BLOCKS * FRAME_BLOCK);
	uint64_t token;

	assert_int_equal(rig_write(r, 0, f, false), 0);
	assert_int_equal(targets_token(r->as_admin, 1, 5, &token), 0);
	assert_int_equal(copy_some(r, r->as_admin, f, 1), 0);
	assert_int_equal(targets_discard(r->as_admin, 1, 5, token), -ESTALE);
	rig_stop_storage(r);
	rig_start_storage(r);
	assert_int_equal(targets_discard(r->as_admin, 1, 5, token), -ESTALE);
	assert_int_equal(verify(r, f, 2, 2), 0);

	assert_int_equal(targets_token(r->as_admin, 1, 5, &token), 0);
	assert_int_equal(targets_discard(r->as_client, 1, 5, token), -EPERM);
	assert_int_equal(targets_discard(r->as_admin, 1, 5, token), 0);
	assert_int_not_equal(copy_some(r, r->as_client, f, 1), 0);
	assert_int_equal(verify(r, f, 2, 2), -ENOENT);
	free(f);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		STORAGE_TEST(blocks_that_were_not_copied_never_read_as_zeros),
		STORAGE_TEST(a_late_discard_spares_a_copy_that_was_made_since),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

/* Limits, usage and trimming. */
#include "base/crew.h"
#include "support/storage_rig.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#define LENGTH (252 * KIB)
#define STRIDE (256 * KIB)  /* such a frame's size */
#define OVERHEAD (64 * KIB) /* more than a target's directories and slack come to here */

struct filler {
	struct storage_rig *rig;
	atomic_uint next, stored, refused;
};

static void fill(void *arg)
{
	struct filler *f = arg;
	int rc;

	do {
		unsigned n = f->next++;

		rc = rig_put(f->rig, 0, n % 2, n / 2 * STRIDE, LENGTH);
		f->stored += rc == 0;
	} while (rc == 0);
	f->refused += rc == -ENOSPC;
}

static uint64_t file_allocated(struct storage_rig *r, uint64_t segment)
{
	struct stat st;

	assert_int_equal(stat(rig_segment_file(r, 0, segment), &st), 0);
	return (uint64_t)st.st_blocks * S_BLKSIZE;
}

static void racing_writers_fill_the_limit_and_no_more(void **state)
{
	struct storage_rig *r = rig_with_targets(state, 8 * MIB);
	struct crew *writers = crew_new("writer", 8);
	struct filler f = {.rig = r};

	for (int i = 0; i < 8; i++)
		crew_run(writers, fill, &f);
	crew_free(writers);
	assert_int_equal(f.refused, 8);
	assert_int_equal(f.stored, 8 * MIB / STRIDE - 1);
	assert_true(rig_allocated(r, 0) <= 8 * MIB);

	struct target_usage u = rig_usage(r, 0);
	assert_int_equal(u.capacity, 8 * MIB);
	assert_int_equal(u.used, file_allocated(r, 0) + file_allocated(r, 1));
	assert_true(u.available < STRIDE);
	assert_int_equal(rig_put(r, 1, 5, 0, LENGTH), 0);
}

static void what_is_reported_available_can_be_written(void **state)
{
	struct storage_rig *r = rig_with_targets(state, MIB);
	uint32_t length = (uint32_t)rig_usage(r, 0).available / FRAME_BLOCK * FRAME_BLOCK - FRAME_BLOCK;

	assert_in_range(length, MIB - OVERHEAD, MIB);
	assert_int_equal(rig_put(r, 0, 1, 0, length + 1), -ENOSPC);
	assert_int_equal(access(rig_segment_file(r, 0, 1), F_OK), -1);
	assert_int_equal(rig_put(r, 0, 1, 0, length), 0);
	assert_true(rig_allocated(r, 0) <= MIB);
}

static void a_repeated_write_counts_once_even_when_full(void **state)
{
	struct storage_rig *r = rig_with_targets(state, MIB);

	for (uint32_t i = 0; i < 6; i++)
		assert_int_equal(rig_put(r, 0, 1, i / 2 * 2 * STRIDE, LENGTH), 0);
	uint64_t used = rig_usage(r, 0).used;
	assert_int_equal(used, file_allocated(r, 1));
	assert_int_equal(rig_put(r, 0, 1, STRIDE, LENGTH), -ENOSPC);
	assert_int_equal(rig_put(r, 0, 1, 2 * STRIDE, LENGTH), 0);
	assert_int_equal(rig_usage(r, 0).used, used);
	assert_int_equal(rig_get(r, 0, 1, 2 * STRIDE, LENGTH), 0);
}

static void usage_is_recounted_at_start(void **state)
{
	struct storage_rig *r = rig_with_targets(state, 8 * MIB);

	for (uint64_t i = 0; i < 3; i++)
		assert_int_equal(rig_put(r, 0, i * 200, MIB, LENGTH), 0);
	struct target_usage before = rig_usage(r, 0);
	rig_stop_storage(r);
	rig_start_storage(r);
	struct target_usage after = rig_usage(r, 0);
	assert_int_equal(after.segments, 3);
	assert_in_range(after.used, 3 * STRIDE, 3 * STRIDE + OVERHEAD);
	assert_int_equal(after.used, before.used);
	assert_int_equal(after.available, before.available);
	assert_int_equal(rig_get(r, 0, 400, MIB, LENGTH), 0);
}

static void targets_share_their_disk_less_a_reserve(void **state)
{
	struct storage_rig *r = *state;

	for (unsigned i = 0; i < RIG_TARGETS; i++)
		assert_int_equal(oss_format_target(r->target_dirs[i], &r->admin,
						   (uint64_t[]){10 * MIB, 0, 100 * GIB}[i], NULL),
				 0);
	rig_start_storage(r);
	r->disk.size = 1000 * MIB;
	r->disk.available = 120 * MIB;
	assert_int_equal(rig_usage(r, 0).capacity, 10 * MIB);
	for (uint32_t i = 1; i < RIG_TARGETS; i++) {
		assert_in_range(rig_usage(r, i).available, 50 * MIB - OVERHEAD, 50 * MIB + OVERHEAD);
		assert_int_equal(rig_usage(r, i).capacity, rig_usage(r, i).available);
	}

	r->disk.size = 1000 * GIB;
	r->disk.available = GIB + 3 * MIB;
	assert_in_range(rig_usage(r, 0).available, MIB - OVERHEAD, MIB);
	assert_int_equal(rig_put(r, 1, 1, 0, 2 * MIB), 0);
	r->disk.available = GIB;
	assert_int_equal(rig_usage(r, 1).available, 0);
	assert_int_equal(rig_put(r, 1, 2, 0, 1), -ENOSPC);
	assert_int_equal(targets_trim(r->as_admin, 1, 1, NULL, 0), 0);
}

static void a_trim_frees_the_disk_and_keeps_the_rest(void **state)
{
	struct storage_rig *r = rig_with_targets(state, 0);
	struct segment_range keep[] = {{STRIDE, 2 * STRIDE}, {3 * STRIDE, 4 * STRIDE}};

	for (uint32_t i = 0; i < 5; i++)
		assert_int_equal(rig_put(r, 0, 1, i * STRIDE, LENGTH), 0);
	assert_int_equal(targets_trim(r->as_admin, 0, 1, keep, COUNT_OF(keep)), 0);
	assert_in_range(file_allocated(r, 1), 2 * STRIDE, 2 * STRIDE + OVERHEAD);
	assert_int_equal(rig_usage(r, 0).used, file_allocated(r, 1));
	for (uint32_t i = 0; i < 5; i++)
		assert_int_equal(rig_get(r, 0, 1, i * STRIDE, LENGTH), i % 2 ? 0 : -EBADMSG);

	for (int repeat = 0; repeat < 2; repeat++) {
		assert_int_equal(targets_trim(r->as_admin, 0, 1, NULL, 0), 0);
		assert_int_equal(rig_usage(r, 0).used, 0);
		assert_int_equal(rig_usage(r, 0).segments, 0);
	}
	assert_true(rig_allocated(r, 0) < OVERHEAD);
	assert_int_equal(rig_get(r, 0, 1, STRIDE, LENGTH), -ENOENT);
}

static void a_bad_trim_frees_nothing(void **state)
{
	static const struct segment_range bad[][2] = {
		{{8192, 12288}, {0, 4096}},
		{{0, 8192}, {4096, 12288}},
		{{0, 4096}, {8192, 8192}},
		{{0, 4096}, {8192, 9000}},
		{{0, 4096}, {8192, SEGMENT_MAX + 4096}},
	};
	struct storage_rig *r = rig_with_targets(state, 0);

	assert_int_equal(rig_put(r, 0, 1, 0, LENGTH), 0);
	assert_int_equal(targets_trim(r->as_client, 0, 1, NULL, 0), -EPERM);
	for (size_t i = 0; i < COUNT_OF(bad); i++)
		assert_int_equal(targets_trim(r->as_admin, 0, 1, bad[i], 2), -EINVAL);
	assert_int_equal(rig_get(r, 0, 1, 0, LENGTH), 0);
}

static void a_straggler_cannot_bring_back_a_deleted_segment(void **state)
{
	struct storage_rig *r = rig_with_targets(state, 0);
	struct test_frame *f = rig_frame(r, 1, 0, LENGTH);

	assert_int_equal(targets_trim(r->as_admin, 0, 1, NULL, 0), 0);
	assert_int_equal(rig_write(r, 0, f, false), -EKEYEXPIRED);
	assert_int_equal(rig_usage(r, 0).segments, 0);
	f->grant.expires += 60;
	f->grant = rig_sign(r, 1, f->grant);
	assert_int_equal(rig_write(r, 0, f, false), 0);
	free(f);
}

static void churn(void *arg)
{
	struct filler *f = arg;

	for (unsigned n; (n = f->next++) < 400;) {
		struct test_frame *frame = rig_frame(f->rig, n % 2, n * STRIDE, 5000);

		frame->grant.expires += 3600; /* past any fence */
		frame->grant = rig_sign(f->rig, n % 2, frame->grant);
		if (n % 5 == 0)
			f->refused += targets_trim(f->rig->as_admin, 0, n % 2,
						   &(struct segment_range){0, n / 2 * STRIDE + STRIDE},
						   n % 3 == 0) < 0;
		else
			f->refused += rig_write(f->rig, 0, frame, n % 3 == 0) < 0;
		free(frame);
	}
}

static void usage_stays_exact_while_trims_race_writes(void **state)
{
	struct storage_rig *r = rig_with_targets(state, GIB);
	struct crew *crew = crew_new("churn", 6);
	struct filler f = {.rig = r};

	for (int i = 0; i < 6; i++)
		crew_run(crew, churn, &f);
	crew_free(crew);
	assert_int_equal(f.refused, 0);
	struct target_usage counted = rig_usage(r, 0);
	rig_stop_storage(r);
	rig_start_storage(r);
	assert_int_equal(counted.used, rig_usage(r, 0).used);
	assert_int_equal(counted.segments, rig_usage(r, 0).segments);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		STORAGE_TEST(racing_writers_fill_the_limit_and_no_more),
		STORAGE_TEST(what_is_reported_available_can_be_written),
		STORAGE_TEST(a_repeated_write_counts_once_even_when_full),
		STORAGE_TEST(usage_is_recounted_at_start),
		STORAGE_TEST(targets_share_their_disk_less_a_reserve),
		STORAGE_TEST(a_trim_frees_the_disk_and_keeps_the_rest),
		STORAGE_TEST(a_bad_trim_frees_nothing),
		STORAGE_TEST(a_straggler_cannot_bring_back_a_deleted_segment),
		STORAGE_TEST(usage_stays_exact_while_trims_race_writes),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

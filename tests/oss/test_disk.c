/* What reaches the disk, by which path, and what happens when it fails. */
#include "base/crew.h"
#include "support/storage_rig.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#define WRITERS 8

struct writers {
	struct storage_rig *rig;
	atomic_uint next;
	int results[WRITERS];
};

static void write_one(void *arg)
{
	struct writers *w = arg;
	unsigned n = w->next++;
	struct test_frame *f = rig_frame(w->rig, 1, n * MIB, 100000);

	w->results[n] = rig_write(w->rig, 0, f, n % 2);
	free(f);
}

/* Has every writer inside the disk's write at the same time, all in one segment. */
static void write_together(struct writers *w)
{
	struct crew *crew = crew_new("writer", WRITERS);

	w->rig->disk.hold_writes_for = WRITERS;
	for (int i = 0; i < WRITERS; i++)
		crew_run(crew, write_one, w);
	crew_free(crew);
}

static void lose_power(struct storage_rig *r)
{
	rig_stop_storage(r);
	faulty_disk_lose_power(&r->disk);
	rig_start_storage(r);
}

static bool direct_io_works(struct storage_rig *r, uint64_t segment)
{
	int fd = open(rig_segment_file(r, 0, segment), O_RDONLY | O_DIRECT);

	return fd >= 0 && close(fd) == 0;
}

static void parallel_writes_survive_power_loss(void **state)
{
	struct writers w = {.rig = rig_with_targets(state, 0)};

	write_together(&w);
	lose_power(w.rig);
	for (unsigned i = 0; i < WRITERS; i++) {
		assert_int_equal(w.results[i], 0);
		assert_int_equal(rig_get(w.rig, 0, 1, i * MIB, 100000), 0);
	}
}

static void a_name_left_unsynced_by_a_crash_is_synced_by_the_next_write(void **state)
{
	struct storage_rig *r = rig_with_targets(state, 0);

	r->disk.next_file_sync_error = -EIO;
	assert_int_equal(rig_put(r, 0, 1, 0, 100), -EIO);
	rig_stop_storage(r);
	rig_start_storage(r);
	assert_int_equal(rig_put(r, 0, 1, 0, 100), 0);
	lose_power(r);
	assert_int_equal(rig_get(r, 0, 1, 0, 100), 0);
}

static void one_failed_sync_fails_every_write_it_might_have_covered(void **state)
{
	struct writers w = {.rig = rig_with_targets(state, 0)};
	struct storage_rig *r = w.rig;

	r->disk.next_file_sync_error = -EIO;
	write_together(&w);
	for (unsigned i = 0; i < WRITERS; i++)
		assert_int_equal(w.results[i], -EIO);
	assert_int_equal(rig_put(r, 0, 1, 0, 100000), -EIO);
	assert_int_equal(rig_put(r, 0, 2, 0, 100000), 0);
	lose_power(r);
	assert_int_equal(rig_get(r, 0, 1, 0, 100000), -EBADMSG);
	assert_int_equal(rig_get(r, 0, 2, 0, 100000), 0);
}

static void a_failed_segment_can_still_be_read_and_deleted(void **state)
{
	struct storage_rig *r = rig_with_targets(state, 0);

	assert_int_equal(rig_put(r, 0, 1, 0, 100), 0);
	r->disk.next_file_sync_error = -EIO;
	assert_int_equal(rig_put(r, 0, 1, MIB, 100), -EIO);
	assert_int_equal(rig_get(r, 0, 1, 0, 100), 0);
	assert_int_equal(rig_put(r, 0, 1, MIB, 100), -EIO);
	assert_int_equal(targets_trim(r->as_admin, 0, 1, NULL, 0), 0);
	assert_int_equal(rig_usage(r, 0).used, 0);
}

static void a_failed_directory_sync_stops_new_segments_on_that_target(void **state)
{
	struct storage_rig *r = rig_with_targets(state, 0);

	r->disk.next_directory_sync_error = -EIO;
	assert_int_equal(rig_put(r, 0, 1, 0, 100), -EIO);
	assert_int_equal(rig_put(r, 0, 2, 0, 100), -EIO);
	assert_int_equal(rig_put(r, 1, 3, 0, 100), 0);
}

static void disk_errors_reach_the_caller_and_pass(void **state)
{
	struct storage_rig *r = rig_with_targets(state, 2 * MIB);

	r->disk.write_error = -EREMOTEIO;
	assert_int_equal(rig_put(r, 0, 1, 0, MIB), -EIO);
	assert_true(rig_usage(r, 0).used >= MIB / 2);
	r->disk.write_error = -EDQUOT;
	assert_int_equal(rig_put(r, 0, 1, 0, MIB), -ENOSPC);
	r->disk.write_error = 0;
	assert_int_equal(rig_put(r, 0, 1, 0, MIB), 0);
	r->disk.read_error = -ENODATA;
	assert_int_equal(rig_get(r, 0, 1, 0, MIB), -EIO);
	r->disk.read_error = 0;
	assert_int_equal(rig_get(r, 0, 1, 0, MIB), 0);
}

static void a_segment_deleted_behind_the_server_is_noticed(void **state)
{
	struct storage_rig *r = rig_with_targets(state, 0);
	struct test_frame *f = rig_frame(r, 1, 0, 100);
	struct target_read read = rig_read_of(0, f);

	assert_int_equal(rig_write(r, 0, f, false), 0);
	assert_int_equal(unlink(rig_segment_file(r, 0, 1)), 0);
	assert_int_equal(rig_put(r, 0, 1, MIB, 100), -EIO);
	read.from_disk = true;
	assert_int_equal(rig_read(r, f, read), -ENOENT);
	free(f);
}

static void bulk_bypasses_the_page_cache_unless_kept_warm(void **state)
{
	struct storage_rig *r = rig_with_targets(state, 0);
	struct test_frame *warm = rig_frame(r, 1, 0, MIB);
	struct target_read read = rig_read_of(0, warm);

	assert_int_equal(rig_write(r, 0, warm, true), 0);
	assert_int_equal(rig_read(r, warm, read), 0);
	assert_int_equal(r->disk.direct_reads + r->disk.direct_writes, 0);
	assert_int_equal(rig_put(r, 0, 2, 0, MIB), 0);
	assert_int_equal(rig_get(r, 0, 2, 0, MIB), 0);
	if (direct_io_works(r, 2)) {
		assert_true(r->disk.direct_writes == 1 && r->disk.direct_reads == 1);
		r->disk.rot_cached_reads = true;
		assert_int_equal(rig_read(r, warm, read), -EBADMSG);
		read.from_disk = true;
		assert_int_equal(rig_read(r, warm, read), 0);
	}
	free(warm);
}

static void a_file_system_without_direct_io_works(void **state)
{
	struct storage_rig *r = rig_with_targets(state, 0);

	for (uint64_t segment = 0; segment < 2; segment++) {
		r->disk.refuse_direct_open = segment == 0;
		r->disk.refuse_direct_io = segment == 1;
		assert_int_equal(rig_put(r, 0, segment, 0, MIB), 0);
		assert_int_equal(rig_get(r, 0, segment, 0, MIB), 0);
	}
	assert_int_equal(r->disk.direct_reads + r->disk.direct_writes, 0);
}

struct punching {
	struct storage_rig *rig;
	int result;
};

static void keep_the_first_frame(void *arg)
{
	struct punching *p = arg;

	p->result = targets_trim(p->rig->as_admin, 0, 1, &(struct segment_range){0, MIB}, 1);
}

static void a_slow_punch_holds_up_no_read(void **state)
{
	struct punching p = {rig_with_targets(state, 0), -1};
	struct crew *crew = crew_new("trimmer", 2);
	struct punching again = p;

	assert_int_equal(rig_put(p.rig, 0, 1, 0, 100), 0);
	assert_int_equal(rig_put(p.rig, 0, 1, MIB, 100), 0);
	p.rig->disk.hold_punches = true;
	crew_run(crew, keep_the_first_frame, &p);
	for (int64_t end = clock_now() + 20 * SECOND; !p.rig->disk.punch_held && clock_now() < end;)
		clock_sleep(MILLISECOND);
	crew_run(crew, keep_the_first_frame, &again); /* as after a timeout */
	clock_sleep(100 * MILLISECOND);
	int rc = p.rig->disk.punch_held ? rig_get(p.rig, 0, 1, 0, 100) : -ETIMEDOUT;

	p.rig->disk.hold_punches = false;
	crew_free(crew);
	assert_int_equal(rc, 0);
	assert_int_equal(p.result, 0);
	assert_int_equal(again.result, 0);
	assert_int_equal(rig_get(p.rig, 0, 1, MIB, 100), -EBADMSG);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		STORAGE_TEST(parallel_writes_survive_power_loss),
		STORAGE_TEST(a_name_left_unsynced_by_a_crash_is_synced_by_the_next_write),
		STORAGE_TEST(one_failed_sync_fails_every_write_it_might_have_covered),
		STORAGE_TEST(a_failed_segment_can_still_be_read_and_deleted),
		STORAGE_TEST(a_failed_directory_sync_stops_new_segments_on_that_target),
		STORAGE_TEST(a_slow_punch_holds_up_no_read),
		STORAGE_TEST(disk_errors_reach_the_caller_and_pass),
		STORAGE_TEST(a_segment_deleted_behind_the_server_is_noticed),
		STORAGE_TEST(bulk_bypasses_the_page_cache_unless_kept_warm),
		STORAGE_TEST(a_file_system_without_direct_io_works),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

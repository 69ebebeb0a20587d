/* The pattern, sets of files, and the simulated GPUs that read them. */
#include "gauge/pattern.h"
#include "gauge/training.h"
#include "support/scratch.h"
#include "support/unit.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

static void start_job(struct job *j, void **state)
{
	*j = (struct job){0};
	snprintf(j->dir, sizeof(j->dir), "%s", (char *)*state);
	dataset_try_direct(j);
}

static void any_wrong_byte_is_found(void **state)
{
	static uint8_t data[2 * PATTERN_PAGE + 101];

	(void)state;
	pattern_fill(data, sizeof(data), 7, MIB);
	assert_int_equal(pattern_match(data, sizeof(data), 7, MIB), sizeof(data));
	for (size_t at = 0; at < sizeof(data); at++) {
		data[at] ^= 1 << at % 8;
		assert_int_equal(pattern_match(data, sizeof(data), 7, MIB), at);
		data[at] ^= 1 << at % 8;
	}
	assert_in_range(pattern_match(data, sizeof(data), 8, MIB), 0, 7);
	assert_in_range(pattern_match(data, sizeof(data), 7, MIB + PATTERN_PAGE), 0, 7);
}

static void a_set_is_read_once_and_leaves_nothing(void **state)
{
	struct job j;
	struct dataset s = {&j, "set", .file_size = 110 * KIB};

	start_job(&j, state);
	assert_int_equal(dataset_write(&s, 37, 4, NEVER).amount, 37);
	assert_int_equal(dataset_read(&s, 4, NEVER).amount, 37 * s.file_size);
	assert_int_equal(dataset_remove(&s, 4).amount, 37);
	assert_in_range(dataset_write(&s, 37, 4, 0).amount, 1, 4);
	dataset_remove(&s, 4);
	assert_int_equal(j.status, 0);
	assert_int_equal(access(scratch_path(*state, "set"), F_OK), -1);
}

static void damage_and_a_wrong_length_fail_the_job(void **state)
{
	for (int kind = 0; kind < 6; kind++) {
		static const char *const places[] = {"at byte 5000;", "at byte 8192;", "at byte 10000;"};
		struct job j;
		struct dataset s = {&j, "set", .file_size = 10000};

		start_job(&j, state);
		j.direct &= kind < 3;
		dataset_write(&s, 3, 1, NEVER);
		int fd = open(scratch_path(*state, "set/2/2"), O_RDWR);
		uint8_t byte;

		assert_int_equal(pread(fd, &byte, 1, 5000), 1);
		byte ^= kind % 3 == 0;
		assert_int_equal(pwrite(fd, &byte, 1, 5000), 1);
		assert_int_equal(ftruncate(fd, (off_t[]){10000, 8192, 10001}[kind % 3]), 0);
		close(fd);
		dataset_read(&s, 2, NEVER);
		assert_int_equal(j.status, -EBADMSG);
		assert_contains(j.why.text, "set/2/2");
		assert_contains(j.why.text, places[kind % 3]);
		dataset_remove(&s, 2);
	}
}

/* With next to nothing needed, a trial never gives up, however slow the machine. */
static void each_gpu_reads_a_batch_for_each_step(void **state)
{
	struct profile p = {"p", 8 * KIB, 1, 5, 10 * MILLISECOND, 1e-6, 3, 2};
	struct job j;
	struct dataset s = {&j, "set", .file_size = 11 * p.sample};

	start_job(&j, state);
	dataset_write(&s, 4, 1, NEVER);
	double busy = training_try(&p, &s, 3, 6 * p.compute);

	assert_true(busy > 0 && busy <= 1);
	assert_true(clock_now() - j.began >= 5 * p.compute);
	assert_int_equal(s.turn, 3 * 6 * 5);

	p.per_file = 11;
	p.loaders = 1;
	s.turn = 0;
	training_try(&p, &s, 2, 6 * p.compute);
	assert_int_equal(s.turn, 2 * 3); /* 30 samples span three files */
	assert_int_equal(j.status, 0);
	dataset_remove(&s, 1);
}

/* No storage delivers 4 MiB in a microsecond, though here every batch may be fetched ahead. */
static void prefetching_cannot_hide_slow_storage(void **state)
{
	struct profile p = {"p", 4 * MIB, 1, 1, MICROSECOND, 1e-9, 3, 3};
	struct job j;
	struct dataset s = {&j, "set", .file_size = p.sample};

	start_job(&j, state);
	dataset_write(&s, 1, 1, NEVER);
	double busy = training_try(&p, &s, 1, 0);

	assert_true(busy > 0 && busy < 0.1);
	p.needed = 0.9;
	assert_true(training_try(&p, &s, 1, 0) < 0.1);
	assert_int_equal(j.status, 0);

	p.needed = 1e-9;
	s.key++;
	training_try(&p, &s, 2, 0);
	assert_int_equal(j.status, -EBADMSG);
	dataset_remove(&s, 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(any_wrong_byte_is_found),
		scratch_test(a_set_is_read_once_and_leaves_nothing),
		scratch_test(damage_and_a_wrong_length_fail_the_job),
		scratch_test(each_gpu_reads_a_batch_for_each_step),
		scratch_test(prefetching_cannot_hide_slow_storage),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

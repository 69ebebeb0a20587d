#include "base/crew.h"
#include "base/sys.h"
#include "support/unit.h"

#include <dlfcn.h>
#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

static struct crew *crew;
static atomic_int started, finished, last_thread, misordered;
static atomic_bool gates[3], out_of_threads;

static int reset(void **state)
{
	(void)state;
	started = finished = misordered = 0;
	for (int i = 0; i < 3; i++)
		gates[i] = false;
	return 0;
}

static void await_count(atomic_int *count, int value)
{
	for (int64_t deadline = clock_after(30 * SECOND); *count < value; clock_sleep(MILLISECOND))
		assert_true(clock_now() < deadline);
}

static void wait_at_gate(void *gate)
{
	started++;
	while (!*(atomic_bool *)gate)
		clock_sleep(MILLISECOND);
	last_thread = gettid();
	finished++;
}

static void take_turn(void *turn)
{
	misordered += finished++ != (intptr_t)turn;
}

static void multiply(void *depth)
{
	for (int i = 0; i < 2 && depth; i++)
		crew_run(crew, multiply, (void *)((intptr_t)depth - 1));
	finished++;
}

static void jobs_start_in_order(void **state)
{
	(void)state;
	crew = crew_new("test", 1);
	for (intptr_t i = 0; i < 1000; i++)
		crew_run(crew, take_turn, (void *)i);
	crew_free(crew);
	assert_int_equal(finished, 1000);
	assert_int_equal(misordered, 0);
}

static void free_waits_for_jobs_that_jobs_add(void **state)
{
	(void)state;
	crew = crew_new("test", 4);
	crew_run(crew, multiply, (void *)9);
	crew_free(crew);
	assert_int_equal(finished, 1023);
}

static void jobs_run_at_once_up_to_the_limit(void **state)
{
	(void)state;
	crew = crew_new("test", 3);
	for (int i = 0; i < 5; i++)
		crew_run(crew, wait_at_gate, &gates[0]);
	await_count(&started, 3);
	clock_sleep(50 * MILLISECOND);
	assert_int_equal(started, 3);
	gates[0] = true;
	crew_free(crew);
	assert_int_equal(finished, 5);
}

static void a_lower_limit_holds_for_threads_already_started(void **state)
{
	(void)state;
	crew = crew_new("test", 3);
	for (int i = 0; i < 3; i++)
		crew_run(crew, wait_at_gate, &gates[0]);
	await_count(&started, 3);
	gates[0] = true;
	await_count(&finished, 3);
	crew_resize(crew, 1);
	for (int i = 0; i < 3; i++)
		crew_run(crew, wait_at_gate, &gates[1]);
	await_count(&started, 4);
	clock_sleep(50 * MILLISECOND);
	assert_int_equal(started, 4);
	gates[1] = true;
	crew_free(crew);
	assert_int_equal(finished, 6);
}

static void the_last_thread_to_idle_is_woken(void **state)
{
	(void)state;
	crew = crew_new("test", 3);
	for (int i = 0; i < 3; i++)
		crew_run(crew, wait_at_gate, &gates[i]);
	await_count(&started, 3);
	for (int i = 0; i < 3; i++) {
		gates[i] = true;
		await_count(&finished, i + 1);
		clock_sleep(200 * MILLISECOND);
	}
	int warmest = last_thread;
	crew_run(crew, wait_at_gate, &gates[0]);
	await_count(&finished, 4);
	crew_free(crew);
	assert_int_equal(last_thread, warmest);
}

/* Takes the place of the C library's function, to ask for a stack that nobody can give. */
int pthread_attr_setstacksize(pthread_attr_t *attr, size_t size)
{
	int (*real)(pthread_attr_t *, size_t) = dlsym(RTLD_NEXT, "pthread_attr_setstacksize");

	return real(attr, out_of_threads ? (size_t)1 << 60 : size);
}

static void one_thread_does_all_when_no_more_can_start(void **state)
{
	(void)state;
	crew = crew_new("test", 8);
	crew_run(crew, wait_at_gate, &gates[0]);
	out_of_threads = true;
	for (int i = 0; i < 4; i++)
		crew_run(crew, wait_at_gate, &gates[0]);
	out_of_threads = false;
	await_count(&started, 1);
	clock_sleep(50 * MILLISECOND);
	assert_int_equal(started, 1);
	gates[0] = true;
	crew_free(crew);
	assert_int_equal(finished, 5);
}

static void optional_work_is_refused_only_when_there_is_no_thread(void **state)
{
	(void)state;
	crew = crew_new("test", 8);
	out_of_threads = true;
	assert_false(crew_try_run(crew, wait_at_gate, &gates[0]));
	out_of_threads = false;
	assert_true(crew_try_run(crew, wait_at_gate, &gates[0]));
	out_of_threads = true;
	assert_true(crew_try_run(crew, wait_at_gate, &gates[0]));
	out_of_threads = false;
	gates[0] = true;
	crew_free(crew);
	assert_int_equal(finished, 2);
}

static void a_wait_ends_at_its_deadline(void **state)
{
	int64_t deadline = clock_after(20 * MILLISECOND);
	struct lock lock;
	struct cond cond;
	int wakes = 0;

	(void)state;
	lock_init(&lock);
	cond_init(&cond);
	lock_take(&lock);
	while (cond_wait_until(&cond, &lock, deadline))
		wakes++;
	lock_drop(&lock);
	assert_in_range(clock_now() - deadline, 0, 900 * MILLISECOND);
	assert_in_range(wakes, 0, 2);
	assert_int_equal(clock_after(NEVER), NEVER);
}

static void read_mask(void *mask)
{
	pthread_sigmask(SIG_BLOCK, NULL, mask);
}

static void threads_take_only_their_own_faults(void **state)
{
	struct thread *t;
	sigset_t mask;

	(void)state;
	assert_int_equal(thread_start("a name longer than Linux allows", read_mask, &mask, &t), 0);
	thread_join(t);
	assert_true(sigismember(&mask, SIGTERM) && !sigismember(&mask, SIGSEGV));
	read_mask(&mask);
	assert_false(sigismember(&mask, SIGTERM));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup(jobs_start_in_order, reset),
		cmocka_unit_test_setup(free_waits_for_jobs_that_jobs_add, reset),
		cmocka_unit_test_setup(jobs_run_at_once_up_to_the_limit, reset),
		cmocka_unit_test_setup(a_lower_limit_holds_for_threads_already_started, reset),
		cmocka_unit_test_setup(the_last_thread_to_idle_is_woken, reset),
		cmocka_unit_test_setup(one_thread_does_all_when_no_more_can_start, reset),
		cmocka_unit_test_setup(optional_work_is_refused_only_when_there_is_no_thread, reset),
		cmocka_unit_test(a_wait_ends_at_its_deadline),
		cmocka_unit_test(threads_take_only_their_own_faults),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

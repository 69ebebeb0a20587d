#include "base/pipes.h"
#include "support/unit.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <unistd.h>

static void nobody_gets_bytes_that_were_left_in_a_pipe(void **state)
{
	struct pipe p;
	int held;

	(void)state;
	assert_true(pipe_borrow(&p));
	assert_int_equal(write(p.in, "x", 1), 1);
	pipe_return(p, false);
	assert_true(pipe_borrow(&p));
	assert_int_equal(ioctl(p.out, FIONREAD, &held), 0);
	assert_int_equal(held, 0);
	pipe_return(p, true);
	pipes_trim();
}

static void an_empty_pipe_is_kept_until_a_trim(void **state)
{
	struct rlimit before;
	struct pipe p, other;

	(void)state;
	assert_true(pipe_borrow(&p));
	assert_int_equal(fcntl(p.in, F_GETPIPE_SZ), PIPE_CAPACITY);
	pipe_return(p, true);
	assert_int_equal(getrlimit(RLIMIT_NOFILE, &before), 0);
	assert_int_equal(setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, before.rlim_max}), 0);
	bool first = pipe_borrow(&p), second = pipe_borrow(&other);

	assert_int_equal(setrlimit(RLIMIT_NOFILE, &before), 0);
	assert_true(first);
	assert_false(second);
	pipe_return(p, true);
	pipes_trim();
	assert_int_equal(fcntl(p.in, F_GETFD), -1);
	assert_int_equal(fcntl(p.out, F_GETFD), -1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(nobody_gets_bytes_that_were_left_in_a_pipe),
		cmocka_unit_test(an_empty_pipe_is_kept_until_a_trim),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

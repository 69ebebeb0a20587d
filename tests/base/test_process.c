#include "base/file.h"
#include "base/process.h"
#include "support/unit.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static struct process_id start_child(void)
{
	struct process_id id;
	int ends[2];

	assert_int_equal(pipe(ends), 0);
	pid_t child = fork();
	if (child == 0) {
		prctl(PR_SET_NAME, "a) Z 1 2 ("); /* looks like the fields that follow it in /proc */
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		process_self(&id);
		file_write_all(ends[1], &id, sizeof(id));
		pause();
		_exit(0);
	}
	assert_int_equal(file_read_all(ends[0], &id, sizeof(id)), sizeof(id));
	assert_int_equal(id.pid, child);
	close(ends[0]);
	close(ends[1]);
	return id;
}

static void a_process_is_gone_once_it_is_a_zombie(void **state)
{
	struct process_id id = start_child();
	siginfo_t info;

	(void)state;
	assert_false(process_gone(&id));
	kill(id.pid, SIGSTOP);
	waitid(P_PID, id.pid, &info, WSTOPPED);
	assert_false(process_gone(&id));
	kill(id.pid, SIGKILL);
	waitid(P_PID, id.pid, &info, WEXITED | WNOWAIT);
	assert_true(process_gone(&id));
	waitpid(id.pid, NULL, 0);
	assert_true(process_gone(&id));
}

static void a_reused_number_is_gone_but_a_stranger_is_never(void **state)
{
	struct process_id earlier, other;

	(void)state;
	process_self(&earlier);
	earlier.started--;
	assert_true(process_gone(&earlier));

	other = earlier;
	other.boot[15] ^= 1;
	assert_false(process_gone(&other));
	other = earlier;
	other.pid_namespace++;
	assert_false(process_gone(&other));
	other = earlier;
	other.time_namespace++;
	assert_false(process_gone(&other));
	assert_false(process_gone(&(struct process_id){0}));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_process_is_gone_once_it_is_a_zombie),
		cmocka_unit_test(a_reused_number_is_gone_but_a_stranger_is_never),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

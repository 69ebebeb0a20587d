#include "engine/lmdb_guard.h"
#include "support/unit.h"

#include <signal.h>
#include <stdbool.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

/* How a process ends that is inside the database when it is sent SIGABRT, by itself or by its parent. */
static int end_of_guarded(bool by_itself)
{
	int status;
	pid_t child = fork();

	if (child == 0) {
		MDB_env *env;

		setrlimit(RLIMIT_CORE, &(struct rlimit){0});
		signal(SIGABRT, SIG_DFL);
		mdb_env_create(&env);
		lmdb_guard_install(env);
		lmdb_guard_enter("dir");
		raise(by_itself ? SIGABRT : SIGSTOP);
		sleep(20);
		_exit(0);
	}
	assert_int_equal(waitpid(child, &status, WUNTRACED), child);
	if (WIFSTOPPED(status)) {
		kill(child, SIGABRT);
		kill(child, SIGCONT);
		assert_int_equal(waitpid(child, &status, 0), child);
	}
	return WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
}

static void a_signal_from_outside_is_not_blamed_on_the_database(void **state)
{
	(void)state;
	assert_int_equal(end_of_guarded(true), 1);
	assert_int_equal(end_of_guarded(false), -SIGABRT);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_signal_from_outside_is_not_blamed_on_the_database)};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

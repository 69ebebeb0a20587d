#include "engine/lmdb_guard.h"

#include "base/mem.h"
#include "engine/lmdb_file.h"

#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGABRT};
static struct sigaction displaced[COUNT_OF(faults)];
static _Thread_local const char *volatile guarded;

/* Runs in a signal handler, so it does without the log's formatting. */
static _Noreturn void give_up(void)
{
	static const char before[] = "error: stopping, because ";
	static const char after[] = "/" LMDB_DATA_FILE " is damaged or cannot be read; "
				    "check its disk, and restore it from a backup\n";
	const char *dir = guarded;
	const struct iovec line[] = {{(void *)before, sizeof(before) - 1},
				     {(void *)dir, strlen(dir)},
				     {(void *)after, sizeof(after) - 1}};

	(void)!writev(STDERR_FILENO, line, COUNT_OF(line));
	_exit(1);
}

static void on_fault(int signal, siginfo_t *info, void *context)
{
	(void)context;
	/* A signal that someone sent says nothing about the database. */
	if (guarded && (info->si_code > 0 || (signal == SIGABRT && info->si_pid == getpid())))
		give_up();
	for (size_t i = 0; i < COUNT_OF(faults); i++)
		if (faults[i] == signal)
			sigaction(signal, &displaced[i], NULL);
	/* A real fault happens again on return. */
	if (info->si_code <= 0)
		raise(signal);
}

static void on_assertion(MDB_env *env, const char *message)
{
	(void)env, (void)message;
	if (guarded)
		give_up();
}

static void take_signals(void)
{
	struct sigaction ours = {.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO | SA_ONSTACK};

	for (size_t i = 0; i < COUNT_OF(faults); i++)
		sigaction(faults[i], &ours, &displaced[i]);
}

void lmdb_guard_install(MDB_env *env)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, take_signals);
	mdb_env_set_assert(env, on_assertion);
}

void lmdb_guard_enter(const char *dir)
{
	guarded = dir;
}

int lmdb_guard_leave(int rc)
{
	guarded = NULL;
	return rc;
}

#include "mount/daemon.h"

#include "base/file.h"
#include "base/mem.h"
#include "base/sys.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#define REPORT_FD 3

struct report {
	int rc;
	struct fault fault;
};

static bool parent_waits; /* on REPORT_FD; until then, standard error is a file in memory */
static int stop_signals = -1;

static void report(int rc, const struct fault *f)
{
	struct report r = {.rc = rc};

	if (f)
		fault_set(&r.fault, rc, "%s", f->text);
	file_write_all(REPORT_FD, &r, sizeof(r));
	close(REPORT_FD);
	parent_waits = false;
}

static void copy_early_log(int from)
{
	char bytes[4096];
	ssize_t n;

	for (uint64_t at = 0; (n = file_pread_all(from, bytes, sizeof(bytes), at)) > 0; at += (uint64_t)n)
		file_write_all(STDERR_FILENO, bytes, (size_t)n);
}

/* All three descriptors are above standard error. */
static _Noreturn void run_child(daemon_main *run, void *arg, int null, int early_log, int pipe_end)
{
	struct fault f = {""};

	if (setsid() < 0 || chdir("/") < 0 || dup2(null, STDIN_FILENO) < 0 || dup2(null, STDOUT_FILENO) < 0 ||
	    dup2(early_log, STDERR_FILENO) < 0 || dup2(pipe_end, REPORT_FD) < 0 ||
	    fcntl(REPORT_FD, F_SETFD, FD_CLOEXEC) < 0)
		_exit(EXIT_FAILURE);
	closefrom(REPORT_FD + 1);
	parent_waits = true;

	int rc = run(arg, &f);

	if (parent_waits)
		report(rc < 0 ? rc : fault_set(&f, -EINTR, "stopped by a signal while starting"), &f);
	else if (rc < 0)
		log_error("%s", f.text);
	exit(rc < 0 ? EXIT_FAILURE : EXIT_SUCCESS);
}

static int await_child(pid_t pid, int early_log, int pipe_end, struct fault *f)
{
	struct report r;
	bool reported = file_read_all(pipe_end, &r, sizeof(r)) == sizeof(r);
	int status = 0;

	if (!reported || r.rc < 0)
		waitpid(pid, &status, 0);
	if (reported)
		return fault_set(f, r.rc, "%s", r.fault.text);
	copy_early_log(early_log);
	return fault_set(f, -ECHILD, "the background process died while starting (%s)",
			 WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "it exited");
}

int daemon_start(daemon_main *run, void *arg, struct fault *f)
{
	enum { NOTHING, EARLY_LOG, READER, WRITER };
	int fd[] = {open("/dev/null", O_RDWR | O_CLOEXEC), memfd_create("log", MFD_CLOEXEC), -1, -1};
	pid_t pid = -1;
	int rc;

	fflush(NULL);
	if (fd[NOTHING] >= 0 && fd[EARLY_LOG] >= 0 && pipe2(&fd[READER], O_CLOEXEC) == 0)
		pid = fork();
	if (pid == 0)
		run_child(run, arg, fd[NOTHING], fd[EARLY_LOG], fd[WRITER]);
	if (pid < 0) {
		rc = -errno;
		fault_set(f, rc, "cannot start a background process: %s", strerror(-rc));
	} else {
		close(fd[WRITER]);
		fd[WRITER] = -1;
		rc = await_child(pid, fd[EARLY_LOG], fd[READER], f);
	}
	for (size_t i = 0; i < COUNT_OF(fd); i++)
		if (fd[i] >= 0)
			close(fd[i]);
	return rc;
}

void daemon_ready(int log, const struct fault *warning)
{
	int early_log = parent_waits && log >= 0 ? dup(STDERR_FILENO) : -1;

	if (log >= 0) {
		dup2(log, STDERR_FILENO);
		close(log);
	}
	if (early_log >= 0) {
		copy_early_log(early_log);
		close(early_log);
	}
	if (parent_waits)
		report(0, warning);
}

int daemon_open_log(const char *path, bool *created, struct fault *f)
{
	const int flags = O_WRONLY | O_APPEND | O_CLOEXEC | O_NOCTTY;
	int fd = open(path, flags | O_CREAT | O_EXCL, 0600);

	*created = fd >= 0;
	if (fd < 0 && errno == EEXIST)
		fd = open(path, flags);
	if (fd >= 0)
		return fd;

	int rc = -errno;

	return fault_set(f, rc, "cannot open the log %s: %s", path, strerror(-rc));
}

int daemon_catch(const int *signals, struct fault *f)
{
	sigset_t set;

	for (sigemptyset(&set); *signals; signals++)
		sigaddset(&set, *signals);
	sigprocmask(SIG_BLOCK, &set, NULL);
	int fd = signalfd(-1, &set, SFD_CLOEXEC);
	int rc = -errno;

	return fd >= 0 ? fd : fault_set(f, rc, "cannot wait for signals: %s", strerror(-rc));
}

int daemon_prepare(struct fault *f)
{
	struct sigaction hangup;
	struct rlimit files;

	if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
		files.rlim_cur = files.rlim_max;
		setrlimit(RLIMIT_NOFILE, &files);
	}
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	/* A blocked signal is kept even if it is ignored, which would defeat nohup. */
	bool hangs_up = sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN;

	stop_signals = daemon_catch((const int[]){SIGTERM, SIGINT, hangs_up ? SIGHUP : 0, 0}, f);
	return MIN(stop_signals, 0);
}

int daemon_stop_fd(void)
{
	return stop_signals;
}

void daemon_share_lock(int fd)
{
	if (fd)
		fcntl(fd, F_SETLK, &(struct flock){.l_type = F_RDLCK});
}

bool daemon_wait(int fd, int64_t timeout)
{
	struct pollfd events[] = {{.fd = stop_signals, .events = POLLIN}, {.fd = fd, .events = POLLIN}};

	while (poll(events, COUNT_OF(events), timeout == NEVER ? -1 : (int)(timeout / MILLISECOND)) < 0)
		clock_sleep(MILLISECOND); /* interrupted, or briefly out of memory */
	return events[0].revents && !events[1].revents;
}

#include "mount/supervisor.h"

#include "base/mem.h"
#include "base/sys.h"
#include "mount/attach.h"
#include "mount/daemon.h"
#include "mount/remount.h"
#include "mount/rendezvous.h"
#include "mount/resent.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#define START_PATIENCE (30 * SECOND)
#define STEADY_AFTER (3 * SECOND)
#define CRASHES_EXCUSED 5
#define PAUSE_MIN (250 * MILLISECOND)
#define PAUSE_DOUBLINGS 6

int supervisor_prepare(const struct supervisor *s, const struct charter *charter, int program,
		       enum succession succession, struct child *out, struct fault *f)
{
	struct letter l = {.kind = LETTER_PREPARE, .succession = succession, .charter = *charter};
	struct fault how;
	int rc = child_start(out, program, charter, f);

	if (rc < 0)
		return rc;
	l.fds[FD_LEDGER] = s->fds[FD_LEDGER];
	l.fds[FD_LOCK] = s->fds[FD_LOCK];
	rc = child_ask(out, &l, succession == SUCCEEDS_NOBODY ? NEVER : START_PATIENCE, f);
	if (rc == 0)
		return fault_set(&out->warning, 0, "%s", l.why.text);
	child_end(out, rc == -ETIMEDOUT && !l.kind ? 0 : START_PATIENCE, &how);
	if (rc == -EPIPE && !l.kind)
		fault_set(f, rc, "%s ended before it could serve the mount (%s)", charter->program, how.text);
	return rc;
}

int supervisor_serve(struct supervisor *s, int log, struct fault *f)
{
	struct letter l = {.kind = LETTER_SERVE, .charter = s->charter};

	l.fds[FD_DEVICE] = s->fds[FD_DEVICE];
	l.fds[FD_REQUESTS] = s->fds[FD_REQUESTS];
	l.fds[FD_WAITERS] = s->fds[FD_WAITERS];
	l.fds[FD_LOG] = log;
	int rc = child_ask(&s->child, &l, NEVER, f);

	if (rc < 0) {
		child_end(&s->child, START_PATIENCE, NULL);
		return rc;
	}
	s->child.serving = true;
	enclosure_close(&s->fds[FD_WAITERS]);
	return 0;
}

int supervisor_clone_device(struct supervisor *s, struct fault *f)
{
	uint32_t device = (uint32_t)s->fds[FD_DEVICE];

	enclosure_close(&s->fds[FD_REQUESTS]);
	int fd = open("/dev/fuse", O_RDWR | O_CLOEXEC);

	if (fd >= 0 && ioctl(fd, FUSE_DEV_IOC_CLONE, &device) == 0) {
		s->fds[FD_REQUESTS] = fd;
		return 0;
	}
	int rc = -errno;

	enclosure_close(&fd);
	return fault_set(f, rc, "cannot open /dev/fuse a second time: %s", strerror(-rc));
}

int supervisor_listen(struct supervisor *s, struct fault *f)
{
	s->signals = daemon_catch((const int[]){UPGRADE_SIGNAL, SIGCHLD, 0}, f);
	if (s->signals < 0 || s->fds[FD_LISTENER])
		return MIN(s->signals, 0);
	int listener = rendezvous_listen(&s->charter);

	if (listener < 0)
		log_warn("cannot listen for remounts: %s; upgrade this mount with SIGUSR2",
			 strerror(-listener));
	s->fds[FD_LISTENER] = MAX(0, listener);
	return 0;
}

static void back_off(struct supervisor *s, const char *what)
{
	unsigned excess = ++s->crashes > CRASHES_EXCUSED ? s->crashes - CRASHES_EXCUSED : 0;
	int64_t pause = excess ? PAUSE_MIN << MIN(excess - 1, PAUSE_DOUBLINGS) : 0;

	s->restart_at = clock_now() + pause;
	if (pause)
		log_error("%s; that is %u failures in a row, so calls wait %.2f s for another", what,
			  s->crashes, (double)pause / (double)SECOND);
	else
		log_error("%s; starting another", what);
}

static void bury(struct supervisor *s)
{
	pid_t pid = s->child.pid;
	struct fault how;

	child_end(&s->child, 0, &how);
	if (s->child.stopping)
		return;
	if (clock_now() > s->child.born + STEADY_AFTER)
		s->crashes = 0;
	fault_set(&how, 0, "client process %d has crashed (%s)", (int)pid, how.text);
	back_off(s, how.text);
	/* When crashes go on, the cause may be a request that is sent again each time. */
	if (s->child.serving && (s->crashes > CRASHES_EXCUSED || !resent_ask(s->fds[FD_DEVICE])))
		enclosure_close(&s->fds[FD_REQUESTS]);
}

static void restart(struct supervisor *s)
{
	struct fault f;
	int rc = s->fds[FD_REQUESTS] ? 0 : supervisor_clone_device(s, &f);

	if (rc == 0)
		rc = supervisor_prepare(s, &s->charter, s->fds[FD_PROGRAM], SUCCEEDS_THE_DEAD, &s->child, &f);
	if (rc < 0 || supervisor_serve(s, STDERR_FILENO, &f) < 0)
		back_off(s, f.text);
	else if (s->told_to_stop)
		kill(s->child.pid, SIGTERM);
}

/* The process that serves is left to child_end, so that its number stays its own. */
static void reap_predecessors(const struct supervisor *s)
{
	for (siginfo_t who = {0}; waitid(P_ALL, 0, &who, WEXITED | WNOHANG | WNOWAIT) == 0 && who.si_pid &&
				  who.si_pid != s->child.pid;
	     who.si_pid = 0)
		waitpid(who.si_pid, NULL, 0);
}

static void take_signal(struct supervisor *s)
{
	struct signalfd_siginfo signal;

	if (read(s->signals, &signal, sizeof(signal)) == sizeof(signal) && signal.ssi_signo == UPGRADE_SIGNAL)
		upgrade_from_install_path(s);
}

/* The client process unmounts, and stores what it has. */
static void pass_on_stop(struct supervisor *s)
{
	s->told_to_stop = true;
	if (s->child.pid)
		kill(s->child.pid, SIGTERM);
}

static int poll_timeout(const struct supervisor *s)
{
	return s->child.pid ? -1 : (int)(MAX(0, s->restart_at - clock_now() + MILLISECOND) / MILLISECOND);
}

/* Returns whether the kernel still has the mount. */
static bool take_event(struct supervisor *s)
{
	enum { CHILD, DEVICE, STOP, SIGNALS, LISTENER };
	/* Polling the device wakes this process for every request, and a client tells of its end anyway. */
	struct pollfd events[] = {
		[CHILD] = {s->child.pid ? s->child.socket : -1, POLLIN, 0},
		[DEVICE] = {s->child.pid ? -1 : s->fds[FD_DEVICE], 0, 0},
		[STOP] = {s->told_to_stop ? -1 : daemon_stop_fd(), POLLIN, 0},
		[SIGNALS] = {s->signals, POLLIN, 0},
		[LISTENER] = {s->fds[FD_LISTENER] ? s->fds[FD_LISTENER] : -1, POLLIN, 0},
	};

	if (poll(events, COUNT_OF(events), poll_timeout(s)) < 0)
		clock_sleep(MILLISECOND);
	if (events[DEVICE].revents)
		return false;
	if (events[CHILD].revents && child_listen(&s->child) < 0)
		bury(s);
	else if (events[STOP].revents)
		pass_on_stop(s);
	else if (events[SIGNALS].revents)
		take_signal(s);
	else if (events[LISTENER].revents)
		remount_answer(s);
	else if (!s->child.pid && clock_now() >= s->restart_at)
		restart(s);
	reap_predecessors(s);
	return true;
}

int supervisor_run(struct supervisor *s, struct fault *f)
{
	const char *point = s->charter.request.point;
	bool mounted = true;

	while (mounted && !s->child.stopping &&
	       !(s->told_to_stop && s->crashes > CRASHES_EXCUSED && !s->child.pid))
		mounted = take_event(s);
	if (mounted && !s->child.stopping)
		attach_let_go(point, s->charter.device);
	/* Whoever still uses a mount that was taken away must not wait while the last data is stored. */
	enclosure_close(&s->fds[FD_REQUESTS]);
	enclosure_close(&s->fds[FD_DEVICE]);
	rendezvous_leave(&s->charter, &s->fds[FD_LISTENER]);
	if (s->child.pid)
		child_end(&s->child, NEVER, NULL);
	while (wait(NULL) > 0)
		continue;
	if (!s->child.stopped)
		return fault_set(f, -EIO,
				 "%s is unmounted after a crash, so what was not synced there may be lost",
				 point);
	return fault_set(f, s->child.status, "%s", s->child.why.text);
}

int mount_resume_supervisor(int socket, struct fault *f)
{
	struct supervisor s = {0};
	struct letter l;
	int rc = letter_receive(socket, 0, &l);

	close(socket);
	if (rc < 0 || l.kind != LETTER_SUPERVISE)
		return fault_set(f, -EINVAL, "only a mount's supervisor may give " SUPERVISOR_FLAG "N");
	s.charter = l.charter;
	s.child = (struct child){.pid = (pid_t)l.client_pid,
				 .socket = l.fds[FD_CLIENT],
				 .serial = l.serial,
				 .born = clock_now(),
				 .serving = true};
	l.fds[FD_CLIENT] = 0;
	memcpy(s.fds, l.fds, sizeof(s.fds));
	daemon_share_lock(s.fds[FD_LOCK]);
	if ((rc = daemon_prepare(f)) < 0 || (rc = supervisor_listen(&s, f)) < 0)
		return rc;
	return supervisor_run(&s, f);
}

/* The old client process is told to leave only when the new one is ready and nothing is left unstored. */
#include "base/sys.h"
#include "mount/daemon.h"
#include "mount/path.h"
#include "mount/supervisor.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

/* Longer than the client process tries for. */
#define DRAIN_PATIENCE (40 * SECOND)
#define LEAVE_PATIENCE SECOND

static int refuse_inside(const char *path, struct fault *f)
{
	return fault_set(f, -EINVAL, "%s is in the mount that would depend on it; put it elsewhere", path);
}

/* Returns a descriptor for the log that next names. */
static int open_log(const struct supervisor *s, const struct charter *next, struct fault *f)
{
	bool created;

	if (strcmp(next->log, s->charter.log) == 0)
		return STDERR_FILENO;
	return path_crosses(next->log, next->device) ? refuse_inside(next->log, f)
						     : daemon_open_log(next->log, &created, f);
}

static int dismiss(struct supervisor *s, struct fault *f)
{
	struct letter l = {.kind = LETTER_DRAIN};
	int rc = child_ask(&s->child, &l, DRAIN_PATIENCE, f);
	int waiters = l.fds[FD_WAITERS];

	l = (struct letter){.kind = rc == 0 ? LETTER_LEAVE : LETTER_CARRY_ON};
	(void)letter_send(s->child.socket, &l);
	if (rc < 0)
		return rc;
	s->fds[FD_WAITERS] = waiters;
	child_end(&s->child, LEAVE_PATIENCE, NULL);
	return 0;
}

static int replace(struct supervisor *s, const struct charter *next, int program, int log, struct fault *f)
{
	struct charter before = s->charter;
	struct child successor;
	int rc = s->fds[FD_REQUESTS] ? 0 : supervisor_clone_device(s, f);

	if (rc < 0 || (rc = supervisor_prepare(s, next, program, SUCCEEDS_THE_LIVING, &successor, f)) < 0)
		return rc;
	if (s->child.pid && (rc = dismiss(s, f)) < 0) {
		child_end(&successor, 0, NULL);
		return rc;
	}
	s->child = successor;
	s->charter = *next;
	s->crashes = 0;
	s->restart_at = 0;
	/* If this fails, the old program starts again, and finds the ledger and the waiters as they were. */
	if ((rc = supervisor_serve(s, log, f)) < 0)
		s->charter = before;
	return rc;
}

int upgrade_client(struct supervisor *s, const struct charter *next, int program, struct fault *f)
{
	int rc = s->told_to_stop ? fault_set(f, -ESHUTDOWN, "the mount has been told to stop")
		 : path_fd_is_on(program, next->device) ? refuse_inside(next->program, f)
							: 0;
	int log = rc < 0 ? rc : open_log(s, next, f);

	rc = log < 0 ? log : replace(s, next, program, log, f);
	if (log > STDERR_FILENO) {
		if (rc == 0)
			dup2(log, STDERR_FILENO);
		close(log);
	}
	if (rc < 0) {
		close(program);
		log_error("not upgraded: %s", f->text);
		return rc;
	}
	enclosure_close(&s->fds[FD_PROGRAM]);
	s->fds[FD_PROGRAM] = program;
	return 0;
}

/* The program has just read the same charter as a client process, so it can read this letter. */
void upgrade_supervisor(struct supervisor *s)
{
	struct letter l = {.kind = LETTER_SUPERVISE,
			   .serial = s->child.serial,
			   .client_pid = (uint32_t)s->child.pid,
			   .charter = s->charter};
	int pair[2] = {0};
	int rc = socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0 ? -errno : 0;

	memcpy(l.fds, s->fds, sizeof(l.fds));
	l.fds[FD_CLIENT] = s->child.socket;
	if (rc == 0 && (rc = letter_send(pair[0], &l)) == 0)
		rc = child_exec(s->fds[FD_PROGRAM], SUPERVISOR_FLAG, pair[1], &s->charter);
	log_warn("the supervisor stays with its old program: %s", strerror(-rc));
	enclosure_close(&pair[0]);
	enclosure_close(&pair[1]);
	daemon_share_lock(s->fds[FD_LOCK]);
}

void upgrade_from_install_path(struct supervisor *s)
{
	const char *path = s->charter.program;
	struct fault f;
	int program = path_crosses(path, s->charter.device) ? refuse_inside(path, &f) : 0;

	if (program == 0 && (program = open(path, O_PATH | O_CLOEXEC)) < 0)
		fault_set(&f, -errno, "cannot open %s: %s", path, strerror(errno));
	if (program < 0)
		log_error("not upgraded: %s", f.text);
	else if (upgrade_client(s, &s->charter, program, &f) == 0)
		upgrade_supervisor(s);
}

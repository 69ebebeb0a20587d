#include "mount/child.h"

#include "base/sys.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define REAP_PATIENCE (100 * MILLISECOND)

int child_exec(int program, const char *flag, int socket, const struct charter *c)
{
	char argument[48];
	/* The source and the mount point are there for ps. */
	const char *argv[] = {"sheen", "mount", argument, c->request.source.text, c->request.point, NULL};

	snprintf(argument, sizeof(argument), "%s%d", flag, socket);
	if (fcntl(socket, F_SETFD, 0) == 0)
		fexecve(program, (char **)argv, environ);
	return -errno;
}

static _Noreturn void become(int program, int socket, const struct charter *charter)
{
	int rc = child_exec(program, CLIENT_FLAG, socket, charter);
	struct fault why;

	fault_set(&why, rc, "cannot run %s: %s", charter->program, strerror(-rc));
	letter_send_result(socket, 1, rc, &why);
	_exit(EXIT_FAILURE);
}

int child_start(struct child *c, int program, const struct charter *charter, struct fault *f)
{
	int pair[2] = {0};
	pid_t pid = socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) == 0 ? fork() : -1;
	int rc = -errno;

	if (pid == 0)
		become(program, pair[1], charter);
	enclosure_close(&pair[1]);
	if (pid < 0) {
		enclosure_close(&pair[0]);
		return fault_set(f, rc, "cannot start a client process: %s", strerror(-rc));
	}
	*c = (struct child){.pid = pid, .socket = pair[0], .born = clock_now()};
	return 0;
}

static int hear(struct child *c, int64_t deadline, struct letter *l)
{
	int rc = letter_receive(c->socket, deadline, l);

	if (rc < 0) {
		l->kind = 0;
		return rc == -EBADMSG ? 0 : rc;
	}
	c->stopping |= l->kind == LETTER_STOPPING;
	if (l->kind == LETTER_STOPPED) {
		c->stopped = true;
		c->status = l->status;
		c->why = l->why;
	}
	return 0;
}

int child_listen(struct child *c)
{
	struct letter l;
	int rc = hear(c, 0, &l);

	letter_close(&l);
	return rc == -EPIPE ? rc : 0;
}

int child_ask(struct child *c, struct letter *l, int64_t patience, struct fault *f)
{
	int64_t deadline = clock_after(patience);
	int rc;

	l->serial = ++c->serial;
	(void)letter_send(c->socket, l); /* a process that has ended may have said why */
	while ((rc = hear(c, deadline, l)) == 0 && (l->kind != LETTER_RESULT || l->serial != c->serial))
		letter_close(l);
	if (rc == -EPIPE)
		return fault_set(f, rc, "client process %d ended", (int)c->pid);
	if (rc < 0)
		return fault_set(f, rc, "client process %d did not answer within %d seconds", (int)c->pid,
				 (int)(patience / SECOND));
	return l->status < 0 ? fault_set(f, l->status, "%s", l->why.text) : 0;
}

static int await_end(struct child *c, int64_t deadline)
{
	struct letter l;
	int rc;

	while ((rc = hear(c, deadline, &l)) == 0)
		letter_close(&l);
	return rc;
}

void child_end(struct child *c, int64_t patience, struct fault *how)
{
	bool lingers = await_end(c, clock_after(patience)) != -EPIPE;
	int status = 0;
	pid_t reaped;

	if (lingers) {
		kill(c->pid, SIGKILL);
		await_end(c, NEVER);
	}
	for (int64_t limit = clock_now() + REAP_PATIENCE;
	     (reaped = waitpid(c->pid, &status, WNOHANG)) == 0 && clock_now() < limit;)
		clock_sleep(MILLISECOND);
	if (reaped <= 0)
		fault_set(how, 0, "killed");
	else if (WIFSIGNALED(status))
		fault_set(how, 0, "%s", strsignal(WTERMSIG(status)));
	else
		fault_set(how, 0, "exit status %d", WEXITSTATUS(status));
	enclosure_close(&c->socket);
	c->pid = 0;
}

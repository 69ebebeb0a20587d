#include "mount/remount.h"

#include "base/sys.h"
#include "mount/supervisor.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#define BACKLOG 16
#define REQUEST_PATIENCE SECOND
#define ANSWER_PATIENCE (120 * SECOND)

/* The name is abstract, so it goes with its process. */
static int open_socket(const char *device, bool listening)
{
	struct sockaddr_un at = {.sun_family = AF_UNIX};
	int length = snprintf(at.sun_path + 1, sizeof(at.sun_path) - 1, "sheen/mount/%s", device);
	socklen_t size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length);
	int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

	if (fd >= 0 && (listening ? bind(fd, (struct sockaddr *)&at, size) == 0 && listen(fd, BACKLOG) == 0
				  : connect(fd, (struct sockaddr *)&at, size) == 0))
		return fd;
	int rc = -errno;

	enclosure_close(&fd);
	return rc;
}

static bool peer_is(int socket, uid_t user)
{
	struct ucred peer;

	return getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof(peer)}) == 0 &&
	       peer.uid == user;
}

static int exchange(int socket, struct letter *l, struct fault *f)
{
	int program = mount_own_program(l->charter.program, f);

	if (program < 0)
		return program;
	l->fds[FD_PROGRAM] = program;
	(void)letter_send(socket, l); /* a refusal does not wait for the request */
	close(program);
	int rc = letter_receive(socket, clock_now() + ANSWER_PATIENCE, l);

	letter_close(l);
	if (rc < 0)
		return fault_set(f, rc, "its supervisor gave no answer; see the mount's log");
	return fault_set(f, l->status, "%s", l->why.text);
}

int remount_request(const struct mountinfo *m, const char *options, bool sloppy, struct fault *f)
{
	struct letter l = {.kind = LETTER_REMOUNT, .sloppy = sloppy};

	if (snprintf(l.options, sizeof(l.options), "%s", options) >= (int)sizeof(l.options))
		return fault_set(f, -E2BIG, "the options are too long; give only those that should change");
	int socket = open_socket(m->device, false);

	if (socket == -ECONNREFUSED)
		return fault_set(f, socket,
				 "it has no supervisor in this network namespace, as when an earlier version "
				 "mounted it; unmount and mount again");
	if (socket < 0)
		return fault_set(f, socket, "cannot reach its supervisor: %s; try again", strerror(-socket));
	/* Anyone can take an abstract name that is free. */
	int rc = peer_is(socket, m->owner)
			 ? exchange(socket, &l, f)
			 : fault_set(f, -EPERM, "another user has taken its supervisor's address");

	close(socket);
	return rc;
}

int remount_listen(const char *device)
{
	return open_socket(device, true);
}

static int remount(struct supervisor *s, struct letter *l, struct fault *f)
{
	struct charter next = s->charter;
	struct mount_options *o = &next.request.options;
	int program = l->fds[FD_PROGRAM];

	o->warning.text[0] = '\0';
	o->allow_other |= geteuid() == 0;
	int rc = mount_options_change(o, l->options, l->sloppy, f);

	if (rc < 0)
		return rc;
	if (o->log[0] && o->log[0] != '/')
		return fault_set(f, -EINVAL, "in a remount, log=FILE needs a path that begins with /");
	if (o->log[0])
		memcpy(next.log, o->log, sizeof(next.log));
	memcpy(next.program, l->charter.program, sizeof(next.program));
	l->fds[FD_PROGRAM] = 0;
	rc = upgrade_client(s, &next, program, f);
	return rc < 0 ? rc : fault_set(f, 0, "%s", o->warning.text);
}

void remount_answer(struct supervisor *s)
{
	int caller = accept4(s->fds[FD_LISTENER], NULL, NULL, SOCK_CLOEXEC);
	struct letter l = {0};
	struct fault f;
	int rc;

	if (caller < 0)
		return;
	if (!peer_is(caller, 0) && !peer_is(caller, geteuid()))
		rc = fault_set(&f, -EPERM, "only root or the mount's owner may do that");
	else if (letter_receive(caller, clock_now() + REQUEST_PATIENCE, &l) < 0 || l.kind != LETTER_REMOUNT ||
		 !l.fds[FD_PROGRAM])
		rc = fault_set(&f, -EBADMSG, "its supervisor did not get the request; try again");
	else
		rc = remount(s, &l, &f);
	letter_close(&l);
	letter_send_result(caller, l.serial, rc, &f);
	close(caller);
	if (rc == 0)
		upgrade_supervisor(s);
}

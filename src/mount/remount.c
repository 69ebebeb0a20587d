#include "mount/remount.h"

#include "base/sys.h"
#include "mount/rendezvous.h"
#include "mount/supervisor.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#define NOT_ALLOWED "only root or the mount's owner may do that"
#define REQUEST_PATIENCE SECOND
#define ANSWER_PATIENCE (120 * SECOND)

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
	if (geteuid() != 0 && geteuid() != m->owner)
		return fault_set(f, -EPERM, NOT_ALLOWED);
	int socket = rendezvous_connect(m);

	if (socket == -ECONNREFUSED)
		return fault_set(
			f, socket,
			"it has no supervisor that can be seen from here, as when an earlier version "
			"mounted it; unmount and mount again");
	if (socket < 0)
		return fault_set(f, socket, "cannot reach its supervisor: %s; try again", strerror(-socket));
	int rc = peer_is(socket, m->owner)
			 ? exchange(socket, &l, f)
			 : fault_set(f, -EPERM, "another user has taken its supervisor's address");

	close(socket);
	return rc;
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
		rc = fault_set(&f, -EPERM, NOT_ALLOWED);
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

/*
 * supervisor.h: the process that keeps a mount, and starts one client process after another to serve it.
 *
 * It has one thread, and never touches a file in its own mount.
 */
#pragma once

#include "mount/child.h"

struct supervisor {
	struct charter charter;
	int fds[ENCLOSURES]; /* 0 for none; FD_LOG and FD_CLIENT are not kept here */
	struct child child;
	int signals;
	unsigned crashes; /* in quick succession */
	int64_t restart_at;
	bool told_to_stop;
};

/* Starts program and has it get ready. On 0 the caller must end *out, or make it s->child. */
int supervisor_prepare(const struct supervisor *s, const struct charter *charter, int program,
		       enum succession succession, struct child *out, struct fault *f);
/* Has s->child, which is ready, serve the mount and log to log. If it does not, it is ended. */
int supervisor_serve(struct supervisor *s, int log, struct fault *f);
/* Replaces the descriptor that requests are read from, and so fails those that were taken from it. */
int supervisor_clone_device(struct supervisor *s, struct fault *f);
/* Starts to listen for remounts and signals. Call it before anyone is told that the mount works. */
int supervisor_listen(struct supervisor *s, struct fault *f);
/* Until the mount ends. Fails if something written was not stored. */
int supervisor_run(struct supervisor *s, struct fault *f);

/*
 * Moves the mount to program, which is then s's, under next. After a failure, all is as it was.
 * Takes program either way.
 */
int upgrade_client(struct supervisor *s, const struct charter *next, int program, struct fault *f);
/* Moves both processes to the file that is now at the charter's path. Logs a failure. */
void upgrade_from_install_path(struct supervisor *s);
/* Becomes s's program, and so returns only if that fails. */
void upgrade_supervisor(struct supervisor *s);

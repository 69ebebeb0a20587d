/* child.h: a client process, as its supervisor sees it. */
#pragma once

#include "mount/letter.h"

#include <sys/types.h>

#define CLIENT_FLAG "--client-fd="
#define SUPERVISOR_FLAG "--supervisor-fd="

/* A zeroed child is none. */
struct child {
	pid_t pid;
	int socket; /* hangs up once nothing of the process can run any more */
	uint32_t serial;
	int64_t born;
	bool serving;  /* it may have taken requests */
	bool stopping; /* it has said that the mount has ended */
	bool stopped;  /* and then how, in status and why */
	int status;
	struct fault why;
	struct fault warning; /* from its preparations; may be empty */
};

/* Becomes program, as sheen mount with that flag for socket. Returns only if that fails. */
int child_exec(int program, const char *flag, int socket, const struct charter *c);
/* Starts program. Unless it fails, end with child_end. */
int child_start(struct child *c, int program, const struct charter *charter, struct fault *f);
/* Takes one letter that was not asked for. -EPIPE if the process has ended. */
int child_listen(struct child *c);
/* Sends l, and replaces it with the answer, whose status is returned; or -EPIPE, or -ETIMEDOUT. */
int child_ask(struct child *c, struct letter *l, int64_t patience, struct fault *f);
/* Kills it if it has not ended within patience, and then forgets it. how, which may be NULL, tells how it
 * ended. A process that lingers in the kernel is left for a later wait. */
void child_end(struct child *c, int64_t patience, struct fault *how);

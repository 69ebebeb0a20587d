/* server.h: the life of a server process, and starting and stopping one from outside. */
#pragma once

#include "cli/statedir.h"

struct server_request {
	struct statedir dir;
	struct server_flags flags;
	bool background; /* log to a file in dir */
};

/* A daemon_main, whose argument is a server_request. Creates the directory's contents if need be,
 * and serves them until told to stop. A start that fails leaves the directory as it was. */
int server_run(void *request, struct fault *f);

/* Returns once a server answers for d, whose settings it leaves in *out: 1 if it had to be started
 * in the background, with these flags, and 0 if it was running. -EPROTONOSUPPORT if another version
 * is. Otherwise f has the server's warning, if any. Forks. */
int server_ensure(const struct statedir *d, const struct server_flags *flags, struct settings *out,
		  struct fault *f);
/* Stops the holder of d's lock, and waits for it to end. 1 if there was one, else 0. */
int server_stop(const struct statedir *d, struct fault *f);
/* Sends SIGTERM to holder, if it still holds that lock of d's. Returns a descriptor of the process. */
int server_signal_holder(const struct statedir *d, const char *lock, pid_t holder);
/* A killed server drops its lock a moment before its port and its targets. Waits that moment out. */
void server_await_predecessor(const struct statedir *d);

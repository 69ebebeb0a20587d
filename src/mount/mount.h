/* mount.h: the life of one mount: its supervisor, and the client processes which that starts. */
#pragma once

#include "mount/options.h"
#include "mount/source.h"

#include <signal.h>

#define UPGRADE_SIGNAL SIGUSR2

struct mount_request {
	struct mount_source source;
	struct mount_options options; /* log, if given, is resolved */
	struct key key;
	char point[PATH_MAX]; /* resolved */
	bool foreground;      /* without a log in the options, keep to standard error */
	int lock;	      /* 0, or a file on which each of the mount's processes holds a read lock */
};

/* Whether the request could be mounted, as far as this machine can tell. Changes nothing. */
int mount_check(const struct mount_request *r, struct fault *f);
/*
 * A daemon_main, whose argument is a mount_request. Mounts, replacing a dead mount if one is there,
 * and supervises until unmounted or told to stop. Fails at the end if something written was not stored.
 */
int mount_run(void *request, struct fault *f);

/* What a supervisor runs a program for: to be a client process, or to take its own place. Each is given
 * the rest through socket. */
int mount_serve(int socket, struct fault *f);
int mount_resume_supervisor(int socket, struct fault *f);

/* Returns a descriptor for the program that is running, and gives its path. */
int mount_own_program(char path[PATH_MAX], struct fault *f);

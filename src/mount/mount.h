/* mount.h: the life of the process that serves one mount. */
#pragma once

#include "mount/options.h"
#include "mount/source.h"

struct mount_request {
	struct mount_source source;
	struct mount_options options; /* log, if given, is resolved */
	struct key key;
	char point[PATH_MAX]; /* resolved */
	bool foreground;      /* without a log in the options, keep to standard error */
};

/* Whether the request could be mounted, as far as this machine can tell. Changes nothing. */
int mount_check(const struct mount_request *r, struct fault *f);
/*
 * A daemon_main, whose argument is a mount_request. Mounts, replacing a dead mount if one is there,
 * and serves until unmounted or told to stop. Fails at the end if something written was not stored.
 */
int mount_run(void *request, struct fault *f);

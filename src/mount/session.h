/* session.h: answers the kernel's FUSE requests from a client. */
#pragma once

#include "client/client.h"

enum mount_locks { MOUNT_FLOCK, MOUNT_LOCALFLOCK, MOUNT_NOFLOCK };

struct mount_features {
	enum mount_locks locks;
	bool user_xattr, acl;
};

struct mount_session;

/*
 * Serves fuse_fd, an open /dev/fuse that has just been mounted with default_permissions and
 * max_read of 1 MiB, on threads of its own. Returns once the kernel's INIT is answered.
 * Borrows c, and owns fuse_fd even on failure.
 */
int mount_session_start(struct client *c, int fuse_fd, struct mount_features features,
			struct mount_session **out, struct fault *f);
/* Readable (for poll) once the kernel has ended the connection. */
int mount_session_ended_fd(const struct mount_session *s);
/* Stops serving, whether or not the connection has ended, and frees s. Close the client next. */
void mount_session_stop(struct mount_session *s);

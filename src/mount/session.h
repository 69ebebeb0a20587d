/* session.h: answers the kernel's FUSE requests from a client. */
#pragma once

#include "client/client.h"

enum mount_locks { MOUNT_FLOCK, MOUNT_LOCALFLOCK, MOUNT_NOFLOCK };

struct mount_features {
	enum mount_locks locks;
	bool user_xattr, acl;
};

struct mount_session;

/* A /dev/fuse that is mounted with default_permissions and max_read of 1 MiB, and whose INIT is answered. */
struct mount_kernel {
	int requests, notices; /* two descriptors for it, one a clone of the other */
	uint32_t agreed;       /* INIT's flags */
};

/* Becomes c's front. Borrows c and its ledger, and owns both descriptors even on failure. */
int mount_session_start(struct client *c, const struct ledger *ledger, struct mount_kernel kernel,
			struct mount_features features, struct mount_session **out, struct fault *f);
/* Serves on threads of its own, beginning with the waiters that a predecessor's drain gave. */
void mount_session_run(struct mount_session *s, struct slice waiters);
/*
 * On 0, no request is in hand or will be taken, everything written is stored, and the kernel has no
 * timeouts left. Requests that were waiting for locks are withdrawn from the server and appended to
 * waiters. The process may now end with no loss. Otherwise, or after a failure, call the next function.
 */
int mount_session_drain(struct mount_session *s, struct buf *waiters, struct fault *f);
void mount_session_carry_on(struct mount_session *s);
/* Readable (for poll) once the kernel has ended the connection. */
int mount_session_ended_fd(const struct mount_session *s);
/* Stops serving, whether or not the connection has ended, and frees s. Close the client next. */
void mount_session_stop(struct mount_session *s);

/* resent.h: requests that a client process had taken when it crashed, and that the kernel has sent again. */
#pragma once

#include <linux/fuse.h>
#include <stdbool.h>

struct client;

#define REQUEST_RESENT (UINT64_C(1) << 63) /* in its id */

/* Has the kernel send again all that is unanswered. False before Linux 6.9, which cannot. */
bool resent_ask(int device);
/* True if the request can be served as any other. Otherwise answer it with *status. */
bool resent_admit(struct client *c, const struct fuse_in_header *in, int *status);

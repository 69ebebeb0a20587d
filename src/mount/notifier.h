/*
 * notifier.h: writes the notices that may block. Thread-safe.
 *
 * Such a notice waits for a request to be answered, and not even SIGKILL ends that wait. So it is written
 * by a thread with a table of descriptors of its own. When the process is killed, its other descriptors
 * then close at once, and its supervisor sees it go.
 */
#pragma once

#include <sys/uio.h>

struct notifier;

/* Borrows device. */
struct notifier *notifier_new(int device);
/* Returns once the kernel has acted on the notice, or has refused it. */
void notifier_write(struct notifier *n, const struct iovec *parts, int count);
/* NULL is allowed. */
void notifier_free(struct notifier *n);

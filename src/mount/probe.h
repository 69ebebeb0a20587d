/* probe.h: both sides of the ioctl by which any user has a mount probe its targets. */
#pragma once

#include "base/log.h"
#include "client/probe.h"

#include <sys/ioctl.h>

/* The buffer holds a struct probe, encoded, and comes back with a u64. */
#define PROBE_IOCTL _IOWR(0xe7, 0x50, uint64_t)

/* Appends the rate to reply. */
int probe_answer(struct client *c, struct slice request, struct buf *reply);
/* Probes for that long, or as long as a probe may last, through the Sheen mount that holds the
 * directory. Gives bytes per second. */
int probe_mount(const char *dir, enum probe_kind kind, int64_t duration, uint64_t *rate, struct fault *f);

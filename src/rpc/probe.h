/* probe.h: measuring the targets' disks, or the network to them, with nothing else in the way. */
#pragma once

#include "base/sys.h"
#include "base/wire.h"

#define PROBE_MILLISECONDS_MAX 2000
#define PROBE_PIECE (256 << 10) /* bytes in each reply of a network probe */

enum probe_kind { PROBE_DISK, PROBE_NETWORK, PROBE_KINDS };

struct probe {
	uint8_t kind;
	uint16_t milliseconds;
};

struct targets;

void wire_probe(struct wire *w, struct probe *p);
/*
 * Probes the targets at once, and gives the bytes per second that they read or sent between them.
 * -EHOSTUNREACH if one does not answer, -EOPNOTSUPP if a server is too old, -ENODATA if there was
 * nothing to read, -EBUSY if this process is running several probes already.
 */
int probe_targets(struct targets *t, struct probe p, uint64_t *rate);

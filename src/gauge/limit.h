/* limit.h: what holds back streaming reads from Sheen. */
#pragma once

#include "client/diskcache.h"
#include "gauge/meeting.h"

/* This machine's time since boot, over all its CPUs, in ticks. Zero if /proc cannot tell. */
struct cpu_time {
	uint64_t busy, all;
};

struct cpu_time limit_cpu_time(void);
/* That of the mount which has dir. Zeroed if it has none, or is not Sheen. */
struct diskcache_status limit_disk_cache(const char *dir);
/* A new reference to the share of the bytes read since before that it served, or to JSON's null. */
json_t *limit_disk_cache_share(const char *dir, const struct diskcache_status *before);
/* "disk", "network" or "client", from a stream's rate and those of the two parts on their own. */
const char *limit_judge(double stream, double disk, double network);
/*
 * Probes the disks and then the network behind the job's directory, each for that long and on all
 * nodes at once. stream is in bytes per second, and was measured between the two CPU times.
 * Returns a new reference to the report's "limit", which is JSON's null on another file system.
 */
json_t *limit_find(struct meeting *m, int64_t duration, double stream, struct cpu_time before,
		   struct cpu_time after);

#include "gauge/limit.h"

#include "base/mem.h"
#include "mount/control_call.h"

#include <stdio.h>
#include <string.h>

#define NEAR_CEILING 0.7
#define CPU_FIELDS 8 /* the guests' times, which follow, are counted in these too */
#define CPU_IDLE 3
#define CPU_IOWAIT 4

struct cpu_time limit_cpu_time(void)
{
	FILE *file = fopen("/proc/stat", "re");
	struct cpu_time t = {0};
	char line[512];

	if (!file)
		return t;
	if (fgets(line, sizeof(line), file) && strncmp(line, "cpu ", 4) == 0) {
		char *at = line + 4;

		for (int field = 0; field < CPU_FIELDS; field++) {
			uint64_t ticks = strtoull(at, &at, 10);

			t.all += ticks;
			t.busy += field == CPU_IDLE || field == CPU_IOWAIT ? 0 : ticks;
		}
	}
	fclose(file);
	return t;
}

struct diskcache_status limit_disk_cache(const char *dir)
{
	struct client_tuning tuning;
	struct mountinfo mount;

	if (control_find_mount(dir, &mount, NULL) < 0 || control_tuning(dir, &tuning, NULL) < 0)
		return (struct diskcache_status){0};
	return tuning.disk;
}

json_t *limit_disk_cache_share(const char *dir, const struct diskcache_status *before)
{
	struct diskcache_status now = limit_disk_cache(dir);
	/* The counts begin again with a new client process. */
	bool same = now.hit_bytes >= before->hit_bytes && now.miss_bytes >= before->miss_bytes;
	uint64_t hit = now.hit_bytes - (same ? before->hit_bytes : 0);
	uint64_t missed = now.miss_bytes - (same ? before->miss_bytes : 0);

	return hit + missed ? json_real((double)hit / (double)(hit + missed)) : json_null();
}

const char *limit_judge(double stream, double disk, double network)
{
	if (stream < NEAR_CEILING * MIN(disk, network))
		return "client";
	return disk <= network ? "disk" : "network";
}

json_t *limit_find(struct meeting *m, int64_t duration, double stream, struct cpu_time before,
		   struct cpu_time after)
{
	uint64_t rates[PROBE_KINDS] = {0};
	struct mountinfo mount;
	struct fault f;
	bool sheen = control_find_mount(m->job->dir, &mount, NULL) == 0;
	int rc = 0;

	for (enum probe_kind kind = 0; kind < PROBE_KINDS; kind++)
		if (meeting_wait(m) && sheen && rc == 0)
			rc = control_probe(m->job->dir, kind, duration, &rates[kind], &f);
	if (!sheen)
		return json_null();
	if (rc < 0)
		return json_pack("{ssss}", "part", "unknown", "error", f.text);
	json_t *cpu = after.all > before.all && after.busy >= before.busy
			      ? json_real((double)(after.busy - before.busy) / (after.all - before.all))
			      : json_null();

	return json_pack("{ss sIsI so}", "part", limit_judge(stream, rates[PROBE_DISK], rates[PROBE_NETWORK]),
			 "disk_rate", (json_int_t)rates[PROBE_DISK], "network_rate",
			 (json_int_t)rates[PROBE_NETWORK], "cpu_busy", cpu);
}

/* cache_disk.h: the disks that clients keep their caches on. They stand in for client/diskcache_file.c. */
#pragma once

#include "sim/mount.h"

/* In some seeds, gives m's config a disk cache. A slot's disk outlives its mounts. */
void cache_disk_attach(struct mount *m);
/* Nothing on it is ever synced, so any block may go back to what it held before its last write. */
void cache_disk_lose_power(unsigned index);

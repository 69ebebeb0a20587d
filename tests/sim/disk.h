/* disk.h: a storage server's disk. It keeps real files, and remembers what no sync has covered. */
#pragma once

#include "base/list.h"
#include "oss/disk.h"

/* Woken by each write to any disk. */
extern struct list sim_disk_watchers;

struct disk *sim_disk_new(void);
/* Its server has died: lets go of the lock on that directory. */
void sim_disk_unlock(const char *target);
/* Loses some of the unsynced names, and some of the sectors of each unsynced write. */
void sim_disk_lose_power(struct disk *d);

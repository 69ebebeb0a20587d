/* mdts.h: what only a file system of several MDTs is asked to do. */
#pragma once

#include "sim/mount.h"

/* Chooses anew where the directory's subdirectories go. */
void sys_set_spreading(struct mount *m, struct vnode *dir);
/* Once the programs have ended, and their mounts still have leases and changes: moves inodes at random. */
void migrations_run(void);

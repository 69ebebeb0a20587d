/* init.h: the kernel's first request. Sheen answers it, so that features depend on the kernel alone. */
#pragma once

#include "mount/serving.h"

/* Answers INIT on a device that has just been mounted, and gives the flags that were agreed. */
int init_answer(int device, const struct mount_features *features, uint32_t *agreed);
/* Makes a session of libfuse's ready for a device whose INIT has been answered. */
int init_replay(struct fuse_session *fuse);

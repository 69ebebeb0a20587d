/* init.h: the kernel's first request. Sheen answers it, so that features depend on the kernel alone. */
#pragma once

#include "mount/serving.h"

/* Answers INIT on s->fuse's device, tells libfuse of it, and sets s->long_setxattr. */
int init_answer(struct mount_session *s);

/* fusermount.h: mounting as an ordinary user, through the setuid program fusermount3. */
#pragma once

#include "base/log.h"

#include <stdbool.h>

/* Fails if the program cannot be run. */
int fusermount_check(struct fault *f);
/* Returns the open /dev/fuse, which the caller owns. */
int fusermount_mount(const char *point, const char *options, struct fault *f);
/* -EBUSY if the mount is in use and lazy is false. */
int fusermount_unmount(const char *point, bool lazy, struct fault *f);

/* attach.h: puts a mount in the kernel and takes it out: by itself as root, else through fusermount3. */
#pragma once

#include "mount/mountinfo.h"
#include "mount/options.h"

/* Fails if this user evidently cannot make such a mount here. Changes nothing. */
int attach_check(const struct mount_options *o, struct fault *f);
/* Returns the mount's /dev/fuse, which the caller owns. Until that is served, the mount's users wait. */
int attach_mount(const char *source, const char *point, const struct mount_options *o, struct fault *f);
/* Widens the kernel's read-ahead, where we may. Call it after INIT, which resets the value. */
void attach_tune(const struct mountinfo *m);

/* Whether the mount is known to be in use. Only root can tell. */
bool attach_busy(const char *point);
/* -EBUSY if the mount is in use, unless lazy, which takes it away from under its users. */
int attach_unmount(const char *point, bool lazy, struct fault *f);
/* Takes the mount away from point, if that is still the one with this device number, and logs a failure.
 * The number is ours only while the connection lasts, so call this before ending that. */
void attach_let_go(const char *point, const char *device);

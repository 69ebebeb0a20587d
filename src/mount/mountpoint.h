/* mountpoint.h: what stands where a mount is wanted. */
#pragma once

#include "mount/control_call.h"
#include "mount/mountinfo.h"

enum mountpoint_state {
	MOUNTPOINT_MISSING,
	MOUNTPOINT_FREE,
	MOUNTPOINT_DEAD, /* a Sheen mount whose process has gone */
	MOUNTPOINT_LIVE	 /* a Sheen mount that answers */
};

struct mountpoint {
	enum mountpoint_state state;
	struct mountinfo mount;	      /* if dead or live */
	struct control_status status; /* if live */
};

/* path is resolved. -EBUSY if some other mount is there, and -ENOTDIR if it is no directory. */
int mountpoint_examine(const char *path, struct mountpoint *out, struct fault *f);
/* As mountpoint_examine, but fails unless the state is free or dead. */
int mountpoint_check_vacant(const char *path, struct mountpoint *out, struct fault *f);
/* Says that m is in the way, and returns -EBUSY. */
int mountpoint_taken(const struct mountinfo *m, struct fault *f);

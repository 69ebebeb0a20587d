/* mountinfo.h: the kernel's table of mounts. Nothing here sends a request to a mount's process. */
#pragma once

#include "base/wire.h"

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

#define MOUNT_SUBTYPE "sheen"
#define MOUNT_TYPE "fuse." MOUNT_SUBTYPE

struct mountinfo {
	uint64_t id;
	char device[24]; /* MAJOR:MINOR */
	char point[PATH_MAX], source[PATH_MAX], type[64];
	char root[PATH_MAX]; /* what of the source it shows: "/", except in a bind mount */
	bool read_only;
	uint32_t owner; /* of a FUSE mount */
};

/* Takes one line of /proc/self/mountinfo, which it cuts up. */
bool mountinfo_parse(char *line, struct mountinfo *out);
/* Fills m with one mount after another, and returns 1 as soon as match accepts one; else 0. */
int mountinfo_search(bool (*match)(const struct mountinfo *m, void *context), void *context,
		     struct mountinfo *m);
/* The mount that holds path. The type is empty if the table lacks it, as in a chroot. */
int mountinfo_of(const char *path, struct mountinfo *out);
bool mountinfo_is_sheen(const struct mountinfo *m);
/* Appends where a Sheen mount shows a path from its file system's root; or, if it does not, FS:/PATH. */
void mountinfo_localize(const struct mountinfo *m, struct slice path, struct buf *out);

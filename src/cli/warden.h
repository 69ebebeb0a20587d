/*
 * warden.h: the process behind a bucket's mount. It starts a private file system, links the bucket and mounts
 * that directory. Once the mount has ended it exports everything, and only then deletes the file system.
 */
#pragma once

#include "format/link.h"
#include "mount/mount.h"

struct warden_plan {
	struct link_settings link;
	struct buf access;
	struct mount_request mount; /* only its options and point are set */
	char home[PATH_MAX];	    /* resolved; the state is a directory in it */
	char name[80];		    /* of that directory, but for a number. It says what may be resumed */
	uint64_t bucket;	    /* for the relay */
	uint64_t size;		    /* of the target; 0 for most of the disk's free space */
	bool preload, foreground;
};

/* A daemon_main, whose argument is a warden_plan. A start that fails leaves nothing new. Forks. */
int warden_run(void *plan, struct fault *f);

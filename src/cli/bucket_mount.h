/* bucket_mount.h: sheen mount with a bucket's URL: from its flags and BlobFuse2's file to a warden's plan. */
#pragma once

#include "mount/options.h"

/* Each string is NULL if it was not given. */
struct bucket_mount_flags {
	const char *url, *config_file, *tmp_path, *container;
	bool read_only, instance_identity;
	bool foreground, fake, verbose;
};

/* Whether text is meant as a URL, and not as HOST:/FS. */
bool bucket_mount_is_url(const char *text);
/* Returns once the mount works; or, in the foreground, once it has ended and everything is exported. */
int bucket_mount(const struct bucket_mount_flags *flags, const struct mount_options *options,
		 const char *point, struct fault *f);

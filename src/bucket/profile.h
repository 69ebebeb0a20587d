/* profile.h: one profile from AWS's config and credentials files, which are INI. */
#pragma once

#include "base/log.h"
#include "bucket/fields.h"

/*
 * Sets out's fields from the profile's section of text; a nested setting is named as "s3.addressing_style".
 * In a config file, sections are "[profile NAME]". Returns 1 if there is one, 0 if not, or -EINVAL.
 * path is for faults, which never quote the text.
 */
int profile_parse(struct slice text, const char *path, bool config, const char *profile, struct fields *out,
		  struct fault *f);
/* The same from both files, the second prevailing. Either may be NULL, or not exist. */
int profile_load(const char *config_file, const char *credentials_file, const char *profile,
		 struct fields *out, struct fault *f);

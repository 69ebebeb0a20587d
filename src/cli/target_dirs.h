/*
 * target_dirs.h: the targets in a server's directory.
 *
 * They are ost0, ost1 and so on: those that it was made with, and any more that are there.
 */
#pragma once

#include "cli/statedir.h"

struct oss;

/* Opens those that are sound. */
int target_dirs_open(const struct statedir *d, const struct settings *s, const struct key *admin,
		     struct oss **out, struct fault *f);
/* Makes one more, durably: in d, or else at place, to which d gets a link. size is a limit, or 0. */
int target_dirs_add(const struct statedir *d, const struct settings *s, const struct key *admin,
		    const char *place, uint64_t size, struct statedir_file *made, struct fault *f);

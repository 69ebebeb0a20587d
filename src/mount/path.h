/* path.h: local paths. Every buffer here holds PATH_MAX bytes. */
#pragma once

#include "base/log.h"

#include <limits.h>
#include <stdbool.h>
#include <sys/types.h>

/* dir/name, or -ENAMETOOLONG. */
int path_join(char *out, const char *dir, const char *name);
/* As realpath, but the path may end in names that are missing, or in a dead mount. */
int path_resolve(const char *path, char *out, struct fault *f);
/* Whether path is dir or lies below it. Both are resolved. */
bool path_within(const char *path, const char *dir);
/* Whether following an absolute path would enter the mount with that MAJOR:MINOR, or fd is in it. Neither
 * sends that mount a request. */
bool path_crosses(const char *path, const char *device);
bool path_fd_is_on(int fd, const char *device);

/* As mkdir -p on a resolved path. Returns how many directories it made. A failure leaves none. */
int path_make_dirs(const char *path, mode_t mode, struct fault *f);
/* Takes back the directories that path_make_dirs made, as far as they are empty. */
void path_unmake_dirs(const char *path, int made);

/* Sheen's directory for this user: for_root, or else under $xdg_variable or ~/under_home. */
int path_for_user(const char *for_root, const char *xdg_variable, const char *under_home, char *out);

/* lfs.h: the subcommands of lfs. As in Lustre, each of those and of lctl's exits with an errno, or LFS_USAGE.
 */
#pragma once

#include "cli/cli.h"

enum { LFS_UNKNOWN_COMMAND = 1, LFS_USAGE = 4 };

int lfs_setstripe(int argc, char **argv);
int lfs_getstripe(int argc, char **argv);
int lfs_df(int argc, char **argv);
int lfs_ladvise(int argc, char **argv);

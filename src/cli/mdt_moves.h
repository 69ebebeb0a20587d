/* mdt_moves.h: what the commands that put metadata on an MDT share. */
#pragma once

#include "base/log.h"

#define MDT_ANY (-1)

/* Reads an option's argument: an index, or MDT_ANY. */
int mdt_parse_index(const char *text, int *out, struct fault *f);
/* Checks that the file system at path has that MDT. Returns its index, or for MDT_ANY the emptiest's. */
int mdt_choose(const char *path, int wanted, struct fault *f);
/* Opens the directory that has path's last name, which it copies to name, of PATH_MAX bytes. */
int mdt_open_parent(const char *path, char *name, struct fault *f);
/* As control_move, with the way out of each refusal. */
int mdt_move(int dir, const char *name, unsigned mdt, struct fault *f);

/*
 * erase.h: deleting a server's directory, its targets and its tables, and nothing else.
 *
 * server.json is first renamed, which needs no space. From then on nothing serves the directory, and the
 * deletion can be finished by whoever finds it. The caller has the directory's turn.
 */
#pragma once

#include "cli/statedir.h"

bool erase_begun(const struct statedir *d);
/* Durable on return. -EBUSY if a server runs. Only a file system that was complete loses its tables. */
int erase_begin(const struct statedir *d, struct fault *f);
/* Removes d too, if that leaves it empty. On 0, f may have a warning. */
int erase_finish(const struct statedir *d, struct fault *f);

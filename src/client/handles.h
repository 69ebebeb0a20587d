/* handles.h: open files. */
#pragma once

#include "client/state.h"

/* Frees the handles that were never closed, and leaves every inode pinned, for the client's end. */
void handles_free(struct client *c);

/* stopped.h: a server's directory, held by a command while no server may use its metadata. */
#pragma once

#include "cli/statedir.h"
#include "engine/store.h"

struct stopped {
	struct statedir dir;
	struct settings settings;
	struct key admin;
	int lock;
};

/* Locks the directory, which is NULL for the default. Call stopped_close even after a failure. */
int stopped_open(const char *dir, struct stopped *s, struct fault *f);
void stopped_close(struct stopped *s);
int stopped_read_owner(struct engine *e, struct store_owner *out);
/* Reads the owner's row, and refuses if some server on another directory is committing to e. */
int stopped_check_engine(struct engine *e, struct store_owner *out, struct fault *f);

/* engines.h: the engine that a server's directory names, and the secret in its URL. */
#pragma once

#include "cli/statedir.h"
#include "engine/engine.h"

/* On 0 the caller must close *out. -ENOTCONN while PostgreSQL is away. */
int engines_open(const struct statedir *d, const struct settings *s, struct engine **out, struct fault *f);
/* Makes the metadata of a new directory; or, for one that joins a file system, checks that it is there. */
int engines_create(const struct statedir *d, const struct settings *s, const struct key *admin,
		   struct fault *f);
/* Takes back what that did to PostgreSQL for an incomplete directory, if it can, and if there are no files.
 */
void engines_uncreate(const struct statedir *d);
/* Drops PostgreSQL's table, if it is there and holds that key's file system. */
int engines_drop(const struct settings *s, const struct key *admin, struct fault *f);

/* Leaves it empty if it cannot be read. */
void engines_load_url(const struct statedir *d, struct settings *s);
int engines_save_url(const struct statedir *d, const struct settings *s, struct fault *f);
/* Copies the argument of --engine, which is empty for LMDB, and blanks it in our list of arguments. */
int engines_take_flag(char *argument, char url[POSTGRES_URL_SIZE], struct fault *f);

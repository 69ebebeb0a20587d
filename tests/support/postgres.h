/* postgres.h: a PostgreSQL of the test's own, and tests that run on each engine. Run from the source's root.
 */
#pragma once

#include "engine/engine.h"

/* Returns main's status: that of run, or 77 if PostgreSQL is not installed. */
int with_postgres(int (*run)(void));
const char *postgres_url(void);
/* Returns the first line of the result, until the next call. Ends the process if it fails. */
const char *postgres_sql(const char *sql);
/* Stops it at once, or starts it again. setting may be NULL. */
void postgres_stop(void);
void postgres_start(const char *setting);
/* Opens an engine with no rows. */
struct engine *postgres_empty_engine(void);

/* cmocka fixtures whose state is an empty engine. */
int lmdb_setup(void **state);
int postgres_setup(void **state);
int engine_teardown(void **state);
#define on_each_engine(test, setup, teardown) \
	{#test "_on_lmdb", test, lmdb_##setup, teardown, NULL}, \
	{ \
#test "_on_postgres", test, postgres_##setup, teardown, NULL \
	}

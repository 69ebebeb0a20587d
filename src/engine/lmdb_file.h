/* lmdb_file.h: opening LMDB's two files, and refusing those that would crash it. */
#pragma once

#include "base/log.h"

#include <lmdb.h>
#include <stdbool.h>

#define LMDB_DATA_FILE "data.mdb"

/* As engine_lmdb_open. On 0 the caller must close *out. */
int lmdb_file_open(const char *dir, bool create, MDB_env **out, struct fault *f);
/* LMDB's result as 0 or a negative errno. */
int lmdb_errno(int result);

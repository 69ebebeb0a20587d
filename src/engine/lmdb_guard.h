/*
 * lmdb_guard.h: LMDB trusts its page headers and pointers, so damage there makes it fault. Inside a guard,
 * such a fault ends the process with a message that names the database, and exit status 1.
 */
#pragma once

#include <lmdb.h>

/* Call it on each new environment. Faults outside a guard are handled as they were before. */
void lmdb_guard_install(MDB_env *env);
/* Guards the calling thread until lmdb_guard_leave, which returns rc. Borrows dir. They do not nest. */
void lmdb_guard_enter(const char *dir);
int lmdb_guard_leave(int rc);

/*
 * pg_pool.h: connections to whichever of a URL's hosts is PostgreSQL's primary. Thread-safe, but a
 * connection is used by one thread at a time. No call waits for ever, and none cancels a statement.
 */
#pragma once

#include "base/wire.h"
#include "engine/pg_library.h"

#define PG_PARAMETERS_MAX 12
/* The SQLSTATE that a statement raises to have its caller told -ESTALE. */
#define PG_STALE "SH001"

struct pg_pool;
struct pg_conn;

struct pg_statement {
	unsigned number; /* its own, below 32 */
	const char *sql;
	int parameters;
};

/* Connects once. Fails with -ENOTCONN if no host is a primary just now, and -EACCES if one refuses us. */
int pg_pool_open(const char *url, struct pg_pool **out, struct fault *f);
/* Every connection must have been given back. */
void pg_pool_close(struct pg_pool *p);

/* 0 or -ENOTCONN. */
int pg_take(struct pg_pool *p, struct pg_conn **out);
/* Outside any transaction, unless a call on it has returned -ENOTCONN. */
void pg_give_back(struct pg_conn *c);

/*
 * Both return 0, -ESTALE, -ENOSPC, -EIO for damage, or -ENOTCONN for all else, after which what the
 * statement did is unknown. On 0 the caller clears *out, unless out is NULL.
 * pg_run's parameters and results are binary, and a parameter whose data is NULL is NULL.
 */
int pg_run(struct pg_conn *c, const struct pg_statement *s, const struct slice *parameters, PGresult **out);
int pg_run_script(struct pg_conn *c, const char *sql, PGresult **out);
/* Why the last call on c failed. */
const char *pg_failure(const struct pg_conn *c);

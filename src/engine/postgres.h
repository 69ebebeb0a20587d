/* postgres.h: the engine that several servers share. See docs/formats/engine.md. */
#pragma once

#include "engine/engine.h"

#define POSTGRES_URL_SIZE 2048

/* Whether url is a libpq URL that no message of libpq's can leak the password of. f never quotes it. */
int postgres_check_url(const char *url, struct fault *f);
/*
 * Without create, -ENOENT if the database lacks Sheen's table. -ENOTCONN if no host is a primary
 * just now. On 0 the caller must close *out.
 */
int engine_postgres_open(const char *url, bool create, struct engine **out, struct fault *f);
/* Erases every row, durably. */
int engine_postgres_empty(struct engine *e);
/* Drops Sheen's table and procedure, durably. Only close may follow. */
int engine_postgres_drop(struct engine *e, struct fault *f);
/*
 * Replaces every row, all or nothing, and locks others out meanwhile. fill sees the rows as they were, has
 * them erased with engine_postgres_empty, and commits batches that only put. Those count once this returns
 * 0. No other thread may use e.
 */
int engine_postgres_replace(struct engine *e, int (*fill)(void *context, struct engine *e, struct fault *f),
			    void *context, struct fault *f);

/*
 * pool.h: page-aligned buffers of one size, reused because the first touch of memory is slow.
 * The most recently returned buffer is handed out first. Callers bound how many they hold.
 * Buffers of 1 MiB, and of 2 MiB or more, are in huge pages where the system has them. Thread-safe.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct pool;

struct pool *pool_new(size_t buffer_size);
/* Every buffer must have been returned. NULL is allowed. */
void pool_free(struct pool *p);
/* Never fails or waits. The contents are undefined. */
__attribute__((returns_nonnull)) void *pool_get(struct pool *p);
void pool_put(struct pool *p, void *buffer);
/* Instead of pool_put, for a buffer whose pages the kernel may still be using. */
void pool_discard(struct pool *p, void *buffer);
/* Gives the system back the buffers that have lain unused for ten seconds. Call it now and then. */
void pool_trim(struct pool *p);
/* While memory is tight, each pool keeps only a couple of spare buffers. */
void pools_set_tight(bool tight);

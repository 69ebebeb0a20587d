/*
 * mem.h: allocation that ends the process when memory runs out, and small helpers for arrays.
 * A size that came from a peer or a disk must be bounded before it gets here.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define COUNT_OF(array) (sizeof(array) / sizeof(*(array)))
#define ROUND_UP(n, unit) (((n) + (unit)-1) / (unit) * (unit))
#define CONTAINER_OF(ptr, type, member) ((type *)((char *)(ptr)-offsetof(type, member)))

#define KIB 1024ULL
#define MIB (1024 * KIB)
#define GIB (1024 * MIB)

/* All are released with free(). None returns NULL, even for a size of 0. */
__attribute__((returns_nonnull)) void *mem_alloc(size_t size);
__attribute__((returns_nonnull)) void *mem_zalloc(size_t size);
__attribute__((returns_nonnull)) void *mem_resize(void *old, size_t count, size_t size);
__attribute__((returns_nonnull)) void *mem_copy(const void *src, size_t size);
__attribute__((returns_nonnull)) char *mem_strdup(const char *text);

/* Lowest first. */
void mem_sort_numbers(uint64_t *numbers, size_t count);

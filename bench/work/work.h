/* work.h: what the rows of realwork share. Any error, or any wrong byte, ends the process with status 1. */
#pragma once

#include "../meter.h"

#include "base/mem.h"
#include "gauge/pattern.h"

#include <err.h>
#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <unistd.h>

/* The same empty directory through two mounts, and an empty one on a local disk. */
extern char A[PATH_MAX], B[PATH_MAX], LOCAL[PATH_MAX];

void row_disk(void);
void row_memory(void);
void row_warm(void);
void row_tree(void);
void row_busy_ls(void);
void row_huge_dir(void);
void row_memory_limit(void);
void row_overwritten(void);

/* SCALE percent of full, and at least 1. */
long scaled(long full);
/* The result is good until the thread has made four more. */
__attribute__((format(printf, 1, 2))) char *path_of(const char *format, ...);
int must_open(const char *path, int flags);
void must_mkdir(const char *path);
/* Waits until the directory's entries, and the files closed in it, are stored. */
void sync_dir(const char *path);
/* Flushes the machine's dirty pages, and waits until B has caught up with A. */
void settle(void);

void put(int fd, uint64_t key, uint64_t offset, size_t len);
void get(int fd, uint64_t key, uint64_t offset, size_t len);
void put_file(const char *path, uint64_t key, size_t size, bool durable);
/* Also checks that the file ends there. */
void get_file(const char *path, uint64_t key, size_t size);

/* Calls run(0) to run(count - 1), each on a thread, and waits for all. */
void in_parallel(long count, void (*run)(long));
/* Returns how many lines the program printed. */
long run_program(char *const argv[]);

void report(const char *row, double value, const char *unit);
/* Reports amount over the time since start, with its CPU cost. */
void report_rate(const char *row, double amount, const char *unit, struct meter start);

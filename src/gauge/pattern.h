/*
 * pattern.h: test data in which every byte can be checked at about the speed of memory.
 *
 * The bytes depend on a key and on their place in the file. No two pages are alike, so a file system
 * can neither deduplicate nor compress them. An offset is a multiple of PATTERN_PAGE.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#define PATTERN_PAGE 4096

/* Scrambles x. Successive values of x give a sequence that passes for random. */
uint64_t pattern_mix(uint64_t x);
void pattern_fill(void *data, size_t len, uint64_t key, uint64_t offset);
/* How many bytes at the start of data are right: len if all are. */
size_t pattern_match(const void *data, size_t len, uint64_t key, uint64_t offset);

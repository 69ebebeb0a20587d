/* units.h: numbers, sizes and times, as people write and read them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define UNITS_TEXT_SIZE 24

/* Decimal, with an optional minus and nothing else. */
bool units_parse_number(const char *text, int64_t min, int64_t max, int64_t *out);
/* Bytes, or a decimal such as 1.5 and one of KMGTPE in either case. Below 2^63.
 * With blocks, b means 512 bytes, as in Lustre. */
bool units_parse_size(const char *text, bool blocks, uint64_t *out);
/* A decimal number of seconds, bare or with "s", or of "ms". Gives nanoseconds. */
bool units_parse_time(const char *text, int64_t *out);
/* The same, or of "m", "h" or "d". */
bool units_parse_period(const char *text, int64_t *out);
/* As lfs df does: "1.5G", dividing by base while the value exceeds it. Returns text. */
const char *units_round(uint64_t value, unsigned base, char text[UNITS_TEXT_SIZE]);
/* The shortest text that units_parse_size reads back as the same size. Returns text. */
const char *units_exact(uint64_t size, char text[UNITS_TEXT_SIZE]);

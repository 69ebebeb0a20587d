/* spelling.h: how the stores spell bytes, numbers and times. */
#pragma once

#include "base/wire.h"

#include <sys/types.h>

/* These append to b, and leave a NUL after it, outside b->len. */
__attribute__((format(printf, 2, 3))) void spell(struct buf *b, const char *format, ...);
void spell_bytes(struct buf *b, const void *data, size_t len);
/* Percent-encodes all but letters, digits, "-._~" and, in a path, '/'. */
void spell_escaped(struct buf *b, const char *text, bool path);
void spell_xml(struct buf *b, const char *text);

/* What those have put in b. */
static inline const char *spelt(const struct buf *b)
{
	return b->len ? (const char *)b->data : "";
}

#define BASE64_SIZE(len) (((len) + 2) / 3 * 4 + 1)
void spell_base64(const void *data, size_t len, char *out);
/* out has room for 2 * len + 1. */
void spell_hex(const void *data, size_t len, char *out);

/* Undoes percent-encoding in place, with '+' as a space, and returns the new length. */
size_t unspell_escaped(char *text, size_t len);
/* The length, or -EINVAL if it is not base64 or does not fit. */
ssize_t unspell_base64(const char *text, uint8_t *out, size_t size);
/* Digits and nothing else, below 2^63. text may be NULL. */
bool unspell_number(const char *text, unsigned base, uint64_t *out);
/* Whole seconds, from ISO 8601, from HTTP's form or from "2026-01-31 09:15:02 +0000". text may be NULL. */
bool unspell_time(const char *text, int64_t *out);
/* Takes the quotes off an ETag. False if it is NULL, empty, too long or unfit for a header. */
bool unspell_etag(const char *text, char *out, size_t size);

bool is_utf8(const char *text);
/* Whether it is all printable ASCII, and so cannot break a header. */
bool is_printable(const char *text);
/* Whether it is not empty, and has only ASCII letters, digits and these others. */
bool is_word(const char *text, const char *others);
bool has_prefix(const char *text, const char *prefix);
bool has_suffix(const char *text, const char *suffix);
/* Cuts white space off both ends, in place. */
char *trim_space(char *text);

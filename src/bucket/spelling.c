#include "bucket/spelling.h"

#include <ctype.h>
#include <errno.h>
#include <openssl/evp.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#define ALPHANUMERIC "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"

void spell(struct buf *b, const char *format, ...)
{
	va_list args, again;

	va_start(args, format);
	va_copy(again, args);
	size_t size = (size_t)vsnprintf(NULL, 0, format, args) + 1;
	vsnprintf((char *)buf_extend(b, size), size, format, again);
	b->len--;
	va_end(again);
	va_end(args);
}

void spell_bytes(struct buf *b, const void *data, size_t len)
{
	buf_append(b, data, len);
	*buf_extend(b, 1) = '\0';
	b->len--;
}

void spell_escaped(struct buf *b, const char *text, bool path)
{
	for (;;) {
		size_t plain = strspn(text, path ? ALPHANUMERIC "-._~/" : ALPHANUMERIC "-._~");

		spell_bytes(b, text, plain);
		if (!text[plain])
			return;
		spell(b, "%%%02X", (uint8_t)text[plain]);
		text += plain + 1;
	}
}

void spell_xml(struct buf *b, const char *text)
{
	for (; *text; text++) {
		if (strchr("<>&", *text))
			spell(b, "&#%d;", *text);
		else
			spell_bytes(b, text, 1);
	}
}

void spell_base64(const void *data, size_t len, char *out)
{
	EVP_EncodeBlock((uint8_t *)out, data, (int)len);
}

void spell_hex(const void *data, size_t len, char *out)
{
	for (const uint8_t *byte = data; len > 0; len--, byte++) {
		*out++ = "0123456789abcdef"[*byte >> 4];
		*out++ = "0123456789abcdef"[*byte & 15];
	}
	*out = '\0';
}

static int hex_value(char c)
{
	if (c >= '0' && c <= '9')
		return c - '0';
	return (c | 32) >= 'a' && (c | 32) <= 'f' ? (c | 32) - 'a' + 10 : -1;
}

size_t unspell_escaped(char *text, size_t len)
{
	size_t out = 0;

	for (size_t i = 0; i < len; i++) {
		if (text[i] == '%' && len - i > 2 && hex_value(text[i + 1]) >= 0 &&
		    hex_value(text[i + 2]) >= 0) {
			text[out++] = (char)(hex_value(text[i + 1]) * 16 + hex_value(text[i + 2]));
			i += 2;
		} else {
			text[out++] = text[i] == '+' ? ' ' : text[i];
		}
	}
	return out;
}

ssize_t unspell_base64(const char *text, uint8_t *out, size_t size)
{
	size_t len = strlen(text), digits = strspn(text, ALPHANUMERIC "+/"), padding = len - digits;

	if (len == 0 || len % 4 || padding > 2 || strspn(text + digits, "=") != padding || len / 4 * 3 > size)
		return -EINVAL;
	int decoded = EVP_DecodeBlock(out, (const uint8_t *)text, (int)len);
	return decoded < 0 ? -EINVAL : decoded - (ssize_t)padding;
}

bool unspell_number(const char *text, unsigned base, uint64_t *out)
{
	int64_t value = 0;

	if (!text || !*text)
		return false;
	for (; *text; text++) {
		unsigned digit = (unsigned)(*text - '0');

		if (digit >= base || __builtin_mul_overflow(value, base, &value) ||
		    __builtin_add_overflow(value, digit, &value))
			return false;
	}
	*out = (uint64_t)value;
	return true;
}

bool unspell_time(const char *text, int64_t *out)
{
	static const char *const forms[] = {"%Y-%m-%dT%H:%M:%S", "%a, %d %b %Y %H:%M:%S",
					    "%Y-%m-%d %H:%M:%S"};
	const char *rest = NULL;
	struct tm tm;

	for (size_t i = 0; text && !rest && i < sizeof(forms) / sizeof(*forms); i++) {
		tm = (struct tm){0};
		rest = strptime(text, forms[i], &tm);
	}
	if (!rest)
		return false;
	if (*rest == '.')
		rest += 1 + strspn(rest + 1, "0123456789");
	rest += *rest == ' ';
	if (strcmp(rest, "GMT") && strcmp(rest, "UTC")) {
		rest = strptime(rest, "%z", &tm);
		if (!rest || *rest)
			return false;
	}
	long offset = tm.tm_gmtoff;
	*out = timegm(&tm) - offset;
	return true;
}

bool unspell_etag(const char *text, char *out, size_t size)
{
	if (!text || !is_printable(text))
		return false;
	if (has_prefix(text, "W/\""))
		text += 2;
	size_t len = strlen(text);
	if (len >= 2 && text[0] == '"' && text[len - 1] == '"') {
		text++;
		len -= 2;
	}
	if (len == 0 || len >= size || memchr(text, '"', len))
		return false;
	memcpy(out, text, len);
	out[len] = '\0';
	return true;
}

bool is_utf8(const char *text)
{
	static const uint32_t least[] = {0, 0x80, 0x800, 0x10000};

	for (const uint8_t *p = (const uint8_t *)text; *p;) {
		uint32_t code = *p++;

		if (code < 0x80)
			continue;
		if (code < 0xc0 || code >= 0xf8)
			return false;
		unsigned more = 1 + (code >= 0xe0) + (code >= 0xf0);
		code &= 0x3f >> more;
		for (unsigned i = 0; i < more; i++) {
			if ((*p & 0xc0) != 0x80)
				return false;
			code = code << 6 | (*p++ & 0x3f);
		}
		if (code < least[more] || code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff))
			return false;
	}
	return true;
}

bool is_printable(const char *text)
{
	while (*text >= ' ' && *text <= '~')
		text++;
	return !*text;
}

bool is_word(const char *text, const char *others)
{
	if (!*text)
		return false;
	while (*text && (strchr(ALPHANUMERIC, *text) || strchr(others, *text)))
		text++;
	return !*text;
}

bool has_prefix(const char *text, const char *prefix)
{
	return !strncmp(text, prefix, strlen(prefix));
}

bool has_suffix(const char *text, const char *suffix)
{
	size_t len = strlen(text), n = strlen(suffix);

	return len >= n && !memcmp(text + len - n, suffix, n);
}

char *trim_space(char *text)
{
	size_t len = strlen(text);

	while (len > 0 && isspace((uint8_t)text[len - 1]))
		text[--len] = '\0';
	while (isspace((uint8_t)*text))
		text++;
	return text;
}

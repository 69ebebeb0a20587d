#include "base/log.h"

#include "base/file.h"
#include "base/sys.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

/* A pipe keeps one write of this size in one piece, so threads need no lock. */
#define LINE_SIZE 4096

/* Formats into size bytes, escaping control characters, and returns the length. */
__attribute__((format(printf, 3, 0))) static size_t format_line(char *line, size_t size, const char *format,
								va_list args)
{
	static const char cut[] = "...";
	const size_t widest = sizeof("\\xff") - 1;
	char raw[LINE_SIZE];
	size_t len = 0;

	if (vsnprintf(raw, sizeof(raw), format, args) < 0)
		raw[0] = '\0';
	for (const unsigned char *c = (const unsigned char *)raw; *c; c++) {
		if (len + widest + sizeof(cut) > size) {
			memcpy(line + len, cut, sizeof(cut));
			return len + strlen(cut);
		}
		if (*c < ' ' || *c == 0x7f)
			len += (size_t)snprintf(line + len, widest + 1, "\\x%02x", *c);
		else
			line[len++] = (char)*c;
	}
	line[len] = '\0';
	return len;
}

__attribute__((format(printf, 2, 0))) static void emit(const char *level, const char *format, va_list args)
{
	int saved = errno;
	int64_t now = clock_wall();
	time_t seconds = now / SECOND;
	char line[LINE_SIZE];
	struct tm utc;

	size_t len = strftime(line, sizeof(line), "%Y-%m-%dT%H:%M:%S", gmtime_r(&seconds, &utc));
	len += (size_t)snprintf(line + len, sizeof(line) - len,
				".%03dZ %s: ", (int)(now % SECOND / MILLISECOND), level);
	errno = saved;
	len += format_line(line + len, sizeof(line) - len, format, args);
	line[len++] = '\n';
	file_write_all(STDERR_FILENO, line, len);
	errno = saved;
}

void log_info(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	emit("info", format, args);
	va_end(args);
}

void log_warn(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	emit("warning", format, args);
	va_end(args);
}

void log_error(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	emit("error", format, args);
	va_end(args);
}

int fault_set(struct fault *f, int rc, const char *format, ...)
{
	va_list args;

	if (!f)
		return rc;
	va_start(args, format);
	format_line(f->text, sizeof(f->text), format, args);
	va_end(args);
	return rc;
}

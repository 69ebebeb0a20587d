/* log.h: one line per event on standard error, and errors meant for a person. */
#pragma once

/* Control characters are escaped, so a file name cannot forge a line. Thread-safe; keeps errno. */
__attribute__((format(printf, 1, 2))) void log_info(const char *format, ...);
__attribute__((format(printf, 1, 2))) void log_warn(const char *format, ...);
__attribute__((format(printf, 1, 2))) void log_error(const char *format, ...);

/* One line that names a cause and the way out, with no prefix and no newline. */
struct fault {
	char text[768];
};

/* Fills f, which may be NULL, escaping control characters. f->text may be an argument. Returns rc. */
__attribute__((format(printf, 3, 4))) int fault_set(struct fault *f, int rc, const char *format, ...);

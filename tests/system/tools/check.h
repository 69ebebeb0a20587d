/* check.h: what the programs that exercise two mounts share. Each is run as PROGRAM CASE A B. */
#pragma once

#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define CHECK(condition) check((condition), #condition, __FILE__, __LINE__)
#define CHECK_ERRNO(call, wanted) check((call) == -1 && errno == (wanted), #call, __FILE__, __LINE__)

/* a and b are one directory, opened through two mounts. */
struct named_case {
	const char *name;
	void (*run)(int a, int b);
};

static inline void check(bool ok, const char *text, const char *file, int line)
{
	if (ok)
		return;
	fprintf(stderr, "%s:%d: failed: %s (last error: %s)\n", file, line, text, strerror(errno));
	_exit(1);
}

static inline int open_in(int dir, const char *name, int flags)
{
	int fd = openat(dir, name, flags, 0644);

	check(fd >= 0, name, __FILE__, __LINE__);
	return fd;
}

static inline struct stat stat_in(int dir, const char *name)
{
	struct stat st;

	check(fstatat(dir, name, &st, AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH) == 0, name, __FILE__, __LINE__);
	return st;
}

static inline void put_text(int dir, const char *name, const char *text)
{
	int fd = open_in(dir, name, O_WRONLY | O_CREAT | O_TRUNC);

	CHECK(write(fd, text, strlen(text)) == (ssize_t)strlen(text));
	CHECK(close(fd) == 0);
}

/* Whether the whole of the open file is this short text. */
static inline bool holds_text(int fd, const char *text)
{
	char found[256];

	return pread(fd, found, sizeof(found), 0) == (ssize_t)strlen(text) &&
	       memcmp(found, text, strlen(text)) == 0;
}

static inline bool has_text(int dir, const char *name, const char *text)
{
	int fd = open_in(dir, name, O_RDONLY);
	bool same = holds_text(fd, text);

	CHECK(close(fd) == 0);
	return same;
}

static inline const struct named_case *find_case(const struct named_case *cases, size_t count, int argc,
						 char **argv)
{
	for (size_t i = 0; argc == 4 && i < count; i++)
		if (strcmp(cases[i].name, argv[1]) == 0)
			return &cases[i];
	fprintf(stderr, "usage: %s CASE A B\n", argv[0]);
	_exit(2);
}

static inline int run_case(const struct named_case *cases, size_t count, int argc, char **argv)
{
	const struct named_case *found = find_case(cases, count, argc, argv);

	found->run(open_in(AT_FDCWD, argv[2], O_DIRECTORY), open_in(AT_FDCWD, argv[3], O_DIRECTORY));
	return 0;
}

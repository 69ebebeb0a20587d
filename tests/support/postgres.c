#include "support/postgres.h"

#include "base/file.h"
#include "base/mem.h"
#include "engine/postgres.h"
#include "support/scratch.h"

#include <err.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define SKIPPED 77

static char *home, *lmdb_dir, url[POSTGRES_URL_SIZE], output[POSTGRES_URL_SIZE];

static int script(const char *command, const char *argument)
{
	const char *argv[] = {"tests/postgres", command, home, argument, NULL};
	posix_spawn_file_actions_t actions;
	int ends[2], status;
	pid_t child;

	if (pipe2(ends, O_CLOEXEC) < 0)
		err(1, "pipe");
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
	if (posix_spawn(&child, argv[0], &actions, NULL, (char **)argv, environ) != 0)
		errx(1, "cannot run %s; run this from the source's root", argv[0]);
	posix_spawn_file_actions_destroy(&actions);
	close(ends[1]);
	ssize_t len = file_read_all(ends[0], output, sizeof(output) - 1);

	output[MAX(len, 0)] = '\0';
	output[strcspn(output, "\n")] = '\0';
	close(ends[0]);
	if (waitpid(child, &status, 0) != child || !WIFEXITED(status) ||
	    (WEXITSTATUS(status) != 0 && WEXITSTATUS(status) != SKIPPED))
		errx(1, "%s %s failed", argv[0], command);
	return WEXITSTATUS(status);
}

int with_postgres(int (*run)(void))
{
	home = scratch_new();
	int status = script("start", NULL);

	if (status == SKIPPED) {
		puts(output);
	} else {
		script("url", NULL);
		memcpy(url, output, sizeof(url));
		status = run();
		postgres_stop();
	}
	scratch_free(home);
	return status;
}

const char *postgres_url(void)
{
	return url;
}

const char *postgres_sql(const char *sql)
{
	script("sql", sql);
	return output;
}

void postgres_stop(void)
{
	script("stop", "immediate");
}

void postgres_start(const char *setting)
{
	script("start", setting);
}

struct engine *postgres_empty_engine(void)
{
	struct engine *e;
	struct fault f;

	if (engine_postgres_open(url, true, &e, &f) < 0)
		errx(1, "%s", f.text);
	if (engine_postgres_empty(e) < 0)
		errx(1, "cannot empty the engine");
	return e;
}

int lmdb_setup(void **state)
{
	lmdb_dir = scratch_new();
	return engine_lmdb_open(lmdb_dir, true, (struct engine **)state, NULL);
}

int postgres_setup(void **state)
{
	*state = postgres_empty_engine();
	return 0;
}

int engine_teardown(void **state)
{
	struct engine *e = *state;

	e->ops->close(e);
	scratch_free(lmdb_dir);
	lmdb_dir = NULL;
	return 0;
}

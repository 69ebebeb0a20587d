/*
 * Many sessions in one process, each with a thread. Every line of the standard input names a step, which
 * all take at the same moment. The answer is a line with the milliseconds until the last had finished.
 *
 *   open    begin a session
 *   read    read one file in every directory of the dataset
 *   touch   one session changes a directory that all have cached
 *   stat    look up a file that it has not seen, and the change
 *   close   end it; the answer is how many had been evicted
 */
#include "fleet.h"

#include "base/mem.h"
#include "base/process.h"
#include "base/sys.h"

#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>

struct member {
	long index;
	struct client *client;
	uint64_t session;
	struct thread *thread;
};

static atomic_long evicted;

static uint64_t session_of(struct client *c)
{
	struct client_status status;

	client_status(c, &status);
	return status.session;
}

static void step_open(void *arg)
{
	struct member *m = arg;

	m->client = open_session();
	m->session = session_of(m->client);
}

static void step_read(void *arg)
{
	struct member *m = arg;
	long dirs = dataset.files / FANOUT;

	for (long i = 0; i < dirs; i++)
		visit_file(m->client, (m->index + i) % dirs * FANOUT + m->index % FANOUT, true);
}

static void step_touch(void *arg)
{
	struct member *m = arg;
	uint64_t dir = find_dir(m->client, 0);

	write_file(m->client, dir, dataset.files, true);
	client_forget(m->client, dir, 1);
}

static void step_stat(void *arg)
{
	struct member *m = arg;
	uint64_t dir = find_dir(m->client, 0);

	client_forget(m->client, find_file(m->client, dir, dataset.files), 1);
	client_forget(m->client, dir, 1);
	visit_file(m->client, dataset.files - 1 - (m->index + 1) % FANOUT, false);
}

static void step_close(void *arg)
{
	struct member *m = arg;

	evicted += session_of(m->client) != m->session;
	close_session(m->client);
}

static void take_step(void (*step)(void *), struct member *members, long count)
{
	for (long i = 0; i < count; i++)
		must(thread_start("member", step, &members[i], &members[i].thread), "start a thread");
	for (long i = 0; i < count; i++)
		thread_join(members[i].thread);
}

void serve_sessions(long count)
{
	static const struct {
		const char *line;
		void (*run)(void *);
	} steps[] = {{"open\n", step_open},
		     {"read\n", step_read},
		     {"touch\n", step_touch},
		     {"stat\n", step_stat},
		     {"close\n", step_close}};
	struct member *members = mem_resize(NULL, count, sizeof(*members));
	struct rlimit files;
	char line[16];

	process_expect_many_threads();
	if (getrlimit(RLIMIT_NOFILE, &files) == 0)
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
	for (long i = 0; i < count; i++)
		members[i] = (struct member){.index = i};
	while (fgets(line, sizeof(line), stdin)) {
		int64_t began = clock_now();
		size_t i = 0;

		while (strcmp(line, steps[i].line) != 0)
			if (++i == COUNT_OF(steps))
				errx(2, "no step %s", line);
		take_step(steps[i].run, members, steps[i].run == step_touch ? 1 : count);
		printf("%ld\n", steps[i].run == step_close ? evicted : (clock_now() - began) / MILLISECOND);
	}
	free(members);
}

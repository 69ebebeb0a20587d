/*
 * fleet: the benchmark's jobs that use the client library, so that the kernel is no part of their cost.
 *
 *   fleet KEYFILE DATASET FILES FILE_SIZE JOB COUNT [TURN]
 *
 * The metadata server is on the loopback address and the default port. A job works on COUNT files that
 * are spread over the whole dataset, and prints a line as the yardstick does. Each TURN, from 0 to 99,
 * takes other files. For the job "sessions", see sessions.c.
 */
#include "fleet.h"

#include "../meter.h"

#include "base/mem.h"

#include <string.h>

static struct client_config config = {
	.servers = {{"127.0.0.1", RPC_DEFAULT_PORT}}, .server_count = 1, .label = "fleet"};
static long count, turn;

struct client *open_session(void)
{
	struct client *c;
	struct fault f;

	if (client_open(&config, &c, &f) < 0)
		errx(1, "%s", f.text);
	return c;
}

void close_session(struct client *c)
{
	must(client_close(c), "end a session");
}

/*
 * The first file of the nth of so many directories, evenly spaced over at most FANOUT branches, which are
 * evenly spaced too. A client lists a branch in which it finds several directories, so a sample that grew
 * thinner as the dataset grew would take more requests, and be other work.
 */
static long spread(long nth, long of)
{
	long stride = MAX(dataset.files / FANOUT / FANOUT / FANOUT, 1);
	long dirs = dataset.files / FANOUT / stride;
	long dir = nth * dirs / of + turn * (dirs / of) / FANOUT;
	long branch = dir / FANOUT * stride + (dir / FANOUT + turn * stride / FANOUT) % stride;

	return (branch * FANOUT + dir % FANOUT) * FANOUT;
}

static void fill(struct client *c)
{
	uint64_t top = make_dir(c, client_root(c), dataset.name), branch = 0, dir = 0;
	struct name n;

	for (long i = 0; i < dataset.files; i++) {
		if (i % (FANOUT * FANOUT) == 0) {
			if (branch)
				client_forget(c, branch, 1);
			snprintf(n.text, sizeof(n.text), "%ld", i / FANOUT / FANOUT);
			branch = make_dir(c, top, n.text);
		}
		if (i % FANOUT == 0) {
			if (dir)
				client_forget(c, dir, 1);
			snprintf(n.text, sizeof(n.text), "%ld", i / FANOUT % FANOUT);
			dir = make_dir(c, branch, n.text);
		}
		write_file(c, dir, i, false);
	}
}

static void read_all(struct client *c)
{
	for (long i = 0; i < dataset.files; i++)
		visit_file(c, i, true);
}

static void stat_scattered(struct client *c)
{
	for (long i = 0; i < count; i++)
		visit_file(c, spread(i, count) + turn, false);
}

static void read_scattered(struct client *c)
{
	for (long i = 0; i < count; i++)
		visit_file(c, spread(i, count) + turn, true);
}

struct listing {
	struct client *client;
	uint64_t dir;
	long found;
};

static bool stat_entry(void *context, const struct client_dirent *entry)
{
	struct listing *l = context;
	struct client_entry e;

	if (entry->name.data[0] == '.')
		return true;
	must(client_lookup(l->client, l->dir, entry->name, &e), "look a name up");
	if (!e.attr.ino || e.attr.size != dataset.file_size)
		errx(1, "a wrong entry in a listing");
	client_forget(l->client, e.attr.ino, 1);
	l->found++;
	return true;
}

static void list(struct client *c)
{
	for (long i = 0; i < count / FANOUT; i++) {
		struct listing l = {c, find_dir(c, spread(i, count / FANOUT)), 0};
		struct client_file *f;

		must(client_file_open(c, l.dir, 0, &f), "open a directory");
		must(client_list(c, f, 0, stat_entry, &l), "list");
		if (l.found != FANOUT)
			errx(1, "a directory lists %ld files", l.found);
		client_file_close(c, f);
		client_forget(c, l.dir, 1);
	}
}

enum change { CREATE, CREATE_SYNCED, UNLINK };

/* Of files beyond the dataset's own, as many in a directory as it has already. */
static void change_extras(struct client *c, enum change change)
{
	for (long i = 0; i < count / FANOUT; i++) {
		uint64_t dir = find_dir(c, spread(i, count / FANOUT));

		for (long file = dataset.files; file < dataset.files + FANOUT; file++) {
			if (change == UNLINK)
				must(client_remove(c, dir, slice_of(file_name(file).text), false), "unlink");
			else
				write_file(c, dir, file, change == CREATE_SYNCED);
		}
		client_forget(c, dir, 1);
	}
}

static void create(struct client *c)
{
	change_extras(c, CREATE);
}

static void create_synced(struct client *c)
{
	change_extras(c, CREATE_SYNCED);
}

static void remove_extras(struct client *c)
{
	change_extras(c, UNLINK);
}

static void time_job(const char *name, void (*job)(struct client *))
{
	struct client *c = open_session();
	struct meter start = meter_read();

	job(c);
	must(client_sync(c), "sync");
	struct meter spent = meter_since(start);

	printf("%s %.1f files/s", name, count / spent.wall);
	meter_print(spent, count / spent.wall);
	putchar('\n');
	close_session(c);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(struct client *);
	} jobs[] = {{"fill", fill},	      {"read_all", read_all},	{"stat", stat_scattered},
		    {"read", read_scattered}, {"list", list},		{"create", create},
		    {"sync", create_synced},  {"unlink", remove_extras}};
	struct fault f;

	setvbuf(stdout, NULL, _IOLBF, 0);
	if (argc != 7 && argc != 8)
		errx(2, "usage: fleet KEYFILE DATASET FILES FILE_SIZE JOB COUNT [TURN]");
	if (key_load(argv[1], &config.key, &f) < 0)
		errx(1, "%s", f.text);
	dataset = (struct dataset){argv[2], strtol(argv[3], NULL, 10), strtoul(argv[4], NULL, 10)};
	count = strtol(argv[6], NULL, 10);
	turn = argc == 8 ? strtol(argv[7], NULL, 10) % FANOUT : 0;
	if (strcmp(argv[5], "sessions") == 0) {
		serve_sessions(count);
		return 0;
	}
	for (size_t i = 0; i < COUNT_OF(jobs); i++) {
		if (strcmp(argv[5], jobs[i].name) == 0) {
			time_job(jobs[i].name, jobs[i].run);
			return 0;
		}
	}
	errx(2, "no job %s", argv[5]);
}

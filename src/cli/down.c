#include "cli/cli.h"
#include "cli/server.h"
#include "cli/teardown.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

static const char help[] =
	"Usage: sheen down [--dir DIR]\n"
	"\n"
	"Stores everything written through the mounts that sheen up made, unmounts them, and stops the\n"
	"server. It deletes nothing, and stops nothing if a mount is busy.\n"
	"\n"
	"  --dir DIR   as given to sheen up (/var/lib/sheen for root, else ~/.local/share/sheen)\n"
	"\n"
	"Example:\n"
	"  sheen down --dir /nvme/sheen\n";

/* A mount's process may hold data even after its unmount, and needs a server to take it. */
static int revive_server(const struct teardown *d, struct fault *f)
{
	struct settings settings;
	struct fault why;

	if (statedir_holder(&d->dir, STATEDIR_MOUNTS_LOCK) == 0)
		return 0;

	int rc = server_ensure(&d->dir, &(struct server_flags){0}, &settings, &why);

	/* A server of another version will do, as its mounts are of that version too. */
	if (rc < 0 && rc != -EPROTONOSUPPORT)
		return fault_set(f, rc,
				 "no server can take the unwritten data, which umount would give up: %s",
				 why.text);
	return 0;
}

static int bring_down(struct teardown *d, struct fault *f)
{
	int rc;

	if ((rc = teardown_find_mounts(d, f)) < 0 || (rc = revive_server(d, f)) < 0 ||
	    (rc = teardown_unmount(d, f)) < 0 || (rc = server_stop(&d->dir, f)) < 0)
		return rc;
	printf("%s; the data stays in %s\n", rc ? "Stopped the server" : "No server was running",
	       d->dir.path);
	return 0;
}

static int run(struct teardown *d, const char *dir, struct fault *f)
{
	struct settings settings;
	int rc;

	if ((rc = statedir_locate(dir, &d->dir, f)) < 0 || (rc = statedir_examine(&d->dir, &settings, f)) < 0)
		return rc;
	if (!settings.complete && statedir_holder(&d->dir, STATEDIR_SERVER_LOCK) == 0)
		return fault_set(f, -ENOENT, "%s holds no file system; give the --dir that sheen up had",
				 d->dir.path);

	int turn = statedir_take_turn(&d->dir, f);

	if (turn < 0)
		return turn;
	rc = bring_down(d, f);
	close(turn);
	return rc;
}

int cmd_down(int argc, char **argv)
{
	static const struct option words[] = {
		{"dir", required_argument, NULL, 'd'}, {"help", no_argument, NULL, 'h'}, {0}};
	struct teardown d = {0};
	const char *dir = NULL;
	struct fault f;
	int option;

	while ((option = cli_option(argc, argv, ":h", words, &f)) == 'd')
		dir = optarg;
	if (option != -1)
		return option == 'h' ? cli_help(help) : cli_fail(CLI_USAGE, "%s", f.text);
	if (optind < argc)
		return cli_fail(CLI_USAGE, "unexpected argument '%s'; down takes the --dir that sheen up had",
				argv[optind]);

	int status = run(&d, dir, &f) < 0 ? cli_fail(CLI_FAILED, "%s", f.text) : 0;

	teardown_free(&d);
	return d.lost.text[0] ? cli_fail(CLI_FAILED, "%s", d.lost.text) : status;
}

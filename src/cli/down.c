#include "base/sys.h"
#include "cli/cli.h"
#include "cli/own_mounts.h"
#include "cli/server.h"
#include "mount/attach.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* A process that has just been killed holds its files a moment longer. */
#define BUSY_PATIENCE (250 * MILLISECOND)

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

struct down {
	struct statedir dir;
	struct buf live, dead; /* mount points */
	struct fault lost;     /* empty unless a flush failed */
};

static int busy(const char *point, struct fault *f)
{
	return fault_set(f, -EBUSY, "%s is busy; end what is using it (fuser -vm lists that), and try again",
			 point);
}

static bool is_other_view(const struct mountinfo *m, void *context)
{
	const struct mountinfo *ours = context;

	return strcmp(m->device, ours->device) == 0 && strcmp(m->point, ours->point) != 0;
}

static int check_idle(struct mountinfo *m, struct fault *f)
{
	int64_t deadline = clock_now() + BUSY_PATIENCE;
	struct mountinfo other;

	if (mountinfo_search(is_other_view, m, &other) > 0)
		return fault_set(f, -EBUSY, "%s is busy, being bound on %s too; unmount that, and try again",
				 m->point, other.point);
	while (attach_busy(m->point)) {
		if (clock_now() >= deadline)
			return busy(m->point, f);
		clock_sleep(10 * MILLISECOND);
	}
	return 0;
}

static int find_mounts(struct down *d, struct fault *f)
{
	struct buf remembered = {0};
	struct mountpoint there;
	struct key admin;
	int rc = statedir_load_mounts(&d->dir, &remembered, f);

	if (rc == 0 && remembered.len > 0)
		rc = key_load(statedir_file(&d->dir, STATEDIR_ADMIN_KEY).path, &admin, f);
	for (const char *p = NULL; rc == 0 && (p = own_mounts_next(&remembered, p));) {
		if (mountpoint_examine(p, &there, NULL) < 0 || !own_mounts_match(&d->dir, &there, &admin))
			continue;
		own_mounts_add(there.state == MOUNTPOINT_LIVE ? &d->live : &d->dead, p);
		if (there.state == MOUNTPOINT_LIVE &&
		    (rc = own_mounts_check_version(&d->dir, &there, f)) == 0)
			rc = check_idle(&there.mount, f);
	}
	buf_free(&remembered);
	return rc;
}

/* A mount's process may hold data even after its unmount, and needs a server to take it. */
static int revive_server(const struct down *d, struct fault *f)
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

static int unmount_live(struct down *d, const char *point, struct fault *f)
{
	struct fault why;
	int rc = control_sync(point, &why);
	int64_t deadline = clock_now() + BUSY_PATIENCE;

	if (rc < 0)
		fault_set(&d->lost, rc, "some of what was written to %s was lost (%s); see %s", point,
			  why.text, statedir_file(&d->dir, STATEDIR_MOUNT_LOG).path);
	while ((rc = attach_unmount(point, false, f)) == -EBUSY) {
		if (clock_now() >= deadline)
			return busy(point, f);
		clock_sleep(50 * MILLISECOND);
	}
	return rc;
}

static int unmount_all(struct down *d, struct fault *f)
{
	int rc = 0;

	for (const char *p = NULL; rc == 0 && (p = own_mounts_next(&d->live, p));)
		if ((rc = unmount_live(d, p, f)) == 0)
			printf("Unmounted %s\n", p);
	for (const char *p = NULL; rc == 0 && (p = own_mounts_next(&d->dead, p));)
		if ((rc = attach_unmount(p, true, f)) == 0)
			printf("Unmounted %s, whose process had died\n", p);
	return rc < 0 ? rc : own_mounts_await_end(&d->dir, f);
}

static int bring_down(struct down *d, struct fault *f)
{
	int rc;

	if ((rc = find_mounts(d, f)) < 0 || (rc = revive_server(d, f)) < 0 || (rc = unmount_all(d, f)) < 0 ||
	    (rc = server_stop(&d->dir, f)) < 0)
		return rc;
	printf("%s; the data stays in %s\n", rc ? "Stopped the server" : "No server was running",
	       d->dir.path);
	return 0;
}

static int run(struct down *d, const char *dir, struct fault *f)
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
	struct down d = {0};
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

	buf_free(&d.live);
	buf_free(&d.dead);
	return d.lost.text[0] ? cli_fail(CLI_FAILED, "%s", d.lost.text) : status;
}

#include "cli/cli.h"
#include "cli/clients.h"
#include "cli/vigil.h"
#include "format/ranges.h"
#include "mount/control_call.h"
#include "rpc/mds_messages.h"

#include <inttypes.h>

static const char help[] =
	"Usage: sheen locks [-r] [--json] PATH\n"
	"\n"
	"Shows which clients hold or await locks on a file or directory, and which have leases on it.\n"
	"Those who wait are listed in the order in which they came.\n"
	"\n"
	"  -r, --recursive  show the locks on everything under PATH, and no leases. Needs a mount\n"
	"                   made with the admin key, and root or the mount's owner\n"
	"\n"
	"Example:\n"
	"  sheen locks /mnt/sheen/runs/state.db\n";

struct listing {
	uint64_t own, count;
	json_t *locks, *leases; /* NULL for text */
};

static const char *mode_of(const struct admin_holding *h)
{
	if (h->kind <= HOLDING_WAIT)
		return h->lock.mode == LOCK_MODE_SOLE ? "exclusive" : "shared";
	return h->lease == LEASE_OWN	 ? "exclusive"
	       : h->lease == LEASE_RANGE ? "write"
	       : h->lease == LEASE_READ	 ? "read"
					 : "hold";
}

static const char *family_of(const struct admin_holding *h)
{
	return h->lock.family == LOCK_FAMILY_FLOCK ? "flock" : "fcntl";
}

static struct range range_of(const struct admin_holding *h)
{
	if (h->kind <= HOLDING_WAIT)
		return (struct range){.start = h->lock.start, .end = h->lock.end};
	return (struct range){.start = h->start, .end = h->lease == LEASE_RANGE ? h->end : LOCK_END};
}

static void add_json(const struct listing *l, const struct admin_holding *h)
{
	struct range r = range_of(h);
	json_t *j = json_object();

	if (h->path.len)
		json_object_set_new(j, "path", report_bytes(h->path));
	if (h->kind <= HOLDING_WAIT) {
		json_object_set_new(j, "type", json_string(family_of(h)));
		json_object_set_new(j, "waiting", json_boolean(h->kind == HOLDING_WAIT));
		json_object_set_new(j, "pid", report_count(h->lock.pid));
	} else {
		json_object_set_new(j, "on_directory", json_boolean(h->kind == HOLDING_DIR_LEASE));
	}
	json_object_set_new(j, "mode", json_string(mode_of(h)));
	json_object_set_new(j, "start", report_count(r.start));
	json_object_set_new(j, "end", r.end == LOCK_END ? json_null() : report_count(r.end));
	json_object_set_new(j, "client", clients_report(&h->client, l->own));
	json_array_append_new(h->kind <= HOLDING_WAIT ? l->locks : l->leases, j);
}

static void print_row(const struct listing *l, const struct admin_holding *h)
{
	static const char format[] = "%-14s %-10s %-16s %-8s ";
	char kind[16], bytes[48] = "all", pid[16] = "-";
	struct range r = range_of(h);

	if (l->count == 0) {
		printf(format, "KIND", "MODE", "BYTES", "PID");
		puts("CLIENT            MOUNT");
	}
	if (h->kind <= HOLDING_WAIT) {
		snprintf(kind, sizeof(kind), "%s%s", family_of(h), h->kind == HOLDING_WAIT ? " (waits)" : "");
		snprintf(pid, sizeof(pid), "%" PRIu32, h->lock.pid);
	} else {
		snprintf(kind, sizeof(kind), "lease%s", h->kind == HOLDING_DIR_LEASE ? " (dir)" : "");
	}
	if (r.end != LOCK_END)
		snprintf(bytes, sizeof(bytes), "%" PRIu64 "-%" PRIu64, r.start, r.end - 1);
	else if (r.start)
		snprintf(bytes, sizeof(bytes), "%" PRIu64 "-", r.start);
	printf(format, kind, mode_of(h), bytes, pid);
	clients_print(&h->client, l->own);
	if (h->path.len) {
		fputs("  on ", stdout);
		report_print_name(h->path);
		putchar('\n');
	}
}

static void take_holding(void *context, struct wire *w)
{
	struct listing *l = context;
	struct admin_holding h = {0};

	wire_admin_holding(w, &h);
	if (w->bad)
		return;
	if (l->locks)
		add_json(l, &h);
	else
		print_row(l, &h);
	l->count++;
}

int cmd_locks(int argc, char **argv)
{
	static const struct option words[] = {{"json", no_argument, NULL, CLI_JSON},
					      {"recursive", no_argument, NULL, 'r'},
					      {"help", no_argument, NULL, 'h'},
					      {0}};
	enum admin_op op = ADMIN_HOLDERS;
	struct control_status status;
	struct mountinfo mount;
	bool json = false;
	struct fault f;

	for (int option; (option = cli_option(argc, argv, ":hr", words, &f)) != -1;) {
		if (option == 'r')
			op = ADMIN_LOCKS_BELOW;
		else if (option == CLI_JSON)
			json = true;
		else
			return option == 'h' ? cli_help(help) : cli_fail(CLI_USAGE, "%s", f.text);
	}
	if (argc - optind != 1)
		return cli_fail(CLI_USAGE, "give one file or directory; see sheen locks --help");
	const char *path = argv[optind];

	if (vigil_find_mount(path, &mount, &f) < 0 || control_status(path, &status, &f) < 0)
		return cli_fail(CLI_FAILED, "%s: %s", path, f.text);
	json_t *report = json ? json_pack("{s[]s[]}", "locks", "leases") : NULL;
	struct listing l = {.own = status.client.session,
			    .locks = json_object_get(report, "locks"),
			    .leases = json_object_get(report, "leases")};

	if (control_admin_list(path, op, take_holding, &l, &f) < 0) {
		json_decref(report);
		return cli_fail(CLI_FAILED, "%s: %s", path, f.text);
	}
	if (report)
		report_print(report, true);
	else if (l.count == 0)
		puts("No locks.");
	return 0;
}

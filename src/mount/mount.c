/*
 * This process never touches files in its own mount. A thread that waited there for a reply could
 * not be killed, and would keep the dead mount's /dev/fuse open for good.
 */
#include "mount/mount.h"

#include "base/mem.h"
#include "base/process.h"
#include "base/sys.h"
#include "mount/attach.h"
#include "mount/control_wire.h"
#include "mount/daemon.h"
#include "mount/mountpoint.h"
#include "mount/path.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

struct mount_log {
	int fd; /* -1 for standard error */
	bool created;
	char path[PATH_MAX];
	struct fault warning;
};

struct running {
	const struct mount_request *request;
	struct client *client;
	struct mount_session *session;
	struct mountinfo mount;
};

/* /mnt/data logs to mnt-data.log. */
static int open_default_log(const char *point, struct mount_log *log, struct fault *f)
{
	char dir[PATH_MAX], name[NAME_MAX + 1];

	snprintf(name, sizeof(name), "%.200s.log", point + 1);
	for (char *slash = name; (slash = strchr(slash, '/'));)
		*slash = '-';
	if (path_for_user("/var/log", "XDG_STATE_HOME", ".local/state", dir) < 0 ||
	    path_join(log->path, dir, name) < 0)
		return fault_set(f, -ENOENT, "this user has no home directory");

	int rc = path_make_dirs(dir, 0755, f);

	return rc < 0 ? rc : daemon_open_log(log->path, &log->created, f);
}

/* Runs before the mount exists, so the log cannot be a file in it. */
static int open_log(const struct mount_request *r, struct mount_log *log, struct fault *f)
{
	struct fault why;

	*log = (struct mount_log){.fd = -1};
	if (r->options.log[0]) {
		memcpy(log->path, r->options.log, sizeof(log->path));
	} else if (r->foreground || (log->fd = open_default_log(r->point, log, &why)) >= 0) {
		return 0;
	} else {
		fault_set(&log->warning, 0, "this mount keeps no log unless given -o log=FILE (%s)",
			  why.text);
		snprintf(log->path, sizeof(log->path), "/dev/null");
	}
	log->fd = daemon_open_log(log->path, &log->created, f);
	return MIN(log->fd, 0);
}

static void discard_log(const struct mount_log *log)
{
	if (log->fd >= 0)
		close(log->fd);
	if (log->created)
		unlink(log->path);
}

static int open_client(const struct mount_request *r, struct client **out, struct fault *f)
{
	struct client_config config = {
		.server_count = r->source.server_count,
		.key = r->key,
		.subdir = r->source.subdir,
		.read_only = r->options.read_only,
		.cores = process_cores(),
		.timeout = r->options.timeout * SECOND,
		.label = r->point,
	};

	memcpy(config.servers, r->source.servers, sizeof(config.servers));
	return client_open(&config, out, f);
}

static int start_session(struct running *m, struct fault *f)
{
	const struct mount_request *r = m->request;
	struct mountpoint point;
	int rc;

	/* Looks again, as reaching the server may have taken seconds. */
	while ((rc = mountpoint_check_vacant(r->point, &point, f)) == 0 && point.state == MOUNTPOINT_DEAD)
		if ((rc = attach_unmount(r->point, true, f)) < 0)
			break;
	if (rc < 0)
		return rc;

	int fd = attach_mount(r->source.text, r->point, &r->options, f);

	if (fd < 0)
		return fd;
	struct mount_features features = {r->options.locks, r->options.user_xattr, r->options.acl};

	rc = mount_session_start(m->client, fd, features, &m->session, f);
	if (rc < 0)
		attach_unmount(r->point, true, NULL);
	else if (mountinfo_of(r->point, &m->mount) == 0)
		attach_tune(&m->mount);
	return rc;
}

/* A device number is ours only while the session lasts, so this comes before its end. */
static void detach(const struct running *m)
{
	const char *point = m->request->point;
	struct mountinfo now;
	struct fault f;

	if (mountinfo_of(point, &now) < 0 || strcmp(now.device, m->mount.device) != 0)
		log_warn("the mount is no longer at %s, so it needs unmounting by hand", point);
	else if (attach_unmount(point, true, &f) < 0)
		log_warn("%s", f.text);
}

static int serve(struct running *m, struct fault *f)
{
	const struct mount_request *r = m->request;

	log_info("process %d mounted %s on %s", (int)getpid(), r->source.text, r->point);
	if (daemon_wait(mount_session_ended_fd(m->session), NEVER)) {
		log_info("told to stop; unmounting %s", r->point);
		detach(m);
	}
	mount_session_stop(m->session);

	int rc = client_close(m->client);

	if (rc < 0)
		return fault_set(f, rc, "%s is unmounted, but some of what was written there was lost: %s",
				 r->point, strerror(-rc));
	log_info("%s is unmounted, and everything written there is stored", r->point);
	return 0;
}

int mount_check(const struct mount_request *r, struct fault *f)
{
	struct mountpoint point;
	int rc = mountpoint_check_vacant(r->point, &point, f);

	return rc < 0 ? rc : attach_check(&r->options, f);
}

int mount_run(void *request, struct fault *f)
{
	struct running m = {.request = request};
	struct mount_log log;
	int rc;

	if ((rc = mount_check(m.request, f)) < 0 || (rc = daemon_prepare(f)) < 0 ||
	    (rc = open_client(m.request, &m.client, f)) < 0)
		return rc;
	rc = open_log(m.request, &log, f);
	if (rc < 0)
		goto close_client;
	control_introduce(m.request->key.fs_id, log.path);
	rc = start_session(&m, f);
	if (rc < 0)
		goto discard_log;
	daemon_ready(log.fd, &log.warning);
	return serve(&m, f);

discard_log:
	discard_log(&log);
close_client:
	client_close(m.client);
	return rc;
}

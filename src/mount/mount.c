/* Making a mount, before its supervisor settles down. */
#include "mount/mount.h"

#include "base/mem.h"
#include "base/process.h"
#include "base/sys.h"
#include "mount/attach.h"
#include "mount/daemon.h"
#include "mount/init.h"
#include "mount/mountpoint.h"
#include "mount/path.h"
#include "mount/rendezvous.h"
#include "mount/supervisor.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

struct mount_log {
	int fd; /* -1 for standard error */
	bool created;
	char path[PATH_MAX];
	struct fault warning;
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

int mount_own_program(char path[PATH_MAX], struct fault *f)
{
	ssize_t length = readlink("/proc/self/exe", path, PATH_MAX - 1);
	int fd = length < 0 ? -1 : open("/proc/self/exe", O_PATH | O_CLOEXEC);
	int rc = -errno;

	if (fd < 0)
		return fault_set(f, rc, "cannot find this program: %s; Sheen needs /proc", strerror(-rc));
	path[length] = '\0';
	return fd;
}

static int start_client(struct supervisor *s, struct fault *f)
{
	struct charter *c = &s->charter;

	process_self(&c->supervisor);
	c->supervisor_pid = (uint32_t)getpid();
	s->fds[FD_LOCK] = c->request.lock;
	if ((s->fds[FD_PROGRAM] = mount_own_program(c->program, f)) < 0)
		return s->fds[FD_PROGRAM];
	if ((s->fds[FD_LEDGER] = memfd_create("ledger", MFD_CLOEXEC)) < 0)
		return fault_set(f, -ENOMEM, "cannot make the mount's ledger: %s", strerror(errno));
	return supervisor_prepare(s, c, s->fds[FD_PROGRAM], SUCCEEDS_NOBODY, &s->child, f);
}

static int start_serving(struct supervisor *s, int log, struct fault *f)
{
	const struct mount_request *r = &s->charter.request;
	struct mount_features features = {r->options.locks, r->options.user_xattr, r->options.acl};
	struct mountinfo mount;
	int rc = init_answer(s->fds[FD_DEVICE], &features, &s->charter.agreed);

	if (rc < 0)
		return fault_set(f, rc, "cannot start FUSE: %s; Sheen needs Linux 5.15 or later",
				 strerror(-rc));
	if (mountinfo_of(r->point, &mount) == 0) {
		attach_tune(&mount);
		memcpy(s->charter.device, mount.device, sizeof(mount.device));
	}
	if ((rc = supervisor_clone_device(s, f)) < 0 || (rc = supervisor_listen(s, f)) < 0)
		return rc;
	return supervisor_serve(s, log < 0 ? STDERR_FILENO : log, f);
}

static int attach(struct supervisor *s, int log, struct fault *f)
{
	const struct mount_request *r = &s->charter.request;
	struct mountpoint point;
	int rc;

	/* Looks again, as reaching the server may have taken seconds. */
	while ((rc = mountpoint_check_vacant(r->point, &point, f)) == 0 && point.state == MOUNTPOINT_DEAD)
		if ((rc = attach_unmount(r->point, true, f)) < 0)
			break;
	if (rc < 0 || (rc = s->fds[FD_DEVICE] = attach_mount(r->source.text, r->point, &r->options, f)) < 0)
		return rc;
	if ((rc = start_serving(s, log, f)) == 0)
		return 0;
	enclosure_close(&s->fds[FD_REQUESTS]);
	enclosure_close(&s->fds[FD_DEVICE]);
	attach_unmount(r->point, true, NULL);
	rendezvous_leave(&s->charter, &s->fds[FD_LISTENER]);
	return rc;
}

int mount_check(const struct mount_request *r, struct fault *f)
{
	struct mountpoint point;
	int rc = mountpoint_check_vacant(r->point, &point, f);

	return rc < 0 ? rc : attach_check(&r->options, f);
}

int mount_run(void *request, struct fault *f)
{
	struct supervisor s = {.charter.request = *(struct mount_request *)request};
	struct mount_log log;
	int rc;

	if ((rc = mount_check(request, f)) < 0 || (rc = daemon_prepare(f)) < 0 ||
	    (rc = start_client(&s, f)) < 0)
		return rc;
	rc = open_log(request, &log, f);
	if (rc < 0)
		goto end_client;
	memcpy(s.charter.log, log.path, sizeof(log.path));
	rc = attach(&s, log.fd, f);
	if (rc < 0)
		goto discard_log;
	fault_set(&log.warning, 0, "%s%s%s", log.warning.text,
		  log.warning.text[0] && s.child.warning.text[0] ? "; " : "", s.child.warning.text);
	daemon_ready(log.fd, &log.warning);
	return supervisor_run(&s, f);

discard_log:
	discard_log(&log);
end_client:
	if (s.child.pid) {
		letter_send(s.child.socket, &(struct letter){.kind = LETTER_LEAVE});
		child_end(&s.child, NEVER, NULL);
	}
	return rc;
}

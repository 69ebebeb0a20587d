#include "base/mem.h"
#include "base/sys.h"
#include "mount/init.h"
#include "mount/loop.h"
#include "mount/serving.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

static struct fuse_session *new_fuse_session(struct mount_session *s)
{
	char name[] = "sheen";
	char *argv[] = {name, NULL};
	struct fuse_args args = FUSE_ARGS_INIT(1, argv);
	struct fuse_lowlevel_ops ops = {0};

	ops_add_names(&ops);
	ops_add_attrs(&ops);
	ops_add_files(&ops);
	ops_add_xattrs(&ops);
	ops_add_maps(&ops);
	ops_add_dirs(&ops);
	ops_add_locks(&ops);
	struct fuse_session *fuse = fuse_session_new(&args, &ops, sizeof(ops), s);

	fuse_opt_free_args(&args);
	return fuse;
}

/* Takes over fd. */
static int answer_init(struct mount_session *s, int fd)
{
	char path[32];

	(void)snprintf(path, sizeof(path), "/dev/fd/%d", fd);
	s->fuse = new_fuse_session(s);
	if (!s->fuse || fuse_session_mount(s->fuse, path) != 0) {
		close(fd);
		return -EIO;
	}
	return init_answer(s);
}

static void free_session(struct mount_session *s)
{
	client_set_front(s->client, NULL);
	loop_free(s->loop);
	if (s->fuse)
		fuse_session_destroy(s->fuse);
	if (s->ended_fd >= 0)
		close(s->ended_fd);
	free(s);
}

int mount_session_start(struct client *c, int fuse_fd, struct mount_features features,
			struct mount_session **out, struct fault *f)
{
	struct mount_session *s = mem_zalloc(sizeof(*s));

	s->client = c;
	s->features = features;
	s->root = client_root(c);
	s->ended_fd = eventfd(0, EFD_CLOEXEC);
	int rc = s->ended_fd < 0 ? -errno : 0, answered = answer_init(s, fuse_fd);

	kernel_front(s);
	if (rc < 0 || (rc = answered) < 0 ||
	    (rc = loop_new(s->fuse, s->long_setxattr, s->ended_fd, &s->loop)) < 0) {
		free_session(s);
		return fault_set(f, rc, "cannot start FUSE: %s; Sheen needs Linux 5.15 or later",
				 strerror(-rc));
	}
	client_set_front(c, &s->front);
	loop_run(s->loop);
	*out = s;
	return 0;
}

int mount_session_ended_fd(const struct mount_session *s)
{
	return s->ended_fd;
}

void mount_session_stop(struct mount_session *s)
{
	s->stopping = true;
	while (s->notifying)
		clock_sleep(MILLISECOND);
	loop_stop(s->loop);
	free_session(s);
}

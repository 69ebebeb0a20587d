#include "base/mem.h"
#include "base/sys.h"
#include "mount/loop.h"
#include "mount/serving.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#define BACKGROUND_MAX 128
#define INIT_PATIENCE (10 * SECOND)

static void op_init(void *context, struct fuse_conn_info *conn)
{
	struct mount_session *s = context;
	/* No write-back cache, which trusts its own idea of a file's size. */
	unsigned wanted = FUSE_CAP_ASYNC_READ | FUSE_CAP_ASYNC_DIO | FUSE_CAP_AUTO_INVAL_DATA |
			  FUSE_CAP_READDIRPLUS | FUSE_CAP_PARALLEL_DIROPS | FUSE_CAP_IOCTL_DIR |
			  FUSE_CAP_CACHE_SYMLINKS;

	if (s->locks != MOUNT_LOCALFLOCK)
		wanted |= FUSE_CAP_POSIX_LOCKS | FUSE_CAP_FLOCK_LOCKS;
	conn->want = wanted & conn->capable;
	conn->max_write = CLIENT_IO_MAX;
	conn->max_background = BACKGROUND_MAX;
	conn->congestion_threshold = BACKGROUND_MAX * 3 / 4;
	conn->time_gran = 1;
}

static struct fuse_session *new_fuse_session(struct mount_session *s)
{
	char name[] = "sheen";
	char *argv[] = {name, NULL};
	struct fuse_args args = FUSE_ARGS_INIT(1, argv);
	struct fuse_lowlevel_ops ops = {.init = op_init};

	ops_add_names(&ops);
	ops_add_attrs(&ops);
	ops_add_files(&ops);
	ops_add_dirs(&ops);
	ops_add_locks(&ops);
	struct fuse_session *fuse = fuse_session_new(&args, &ops, sizeof(ops), s);

	fuse_opt_free_args(&args);
	return fuse;
}

/* Takes over fd. The kernel sends INIT as it mounts, and nothing else until that is answered. */
static int answer_init(struct mount_session *s, int fd)
{
	struct pollfd device = {fd, POLLIN, 0};
	struct fuse_buf request = {0};
	char path[32];

	(void)snprintf(path, sizeof(path), "/dev/fd/%d", fd);
	s->fuse = new_fuse_session(s);
	if (!s->fuse || fuse_session_mount(s->fuse, path) != 0) {
		close(fd);
		return -EIO;
	}
	int rc = poll(&device, 1, INIT_PATIENCE / MILLISECOND) > 0
			 ? fuse_session_receive_buf(s->fuse, &request)
			 : -ETIMEDOUT;

	if (rc > 0)
		fuse_session_process_buf(s->fuse, &request);
	free(request.mem);
	return rc < 0 ? rc : rc == 0 || fuse_session_exited(s->fuse) ? -EPROTO : 0;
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

int mount_session_start(struct client *c, int fuse_fd, enum mount_locks locks, struct mount_session **out,
			struct fault *f)
{
	struct mount_session *s = mem_zalloc(sizeof(*s));

	s->client = c;
	s->locks = locks;
	s->root = client_root(c);
	s->ended_fd = eventfd(0, EFD_CLOEXEC);
	int rc = s->ended_fd < 0 ? -errno : 0, answered = answer_init(s, fuse_fd);

	kernel_front(s);
	if (rc < 0 || (rc = answered) < 0 || (rc = loop_new(s->fuse, s->ended_fd, &s->loop)) < 0) {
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

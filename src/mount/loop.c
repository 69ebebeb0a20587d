#include "mount/loop.h"

#include "base/crew.h"
#include "base/mem.h"
#include "base/pool.h"
#include "base/process.h"
#include "base/sys.h"
#include "client/files.h"

#include <errno.h>
#include <fuse_lowlevel.h>
#include <linux/fuse.h>
#include <poll.h>
#include <sched.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#define WORKERS_MAX 4096
#define BUFFER_SIZE (CLIENT_IO_MAX + 8192)
#define BULK_MIN (64 * KIB)
/* A program that has just been answered usually asks again sooner than we could sleep and wake. */
#define SPIN_FOR (50 * MICROSECOND)
#define BEHIND_AFTER 16 /* requests in a row */
#define QUEUE_MAX 4096	/* more than can be ahead of a RELEASE */
#define DRAIN_POLL (50 * MICROSECOND)
#define TRIM_EVERY_MS 5000

struct loop {
	struct fuse_session *fuse;
	int fd, ended_fd, stop_fd;
	struct crew *workers;
	struct pool *buffers;
	unsigned attentive_max;
	bool spin, long_setxattr;
	atomic_uint attentive; /* threads that will look at the device soon; never 0 while it runs */
	atomic_bool stopping;
	/* For draining: threads that may be holding a RELEASE, counted by the phase they began in. */
	struct lock drain_lock;
	atomic_uint phase, holding[2];
	atomic_ulong taken, found_empty;
};

static _Thread_local struct loop *own_loop;
static _Thread_local bool counted; /* in own_loop->attentive */
static _Thread_local bool drops_setid;

static void work(void *arg);

static void add_worker(struct loop *l)
{
	l->attentive++;
	crew_run(l->workers, work, l);
}

void loop_step_aside(void)
{
	if (!counted)
		return;
	counted = false;
	if (--own_loop->attentive == 0)
		add_worker(own_loop);
}

bool loop_is_worker(void)
{
	return own_loop != NULL;
}

static bool is_bulk(const struct fuse_in_header *in, size_t size)
{
	const struct fuse_read_in *read_in = (const void *)(in + 1);

	return size >= BULK_MIN || (in->opcode == FUSE_READ && size >= sizeof(*in) + sizeof(*read_in) &&
				    read_in->size >= BULK_MIN);
}

bool loop_drops_setid(void)
{
	return drops_setid;
}

static bool asks_to_drop_setid(const struct loop *l, const struct fuse_in_header *in)
{
	const void *args = in + 1;

	switch (in->opcode) {
	case FUSE_WRITE:
		return ((const struct fuse_write_in *)args)->write_flags & FUSE_WRITE_KILL_SUIDGID;
	case FUSE_SETATTR:
		return ((const struct fuse_setattr_in *)args)->valid & FATTR_KILL_SUIDGID;
	case FUSE_CREATE:
		return ((const struct fuse_create_in *)args)->open_flags & FUSE_OPEN_KILL_SUIDGID;
	case FUSE_SETXATTR:
		return l->long_setxattr && (((const struct fuse_setxattr_in *)args)->setxattr_flags &
					    FUSE_SETXATTR_ACL_KILL_SGID);
	default:
		return false;
	}
}

static void process(struct loop *l, struct fuse_in_header *in, size_t size)
{
	struct fuse_buf request = {.mem = in, .size = size};

	drops_setid = asks_to_drop_setid(l, in);
	/* libfuse knows only the short form, which lacks the last fields before the name. */
	if (in->opcode == FUSE_SETXATTR && l->long_setxattr) {
		const size_t extra = sizeof(struct fuse_setxattr_in) - FUSE_COMPAT_SETXATTR_IN_SIZE;

		in->len -= extra;
		request.size -= extra;
		request.mem = memmove((char *)in + extra, in, sizeof(*in) + FUSE_COMPAT_SETXATTR_IN_SIZE);
	}
	fuse_session_process_buf(l->fuse, &request);
}

/* Handles one request. -EAGAIN if there is none. */
static int take(struct loop *l, void *buffer)
{
	atomic_uint *holding = &l->holding[l->phase % 2];
	const struct fuse_in_header *in = buffer;

	++*holding;
	ssize_t size = read(l->fd, buffer, BUFFER_SIZE);
	int rc = size < 0 ? -errno : size < (ssize_t)sizeof(*in) ? -EIO : 0;
	bool release = rc == 0 && in->opcode == FUSE_RELEASE;

	if (!release)
		--*holding;
	if (rc < 0) {
		l->found_empty += rc == -EAGAIN;
		return rc == -EINTR || rc == -ENOENT ? 0 : rc;
	}
	l->taken++;
	if (is_bulk(in, (size_t)size))
		loop_step_aside();
	process(l, buffer, (size_t)size);
	if (release)
		--*holding;
	return 0;
}

static bool leave_if_spare(struct loop *l)
{
	for (unsigned n = l->attentive; n > 1;)
		if (atomic_compare_exchange_weak(&l->attentive, &n, n - 1))
			return true;
	return false;
}

static void sleep_for_request(struct loop *l)
{
	struct pollfd fds[] = {{l->fd, POLLIN, 0}, {l->stop_fd, POLLIN, 0}};

	if (poll(fds, COUNT_OF(fds), TRIM_EVERY_MS) == 0)
		pool_trim(l->buffers);
}

static void work(void *arg)
{
	struct loop *l = arg;
	void *buffer = pool_get(l->buffers);
	int64_t spin_until = 0;

	own_loop = l;
	counted = true;
	for (unsigned run = 0; !l->stopping;) {
		int rc = take(l, buffer);

		if (rc == 0) {
			spin_until = counted && l->spin ? NEVER : 0;
			l->attentive += !counted;
			counted = true;
			if (++run % BEHIND_AFTER == 0 && l->attentive < l->attentive_max)
				add_worker(l);
			continue;
		}
		if (rc != -EAGAIN) {
			(void)eventfd_write(l->ended_fd, 1);
			break;
		}
		run = 0;
		if (leave_if_spare(l))
			break;
		if (spin_until == NEVER)
			spin_until = clock_now() + SPIN_FOR;
		if (clock_now() < spin_until)
			sched_yield();
		else
			sleep_for_request(l);
	}
	counted = false;
	pool_put(l->buffers, buffer);
}

void loop_drain(struct loop *l)
{
	unsigned long taken = l->taken, found_empty = l->found_empty;
	struct pollfd device = {l->fd, POLLIN, 0};

	while (!l->stopping && l->found_empty < found_empty + 2 && l->taken < taken + QUEUE_MAX &&
	       poll(&device, 1, 0) > 0 && device.revents == POLLIN)
		clock_sleep(DRAIN_POLL);
	lock_take(&l->drain_lock);
	for (atomic_uint *holding = &l->holding[l->phase++ % 2]; *holding;)
		clock_sleep(DRAIN_POLL);
	lock_drop(&l->drain_lock);
}

int loop_new(struct fuse_session *fuse, bool long_setxattr, int ended_fd, struct loop **out)
{
	int fd = fuse_session_fd(fuse), flags = fcntl(fd, F_GETFL);

	if (flags < 0 || fcntl(fd, F_SETFL, flags | O_NONBLOCK) < 0)
		return -errno;
	int stop_fd = eventfd(0, EFD_CLOEXEC);

	if (stop_fd < 0)
		return -errno;
	unsigned cores = process_cores();
	struct loop *l = mem_zalloc(sizeof(*l));

	l->fuse = fuse;
	l->fd = fd;
	l->long_setxattr = long_setxattr;
	l->ended_fd = ended_fd;
	l->stop_fd = stop_fd;
	l->attentive_max = MAX(1, MIN(cores / 2, 8));
	l->spin = cores > 1;
	l->workers = crew_new("fuse", WORKERS_MAX);
	l->buffers = pool_new(BUFFER_SIZE);
	lock_init(&l->drain_lock);
	*out = l;
	return 0;
}

void loop_run(struct loop *l)
{
	add_worker(l);
}

void loop_stop(struct loop *l)
{
	l->stopping = true;
	(void)eventfd_write(l->stop_fd, 1);
	crew_free(l->workers);
}

void loop_free(struct loop *l)
{
	if (!l)
		return;
	pool_free(l->buffers);
	lock_destroy(&l->drain_lock);
	close(l->stop_fd);
	free(l);
}

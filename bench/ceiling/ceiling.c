/*
 * ceiling: how fast FUSE can be read here, when it is mounted as Sheen mounts it.
 *
 *   ceiling memory|tcp POINT...
 *
 * It answers from memory at once, with no disk, leases or coherence, and knows only the requests that the
 * benchmark's reading rows need. With tcp, each read's bytes also cross a loopback connection and are
 * checksummed. Like Sheen it polls before it sleeps, and stores a small file's pages as it is opened.
 */
#include "memory.h"
#include "wire.h"

#include "base/mem.h"
#include "base/pool.h"
#include "base/sys.h"
#include "mount/attach.h"
#include "mount/init.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <semaphore.h>
#include <string.h>
#include <unistd.h>

#define THREADS 4
#define BUFFER_SIZE (2 * MIB)
#define BULK_MIN (256 * KIB)
#define STORE_MAX (128 * KIB)
#define SPIN_FOR (50 * MICROSECOND)
#define OPEN_NO_FLUSH (1 << 5)

struct device {
	int fd;
	sem_t turn; /* to look at it */
};

struct worker {
	struct device *device;
	struct rpc_conn *conn; /* NULL without tcp */
	struct fuse_in_header *in;
	uint8_t *out;
};

static void reply(const struct worker *w, int error, const void *body, size_t size)
{
	struct fuse_out_header header = {sizeof(header) + size, error, w->in->unique};

	(void)!writev(w->device->fd, (struct iovec[]){{&header, sizeof(header)}, {(void *)body, size}}, 2);
}

static struct fuse_entry_out entry_of(const struct node *n)
{
	return (struct fuse_entry_out){
		.nodeid = n->attr.ino, .entry_valid = 1, .attr_valid = 1, .attr = n->attr};
}

static void send_entry(const struct worker *w, const struct node *n)
{
	struct {
		struct fuse_entry_out entry;
		struct fuse_open_out open;
	} out = {n ? entry_of(n) : (struct fuse_entry_out){0}, {.open_flags = FOPEN_DIRECT_IO}};

	reply(w, 0, &out, w->in->opcode == FUSE_CREATE ? sizeof(out) : sizeof(out.entry));
}

static void open_node(const struct worker *w, struct node *n, const struct fuse_open_in *args)
{
	struct fuse_open_out out = {.open_flags = FOPEN_KEEP_CACHE | OPEN_NO_FLUSH};
	struct fuse_notify_store_out store = {.nodeid = n->attr.ino, .size = n->attr.size};
	struct fuse_out_header header = {sizeof(header) + sizeof(store) + store.size, FUSE_NOTIFY_STORE, 0};
	struct iovec parts[] = {{&header, sizeof(header)}, {&store, sizeof(store)}, {n->bytes, store.size}};

	if (!w->conn && !n->opened && !(args->flags & O_DIRECT) && n->bytes && n->attr.size <= STORE_MAX)
		(void)!writev(w->device->fd, parts, COUNT_OF(parts));
	n->opened = true;
	reply(w, 0, &out, sizeof(out));
}

static void read_file(const struct worker *w, const struct node *n, const struct fuse_read_in *args)
{
	uint64_t offset = MIN(args->offset, n->attr.size), size = MIN(args->size, n->attr.size - offset);

	if (w->conn)
		wire_fetch(w->conn, n->bytes + offset, w->out, size);
	reply(w, 0, w->conn ? w->out : n->bytes + offset, size);
}

static void list(const struct worker *w, const struct node *dir, const struct fuse_read_in *args)
{
	size_t used = 0;

	for (size_t i = args->offset; i < dir->child_count; i++) {
		const struct node *n = dir->children[i];
		struct fuse_direntplus *d = (void *)(w->out + used);

		d->entry_out = entry_of(n);
		d->dirent = (struct fuse_dirent){n->attr.ino, i + 1, strlen(n->name), n->attr.mode >> 12};
		memcpy(d->dirent.name, n->name, d->dirent.namelen);
		if (used + FUSE_DIRENTPLUS_SIZE(d) > args->size)
			break;
		used += FUSE_DIRENTPLUS_SIZE(d);
	}
	reply(w, 0, w->out, used);
}

static void answer(const struct worker *w)
{
	struct node *n = node_of(w->in->nodeid);
	const void *args = w->in + 1;
	const struct fuse_create_in *create = args;
	const struct fuse_mkdir_in *mkdir = args;
	const struct fuse_write_in *write = args;

	switch (w->in->opcode) {
	case FUSE_LOOKUP:
		send_entry(w, node_find(n, args));
		break;
	case FUSE_CREATE:
		send_entry(w, node_make(n, (const char *)(create + 1), S_IFREG | 0644));
		break;
	case FUSE_MKDIR:
		send_entry(w, node_make(n, (const char *)(mkdir + 1), S_IFDIR | 0755));
		break;
	case FUSE_GETATTR:
	case FUSE_SETATTR:
		reply(w, 0, &(struct fuse_attr_out){.attr_valid = 1, .attr = n->attr},
		      sizeof(struct fuse_attr_out));
		break;
	case FUSE_OPEN:
	case FUSE_OPENDIR:
		open_node(w, n, args);
		break;
	case FUSE_READ:
		read_file(w, n, args);
		break;
	case FUSE_READDIRPLUS:
		list(w, n, args);
		break;
	case FUSE_WRITE:
		node_write(n, write->offset, write + 1, write->size);
		reply(w, 0, &(struct fuse_write_out){.size = write->size}, sizeof(struct fuse_write_out));
		break;
	case FUSE_RELEASE:
	case FUSE_RELEASEDIR:
	case FUSE_UNLINK:
		reply(w, 0, NULL, 0);
		break;
	case FUSE_FORGET:
	case FUSE_BATCH_FORGET:
		break;
	default:
		reply(w, -ENOSYS, NULL, 0);
	}
}

static bool await_request(const struct worker *w)
{
	for (int64_t until = clock_after(SPIN_FOR); read(w->device->fd, w->in, BUFFER_SIZE) < 0;) {
		if (errno == ENODEV)
			return false;
		if (clock_now() < until)
			sched_yield();
		else
			poll(&(struct pollfd){w->device->fd, POLLIN, 0}, 1, -1);
	}
	return true;
}

/* One thread at a time looks at the device, and wakes another only for a read that takes long. */
static void work(void *arg)
{
	struct worker *w = arg;
	const struct fuse_read_in *read_in = (void *)(w->in + 1);

	for (sem_wait(&w->device->turn); await_request(w);) {
		bool slow = w->in->opcode == FUSE_READ && (w->conn || read_in->size >= BULK_MIN);

		if (slow)
			sem_post(&w->device->turn);
		answer(w);
		if (slow)
			sem_wait(&w->device->turn);
	}
}

static void serve(const char *point, bool tcp)
{
	struct device *d = mem_alloc(sizeof(*d));
	struct pool *buffers = pool_new(BUFFER_SIZE);
	struct mount_options o;
	struct mountinfo m;
	struct thread *thread;
	struct fault f;
	uint32_t agreed;

	mount_options_init(&o);
	if ((d->fd = attach_mount("ceiling", point, &o, &f)) < 0)
		errx(1, "%s", f.text);
	if (init_answer(d->fd, &(struct mount_features){o.locks, o.user_xattr, o.acl}, &agreed) < 0 ||
	    fcntl(d->fd, F_SETFL, O_NONBLOCK) < 0 || mountinfo_of(point, &m) < 0)
		errx(1, "cannot start serving %s", point);
	attach_tune(&m);
	sem_init(&d->turn, 0, 1);
	for (int i = 0; i < THREADS; i++) {
		struct worker w = {d, tcp ? wire_connect() : NULL, pool_get(buffers), pool_get(buffers)};

		if (thread_start("fuse", work, mem_copy(&w, sizeof(w)), &thread) < 0)
			errx(1, "cannot start a thread");
	}
}

int main(int argc, char **argv)
{
	if (argc < 3 || (strcmp(argv[1], "memory") != 0 && strcmp(argv[1], "tcp") != 0))
		errx(2, "usage: ceiling memory|tcp POINT...");
	for (int i = 2; i < argc; i++)
		serve(argv[i], strcmp(argv[1], "tcp") == 0);
	pause();
}
